//! Small inputs on which other sparse libraries have failed their users, with the right results written out.

use anyhow::{Context as _, Result, ensure};
use spargo::{
    Array, Base, Context, Csr, Device, Dtype, HostSlice, HostVec, Matrix, MatrixRef, Number, Op, Scalar, Storage,
    Strided, View, ViewMut, bf16, c64, f16,
    spmv::{self, Analysed, Operands, Packed, PlanOptions},
};

use super::{
    Mode,
    problem::{INDEX_TYPES, Problem, csr},
};
use crate::{list_checks, patterns::Rows};

list_checks! {
    All: zero_beta_never_reads_y, empty_and_thin_shapes, unsorted_and_repeated_entries, transposes_and_adjoints,
        strides_and_offset_views, no_stale_state, exact_and_narrow_types, nothing_past_the_last_offset_is_read;
    Cuda: null_and_misaligned_addresses;
    Large: more_than_two_billion_entries;
}

const NAN: f64 = f64::NAN;

/// A matrix from the column and value of each row's entries.
pub(super) fn matrix<T: Scalar>(cols: usize, rows: &[&[(usize, T)]]) -> Result<Csr<HostVec>> {
    let pattern = Rows::new(rows.len(), cols, |row| rows[row].iter().map(|entry| entry.0).collect());
    let values: Vec<T> = rows.iter().flat_map(|row| row.iter().map(|entry| entry.1)).collect();
    csr(&pattern, INDEX_TYPES[0], Base::Zero, values.into())
}

fn whole<T: Scalar>(elements: &[T]) -> Strided<HostVec> {
    Strided::whole(elements.to_vec().into())
}

/// Fails unless every mode leaves exactly `expected` in the array that holds `y`.
fn expect_array<T: Scalar>(cx: &mut Context, problem: &Problem, expected: &[T]) -> Result<()> {
    Mode::all().into_iter().try_for_each(|mode| {
        let found = problem.result(cx, mode).with_context(|| format!("{mode:?}"))?.into_vec::<T>()?;
        ensure!(found == expected, "{mode:?}, op {:?}: y is {found:?}, not {expected:?}", problem.op);
        Ok(())
    })
}

/// `op(A)·x + β·y` must be `expected`.
fn expect<T: Scalar>(
    cx: &mut Context,
    a: Csr<HostVec>,
    op: Op,
    x: &[T],
    (beta, y): (i32, &[T]),
    expected: &[T],
) -> Result<()> {
    expect_array(
        cx,
        &Problem { a: a.into(), op, alpha: 1.into(), x: whole(x), beta: beta.into(), y: whole(y) },
        expected,
    )
}

fn zero_beta_never_reads_y(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    for op in Op::ALL {
        expect(cx, matrix(2, &[&[(0, 2.0)], &[]])?, op, &[3.0, 1.0], (0, &[NAN, NAN]), &[6.0, 0.0])?;
        expect(cx, matrix::<f64>(2, &[&[], &[]])?, op, &[1.0, 1.0], (0, &[NAN, f64::INFINITY]), &[0.0, 0.0])?;
    }
    expect(cx, matrix(1, &[&[(0, 2.0)]])?, Op::None, &[3.0], (1, &[1.0]), &[7.0])
}

fn empty_and_thin_shapes(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    let empty = |rows, cols| matrix::<f64>(cols, &vec![&[][..]; rows]);
    expect(cx, empty(2, 0)?, Op::None, &[], (0, &[7.0, 7.0]), &[0.0, 0.0])?;
    expect(cx, empty(2, 0)?, Op::None, &[], (2, &[7.0, 7.0]), &[14.0, 14.0])?;
    expect(cx, empty(2, 0)?, Op::Transpose, &[1.0, 1.0], (0, &[]), &[])?;
    expect(cx, empty(2, 3)?, Op::None, &[1.0; 3], (0, &[7.0; 2]), &[0.0; 2])?;
    expect(cx, empty(2, 3)?, Op::Transpose, &[1.0; 2], (0, &[NAN; 3]), &[0.0; 3])?;
    expect(cx, empty(0, 3)?, Op::None, &[1.0; 3], (0, &[]), &[])?;
    expect(cx, empty(0, 3)?, Op::Transpose, &[], (0, &[7.0; 3]), &[0.0; 3])?;
    expect::<f64>(cx, empty(0, 0)?, Op::None, &[], (0, &[]), &[])?;
    let thin = || matrix(2, &[&[(0, 1.0), (1, 2.0)]]);
    expect(cx, thin()?, Op::None, &[1.0, 1.0], (1, &[10.0]), &[13.0])?;
    expect(cx, thin()?, Op::Transpose, &[1.0], (1, &[10.0, 10.0]), &[11.0, 12.0])
}

