//! Fingerprints the kernels' source, so that the disk cache never serves a kernel from another build.

use std::{fs, io, path::Path};

use xxhash_rust::xxh3::Xxh3;

fn digest(path: &Path, hasher: &mut Xxh3) -> io::Result<()> {
    if path.is_file() {
        hasher.update(&fs::read(path)?);
        return Ok(());
    }
    let mut entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    entries.sort();
    entries.iter().try_for_each(|entry| digest(entry, hasher))
}

fn main() -> io::Result<()> {
    let mut hasher = Xxh3::new();
    digest(Path::new("src"), &mut hasher)?;
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rustc-env=SPARGO_KERNEL_SOURCE={:032x}", hasher.digest128());
    Ok(())
}
