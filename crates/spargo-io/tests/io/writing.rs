//! What is written reads back, and a failed write loses nothing.

use std::{fs, io};

use spargo_core::{Base, Csr, HostVec, Storage, c64};
use spargo_io::market::{Contents, read, read_path, replace_file, write_dense, write_sparse};

use crate::entries;

#[test]
fn values_read_back_to_the_same_bits() {
    let rng = &mut fastrand::Rng::with_seed(1);
    let edges = [0.1, -0.0, f64::MAX, f64::MIN_POSITIVE, 5e-324, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    let reals: Vec<f64> =
        (0..50_000).map(|_| f64::from_bits(rng.u64(..))).filter(|value| !value.is_nan()).chain(edges).collect();
    let complexes: Vec<c64> = reals.windows(2).map(|pair| c64::new(pair[0], pair[1])).collect();
    for values in [HostVec::from(reals), complexes.into(), vec![i64::MIN, -1, 0, (1 << 53) + 1, i64::MAX].into()] {
        let mut text = Vec::new();
        write_dense(&mut text, (values.len(), 1), values.view()).unwrap();
        let Ok((_, Contents::Dense(found))) = read(&text[..]) else { panic!("not read as dense") };
        assert!(found.dtype() == values.dtype() && found.view().bytes() == values.view().bytes(), "{values:?}");
    }
}

#[test]
fn a_sparse_matrix_reads_back_from_each_kind_of_file() {
    let folder = tempfile::tempdir().unwrap();
    let a = Csr::<HostVec>::new(3, 4, vec![1, 3, 3, 4], vec![1, 4, 2], vec![0.1f32, -2.0, 0.0]).in_base(Base::One);
    for (name, magic) in [("a.mtx", &b"%%"[..]), ("a.mtx.gz", b"\x1f\x8b"), ("a.mtx.bz2", b"BZ")] {
        let path = folder.path().join(name);
        replace_file(&path, |out| write_sparse(out, a.view())).unwrap();
        assert!(fs::read(&path).unwrap().starts_with(magic), "{name}");
        let Ok((_, Contents::Sparse(found))) = read_path(&path) else { panic!("{name} is not read as sparse") };
        assert_eq!(entries(found.view()), entries(a.view()), "{name}");
    }
}

#[test]
fn a_failed_write_leaves_the_old_file_and_no_other() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("y.mtx");
    fs::write(&path, "old").unwrap();
    let failing = |out: &mut dyn io::Write| Ok(out.write_all(b"new").and(Err(io::Error::other("disk full")))?);
    assert_eq!(replace_file(&path, failing).unwrap_err().to_string(), "disk full");
    assert_eq!(fs::read(&path).unwrap(), b"old");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}