fn unsorted_and_repeated_entries(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    for op in Op::ALL {
        expect(cx, matrix(1, &[&[(0, 1.0), (0, 2.0), (0, 4.0)]])?, op, &[1.0], (0, &[NAN]), &[7.0])?;
    }
    expect(cx, matrix(3, &[&[(2, 7.0), (0, 8.0), (1, 9.0)]])?, Op::None, &[1.0, 10.0, 100.0], (0, &[NAN]), &[798.0])
}

fn transposes_and_adjoints(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    let (zero, one, i) = (c64::ZERO, c64::ONE, c64::I);
    let upper = || matrix(2, &[&[(1, one + 2.0 * i)], &[]]);
    expect(cx, upper()?, Op::Adjoint, &[one, zero], (0, &[one; 2]), &[zero, one - 2.0 * i])?;
    expect(cx, upper()?, Op::Transpose, &[one, zero], (0, &[one; 2]), &[zero, one + 2.0 * i])?;
    expect(cx, matrix(1, &[&[(0, i)]])?, Op::Adjoint, &[one], (0, &[one]), &[-i])?;
    expect(cx, matrix(2, &[&[(0, 1.0), (1, 2.0)]])?, Op::Transpose, &[3.0], (0, &[NAN; 2]), &[3.0, 6.0])
}

fn identity(order: usize) -> Result<Csr<HostVec>> {
    csr(&Rows::new(order, order, |row| vec![row]), INDEX_TYPES[0], Base::Zero, vec![1.0; order].into())
}

fn strides_and_offset_views(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    let view = |elements: &[f64], len, first, stride| Strided { data: elements.to_vec().into(), len, first, stride };
    let mut expect = |a, x, y, expected: &[f64]| {
        expect_array(cx, &Problem { a: Csr::into(a), op: Op::None, alpha: 1.into(), x, beta: 0.into(), y }, expected)
    };
    expect(matrix(2, &[&[(0, 2.0)], &[(1, 3.0)]])?, whole(&[1.0; 2]), view(&[9.0; 4], 2, 0, 2), &[2.0, 9.0, 3.0, 9.0])?;
    expect(identity(2)?, view(&[1.0, 2.0, 3.0, 4.0], 2, 0, 2), whole(&[NAN; 2]), &[1.0, 3.0])?;
    expect(identity(2)?, view(&[1.0, 2.0, 3.0, 4.0], 2, 2, -2), whole(&[NAN; 2]), &[3.0, 1.0])?;
    expect(identity(3)?, whole(&[1.0, 2.0, 3.0]), view(&[9.0; 5], 3, 1, 1), &[9.0, 1.0, 2.0, 3.0, 9.0])?;

    // x and y back to back in one array, and a matrix whose own arrays start one element in.
    let (offsets, indices) = (cx.upload(&[9, 0, 1, 2, 3][..])?, cx.upload(&[9, 0, 1, 2][..])?);
    let values = cx.upload(&[NAN, 1.0, 1.0, 1.0][..])?;
    let a = MatrixRef::new(
        cx,
        Csr::new(3, 3, offsets.view().slice(1..5)?, indices.view().slice(1..4)?, values.view().slice(1..4)?),
    )?;
    for (mode, op) in Mode::all().into_iter().flat_map(|mode| [(mode, Op::None), (mode, Op::Transpose)]) {
        let mut both = cx.upload(&[1.0, 2.0, 3.0, NAN, NAN, NAN][..])?;
        let (x, y) = both.view_mut().split_at(3)?;
        mode.prepare(cx, op, a)?.run(cx, Operands::new(x.view(), y))?;
        let found = cx.to_vec::<f64>(&both)?;
        ensure!(found == [1.0, 2.0, 3.0, 1.0, 2.0, 3.0], "{mode:?}: the shared array is {found:?}");
        ensure!(cx.to_vec::<f64>(both.view().slice(4..5)?)? == [2.0], "a view downloads other elements");
    }
    Ok(())
}

