//! Matrices pass to and from other libraries, without a copy where the layouts agree.

use faer::sparse::{SparseColMat, SparseColMatRef, SymbolicSparseColMatRef};
use ndarray::{Array2, array, s};
use spargo::{Base, Context, Device, Format, Matrix, MatrixRef, Parts, Result, interop::*};
use sprs::{CsMat, CsMatI};

fn cpu() -> Result<Context> {
    Context::new(&Device::cpu()?)
}

/// [[1, 0, 2], [0, 3, 0]], as unsorted triplets in base one.
fn triplets(cx: &Context) -> Result<Matrix> {
    Matrix::upload(cx, Parts::coo((2, 3), &[2, 1, 1][..], &[2, 3, 1][..], &[3f32, 2.0, 1.0][..]).in_base(Base::One))
}

fn elements() -> Array2<f64> {
    array![[1.0, 0.0, 2.0], [0.0, 3.0, 0.0]]
}

fn address(a: MatrixRef<'_>) -> *const f64 {
    a.parts().values.address().unwrap() as _
}

#[test]
fn sprs_matrices() -> Result<()> {
    let cx = &cpu()?;
    let csr: CsMat<f64> = to_sprs(cx, triplets(cx)?.view())?;
    assert_eq!(csr, CsMat::new((2, 3), vec![0, 2, 3], vec![0, 2, 1], vec![1.0, 2.0, 3.0]));
    let csc: CsMatI<f64, u32> = csr.to_csc().to_other_types();
    let imported = from_sprs(csc.view());
    let a = imported.view(cx)?;
    assert_eq!((a.format(), address(a), to_ndarray(cx, a)?), (Format::Csc, csc.data().as_ptr(), elements()));
    let back = as_sprs::<f64, u32, u32>(cx, a)?;
    assert!(back == csc.view() && back.data().as_ptr() == csc.data().as_ptr());
    assert_eq!(to_ndarray::<f64>(cx, from_sprs(csr.slice_outer(1..)).view(cx)?)?, elements().slice(s![1.., ..]));
    assert!(as_sprs::<f32, i32, i32>(cx, triplets(cx)?.view()).unwrap_err().to_string().contains("convert it"));
    Ok(())
}

#[test]
fn faer_matrices() -> Result<()> {
    let cx = &cpu()?;
    let sparse: SparseColMat<usize, f64> = to_faer(cx, triplets(cx)?.view())?;
    assert_eq!(
        (sparse.col_ptr(), sparse.row_idx(), sparse.val()),
        (&[0, 1, 2, 3][..], &[0, 1, 0][..], &[1.0, 3.0, 2.0][..])
    );
    let imported = from_faer(sparse.as_ref());
    let a = imported.view(cx)?;
    assert_eq!(
        (address(a), as_faer::<usize, f64>(cx, a)?.val().as_ptr()),
        (sparse.val().as_ptr(), sparse.val().as_ptr())
    );
    let roomy = SymbolicSparseColMatRef::<u32>::new_checked(2, 3, &[0, 2, 3, 4], Some(&[1, 1, 1]), &[0, 1, 1, 0]);
    assert_eq!(
        to_ndarray::<f64>(cx, from_faer(SparseColMatRef::new(roomy, &[1.0, 9.0, 3.0, 2.0])).view(cx)?)?,
        elements()
    );

    let dense = to_faer_dense::<f64>(cx, a)?;
    assert_eq!(to_ndarray::<f64>(cx, from_faer_dense(dense.as_ref()).view(cx)?)?, elements());
    let values = elements();
    let imported = from_faer_dense(faer::MatRef::from_row_major_slice(values.as_slice().unwrap(), 2, 3));
    let lent = as_faer_dense::<f64>(imported.view(cx)?)?;
    assert_eq!((lent.as_ptr(), lent[(0, 2)], lent[(1, 1)]), (values.as_ptr(), 2.0, 3.0));
    Ok(())
}

#[test]
fn ndarray_matrices() -> Result<()> {
    let (cx, all) = (&cpu()?, elements());
    for (view, is_borrowed) in
        [(all.view(), true), (all.t(), true), (all.slice(s![..;-1, ..;-1]), true), (all.slice(s![.., ..;2]), false)]
    {
        let imported = from_ndarray(view);
        let a = imported.view(cx)?;
        assert_eq!(address(a) == all.as_ptr(), is_borrowed);
        assert!(as_ndarray::<f64>(a)? == view && to_ndarray::<f64>(cx, a)? == view);
    }
    assert_eq!(as_ndarray::<f64>(from_ndarray(all.slice(s![..0, ..])).view(cx)?)?.dim(), (0, 3));
    Ok(())
}