/// What `run` leaves in a `y` of `len` elements, from an `x` of `elements`.
pub(super) fn product(
    cx: &mut Context,
    elements: &[f64],
    len: usize,
    run: impl FnOnce(&mut Context, Operands<'_>) -> spargo::Result<()>,
) -> Result<Vec<f64>> {
    let (x, mut y) = (cx.upload(elements)?, cx.upload(&vec![NAN; len][..])?);
    run(cx, Operands::new(&x, &mut y))?;
    Ok(cx.to_vec(&y)?)
}

fn no_stale_state(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    let upper = Matrix::upload(cx, matrix(2, &[&[(0, 1.0), (1, 2.0)], &[(1, 3.0)]])?.view())?;
    let lower = Matrix::upload(cx, matrix(2, &[&[(0, 1.0)], &[(0, 2.0), (1, 3.0)]])?.view())?;
    let turns = [(&upper, Op::None, [3.0, 3.0]), (&upper, Op::Transpose, [1.0, 5.0]), (&lower, Op::None, [1.0, 5.0])];
    for (a, op, expected) in turns.into_iter().cycle().take(6) {
        let packed = product(cx, &[1.0; 2], 2, |cx, operands| a.spmv(cx, op, operands))?;
        let one_shot = product(cx, &[1.0; 2], 2, |cx, operands| spmv::one_shot(cx, op, a.view(), operands))?;
        ensure!(
            packed == expected && one_shot == expected,
            "op {op:?} gives {packed:?} and {one_shot:?}, not {expected:?}"
        );
    }

    let Csr { pattern, mut values } = matrix(1, &[&[(0, 2.0)]])?.try_map(|array| cx.upload(array.view()))?;
    let pattern = spargo::PatternRef::new(cx, pattern.map(Array::view))?;
    let analysed = Analysed::new(cx, Op::None, pattern, PlanOptions::default())?;
    let packed = Packed::new(cx, Op::None, pattern.with_values(&values)?, PlanOptions::default())?;
    for (value, expected) in [(2.0, 6.0), (5.0, 15.0)] {
        cx.copy(&cx.upload(&[value][..])?, &mut values)?;
        let found = product(cx, &[3.0], 1, |cx, operands| analysed.run(cx, &values, operands))?;
        ensure!(found == [expected], "an analysed plan gives {found:?} after the value became {value}");
        let found = product(cx, &[3.0], 1, |cx, operands| packed.run(cx, operands))?;
        ensure!(found == [6.0], "a packed plan gives {found:?} after the value that it copied changed");
    }
    Ok(())
}

fn exact_and_narrow_types(device: &Device) -> Result<()> {
    fn ones<T: Scalar>(cx: &mut Context, len: usize) -> Result<()> {
        let (one, total) = (T::from_number(1.into()), T::from_number(Number::Int(len as i64)));
        for (pattern, op) in [(Rows::full(1, len), Op::None), (Rows::full(len, 1), Op::Transpose)] {
            let a = csr(&pattern, INDEX_TYPES[0], Base::Zero, vec![one; len].into())?;
            let problem = Problem::plain(a, op, vec![one; len].into(), T::DTYPE)?;
            for mode in Mode::DEFAULTS {
                let found = problem.result(cx, mode)?.into_vec::<T>()?;
                ensure!(found == [total], "{mode:?}, op {op:?}: {len} ones in {} add up to {found:?}", T::DTYPE);
            }
        }
        Ok(())
    }
    let cx = &mut Context::new(device)?;
    ones::<f16>(cx, 4096)?;
    ones::<bf16>(cx, 512)?;
    expect(cx, matrix(1, &[&[(0, (1i64 << 53) + 1)]])?, Op::None, &[1i64], (0, &[0]), &[9_007_199_254_740_993])
}

fn nothing_past_the_last_offset_is_read(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    let with_tail = |indices: [i32; 2], values: [f64; 2]| Csr::new(1, 2, vec![0, 1], indices.to_vec(), values.to_vec());
    expect(cx, with_tail([0, 1], [1.0, 2.0]), Op::Transpose, &[1.0], (0, &[NAN; 2]), &[1.0, 0.0])?;
    expect(cx, with_tail([1, 2], [4.0, NAN]), Op::None, &[1.0, 1.0], (0, &[NAN]), &[4.0])
}

fn null_and_misaligned_addresses(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    let offsets = cx.upload(&[0, 0, 0][..])?;
    // SAFETY: there are no elements.
    let null = |dtype| unsafe { View::from_address(device, 0, dtype, 0) };
    let empty = MatrixRef::new(cx, Csr::new(2, 3, &offsets, null(Dtype::I32)?, null(Dtype::F64)?))?;
    for mode in Mode::all() {
        let found = product(cx, &[1.0; 3], 2, |cx, operands| mode.prepare(cx, Op::None, empty)?.run(cx, operands))?;
        ensure!(found == [0.0; 2], "{mode:?}: null arrays give {found:?}");
    }

    // [[i, 0], [0, 2]]·[1 + i, 3], with every complex array eight bytes off a multiple of sixteen.
    let (offsets, indices) = (cx.upload(&[0, 1, 2][..])?, cx.upload(&[0, 1][..])?);
    for (mode, op) in Mode::all().into_iter().flat_map(|mode| [(mode, Op::None), (mode, Op::Transpose)]) {
        let memory = cx.upload(&[9.0, 0.0, 1.0, 2.0, 0.0, 1.0, 1.0, 3.0, 0.0, 1.0, 0.0, 0.0, 1.0, 9.0][..])?;
        let at = |element: u64| memory.view().address().unwrap_or_default() + 8 * element;
        // SAFETY: the three ranges lie apart inside `memory`, which outlives the download that ends their use.
        let (values, x, y) = unsafe {
            let input = |element| View::from_address(device, at(element), Dtype::C64, 2);
            (input(1)?, input(5)?, ViewMut::from_address(device, at(9), Dtype::C64, 2)?)
        };
        let product = mode.prepare(cx, op, MatrixRef::new(cx, Csr::new(2, 2, &offsets, &indices, values))?)?;
        product.run(cx, Operands::new(x, y).scaled(1, 1))?;
        let found = cx.to_vec::<f64>(&memory)?;
        ensure!(found[9..] == [0.0, 1.0, 6.0, 1.0, 9.0], "{mode:?}: misaligned arrays give {found:?}");
    }
    Ok(())
}

fn more_than_two_billion_entries(device: &Device) -> Result<()> {
    const ROWS: usize = 32_769;
    const COLS: usize = 65_536;
    let _alone = crate::alone();
    let cx = &mut Context::new(device)?;
    let place = |array: HostVec| if device.is_cuda() { cx.upload(array.view()) } else { Ok(array.into()) };
    let offsets = place((0..=ROWS).map(|row| (row * COLS) as i64).collect::<Vec<_>>().into())?;
    let indices = place((0..ROWS * COLS).map(|entry| (entry % COLS) as i32).collect::<Vec<_>>().into())?;
    let values = place(vec![1f32; ROWS * COLS].into())?;
    let a = MatrixRef::new(cx, Csr::new(ROWS, COLS, &offsets, &indices, &values))?;
    let runs = Mode::DEFAULTS.map(|mode| (mode, Op::None, ROWS, COLS)).into_iter();
    for (mode, op, rows, cols) in runs.chain([(Mode::OneShot, Op::Transpose, COLS, ROWS)]) {
        let (x, mut y) = (cx.upload(HostSlice::from(&vec![1f32; cols][..]))?, cx.zeros(Dtype::F32, rows)?);
        mode.prepare(cx, op, a)?.run(cx, Operands::new(&x, &mut y))?;
        let wrong = cx.to_vec::<f32>(&y)?.into_iter().position(|sum| sum != cols as f32);
        ensure!(wrong.is_none(), "{mode:?}, op {op:?}: row {wrong:?} of {} is not {cols}", y.len());
    }
    Ok(())
}
