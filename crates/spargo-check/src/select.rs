//! Indexing, against NumPy's rules written out.

use anyhow::{Context as _, Result};
use fastrand::Rng;
use spargo::{
    Array, Context, Device, Dtype, Format, Matrix, Number, Op, Order, Parts, Select, reference, spmv::Operands,
};

use crate::{
    is_vulkan, list_checks,
    patterns::Rows,
    refused, same,
    spmv::{
        Mode, compare,
        problem::{INDEX_TYPES, Problem},
    },
    stored::{self, FORMATS, Table, expect, from_rows, table, to_rows},
};

list_checks! {
    All: slices_follow_python, any_selection_of_any_format, selections_that_failed_elsewhere, row_ranges_are_views;
}

/// What Python 3 gives for `list(range(10))[start:stop:step]`.
fn slices_follow_python(device: &Device) -> Result<()> {
    let cx = &Context::new(device)?;
    let cases: [(_, _, _, &[i32]); 12] = [
        (Some(-9), Some(-10), -1, &[1]),
        (None, None, -3, &[9, 6, 3, 0]),
        (Some(2), Some(1), 1, &[]),
        (Some(-100), Some(100), 4, &[0, 4, 8]),
        (Some(100), Some(-100), -4, &[9, 5, 1]),
        (Some(-11), None, -1, &[]),
        (Some(1), Some(-11), -1, &[1, 0]),
        (Some(10), None, 1, &[]),
        (None, Some(-8), 1, &[0, 1]),
        (Some(3), None, i64::MAX, &[3]),
        (None, None, i64::MIN, &[9]),
        (Some(i64::MIN), Some(i64::MAX), 5, &[0, 5]),
    ];
    let column = from_rows(cx, &std::array::from_fn::<_, 10, _>(|row| [row as f64 + 1.0]))?;
    let row = column.view().transpose(cx)?;
    for (start, stop, step, picked) in cases {
        let (slice, expected) =
            (Select::Slice(start, stop, step), picked.iter().map(|&row| f64::from(row + 1)).collect::<Vec<_>>());
        same(&to_rows(cx, column.view().select(cx, slice, ..)?.view())?.concat(), &expected, ("rows", slice))?;
        same(&to_rows(cx, row.view().select(cx, .., slice)?.view())?.concat(), &expected, ("columns", slice))?;
    }
    Ok(())
}

/// The rows or columns that are picked, the array of a list or a mask, and the selection that it makes.
type Picks = (Vec<usize>, Array, Box<dyn Fn(&Array) -> Select<'_>>);

fn picks(cx: &Context, rng: &mut Rng, count: usize) -> Result<Picks> {
    let signed = count as i64;
    Ok(match rng.u32(..3) {
        0 => {
            let list: Vec<i64> = (0..rng.usize(..2 * count)).map(|_| rng.i64(-signed..signed)).collect();
            (
                list.iter().map(|index| index.rem_euclid(signed) as usize).collect(),
                cx.upload(&list[..])?,
                Box::new(|list| Select::List(list.view())),
            )
        }
        1 => {
            let mask: Vec<i8> = (0..count).map(|_| rng.i8(0..2)).collect();
            (
                (0..count).filter(|&index| mask[index] == 1).collect(),
                cx.upload(&mask[..])?,
                Box::new(|mask| Select::Mask(mask.view())),
            )
        }
        _ => {
            let (start, step) = (rng.usize(..count), rng.usize(1..4));
            let (picked, step) = if rng.bool() {
                ((start..count).step_by(step).collect(), step as i64)
            } else {
                ((0..=start).rev().step_by(step).collect(), -(step as i64))
            };
            (picked, cx.zeros(Dtype::I8, 0)?, Box::new(move |_| Select::Slice(Some(start as i64 - signed), None, step)))
        }
    })
}

fn picked(all: &Table, rows: &[usize], cols: &[usize]) -> Table {
    let places = (0..rows.len()).flat_map(|i| (0..cols.len()).map(move |j| (i, j)));
    places.filter_map(|(i, j)| Some(((i, j), *all.get(&(rows[i], cols[j]))?))).collect()
}

fn any_selection_of_any_format(device: &Device) -> Result<()> {
    let (cx, rng) = (&Context::new(device)?, &mut Rng::with_seed(1));
    for turn in 0..if is_vulkan(device) { 2 } else { 8 } * FORMATS.len() {
        let (format, shape) = (FORMATS[turn % FORMATS.len()], (rng.usize(1..40), rng.usize(1..40)));
        let parts = stored::random(rng, format, shape, 20, (0, Dtype::F64))?;
        let (a, all) = (Matrix::upload(cx, parts.view())?, table(&parts));
        let ((rows, row_array, by_rows), (cols, col_array, by_cols)) =
            (picks(cx, rng, shape.0)?, picks(cx, rng, shape.1)?);
        let (by_rows, by_cols) = (by_rows(&row_array), by_cols(&col_array));
        let found = a.view().select(cx, by_rows, by_cols)?;
        expect(cx, &found, (rows.len(), cols.len()), &picked(&all, &rows, &cols))
            .with_context(|| format!("{format:?}, {by_rows:?}, {by_cols:?}"))?;

        let element = |row, col| all.get(&(row, col)).copied().unwrap_or_default();
        let (row, col) = (rng.usize(..shape.0), rng.usize(..shape.1));
        same(
            a.view().get(cx, row as i64, col as i64 - shape.1 as i64)?.complex(),
            element(row, col),
            (format, row, col),
        )?;
        let mut orders = [shape.0, shape.1].map(|count| (0..count).collect::<Vec<_>>());
        orders.iter_mut().for_each(|order| rng.shuffle(order));
        let [rows, cols] =
            orders.each_ref().map(|order| cx.upload(&order.iter().map(|&index| index as i32).collect::<Vec<_>>()[..]));
        let (rows, cols, len) = (rows?, cols?, shape.0.min(shape.1));
        expect(
            cx,
            &a.view().permute(cx, Some(rows.view()), Some(cols.view()))?,
            shape,
            &picked(&all, &orders[0], &orders[1]),
        )
        .context("permute")?;
        let found =
            cx.to_vec::<f64>(&a.view().elements(cx, rows.view().slice(0..len)?, cols.view().slice(0..len)?)?)?;
        same(found, (0..len).map(|at| element(orders[0][at], orders[1][at]).re).collect(), (format, "elements"))?;
    }
    Ok(())
}

fn selections_that_failed_elsewhere(device: &Device) -> Result<()> {
    let cx = &Context::new(device)?;
    let rows = |found: spargo::Result<Matrix>| to_rows(cx, found?.view());
    let (wide, list) =
        (from_rows(cx, &[[1.0, 2.0, 3.0, 4.0, 5.0], [6.0, 7.0, 8.0, 9.0, 10.0]])?, cx.upload(&[1, 0][..])?);
    let (a, odd) = (wide.view(), Select::Slice(Some(1), None, 2));
    same(
        rows(a.select(cx, Select::List(list.view()), Select::Slice(None, None, 2)))?,
        vec![vec![6.0, 8.0, 10.0], vec![1.0, 3.0, 5.0]],
        "a list",
    )?;
    same(a.select(cx, Select::Slice(Some(2), Some(1), 1), ..)?.shape(), (0, 5), "a backward range")?;
    same(rows(a.select(cx, 0, odd))?, vec![vec![2.0, 4.0]], "a step")?;
    same(rows(a.select(cx, 1.., 4..))?, vec![vec![10.0]], "a corner")?;
    same(a.convert(cx, Format::Coo)?.view().get(cx, 0, 1)?, 2.into(), "triplets")?;
    let unsorted = Matrix::upload(cx, Parts::csr((1, 3), &[0, 3][..], &[2, 0, 1][..], &[7.0, 8.0, 9.0][..]))?;
    same(unsorted.view().get(cx, 0, 2)?, 7.into(), "an unsorted row")?;
    same(cx.to_vec::<f64>(&a.elements(cx, list.view().slice(0..1)?, list.view())?)?, vec![7.0, 6.0], "a list of one")?;

    refused(a.get(cx, 2, 0), "index 2 is out of range for 2 rows")?;
    refused(a.select(cx, .., Select::List(cx.upload(&[4, -6][..])?.view())), "index -6 is out of range for 5 columns")?;
    refused(a.select(cx, Select::Mask(cx.zeros(Dtype::I8, 3)?.view()), ..), "a mask for 2 rows has 3 elements")?;
    refused(a.select(cx, Select::Slice(None, None, 0), ..), "cannot be zero")?;
    refused(a.permute(cx, Some(cx.upload(&[1, 1][..])?.view()), None), "unlike every other")
}

fn row_ranges_are_views(device: &Device) -> Result<()> {
    let (cx, rng) = (&mut Context::new(device)?, &mut Rng::with_seed(2));
    let pattern = Rows::mixed(rng, 3000);
    let whole = Problem::random(rng, &pattern, Op::None, INDEX_TYPES[0], [Dtype::F64; 3])?;
    let (a, entries) = (Matrix::new(cx, whole.upload(cx)?)?, reference::entries(whole.a.view()));
    // A view of a view: rows 150 to 420.
    let view = a.view().rows(cx, 100..450)?.rows(cx, 50..320)?;
    let first = entries.iter().position(|entry| entry.0 >= 150).unwrap_or(0);
    same(view.parts().values.address(), a.view().parts().values.slice(first..first)?.address(), "the values' address")?;
    let host = view.parts().try_map(|array| cx.download(array))?;
    let expected =
        entries.iter().filter(|entry| (150..420).contains(&entry.0)).map(|&(row, col, value)| (row - 150, col, value));
    same(reference::entries(host.view()), expected.collect::<Vec<(_, _, Number)>>(), "entries")?;
    let dense = |a: spargo::MatrixRef<'_>| {
        a.convert(cx, Format::Dense(Order::ColumnMajor))?.download(cx)?.values.into_vec::<f64>()
    };
    same(dense(view)?, dense(a.view().select(cx, 150..420, ..)?.view())?, "a conversion")?;
    same(
        dense(view.transpose(cx)?.view().transpose(cx)?.view())?,
        dense(view.select(cx, .., ..)?.view())?,
        "a transpose",
    )?;
    refused(view.rows(cx, 0..271), "outside 270 rows")?;
    for op in [Op::None, Op::Transpose] {
        let problem = Problem::around(rng, view.parts().try_map(|array| cx.download(array))?, op, [Dtype::F64; 3])?;
        for mode in Mode::all() {
            let product = mode.prepare(cx, op, view)?;
            let result = problem.result_of(cx, |cx, operands: Operands<'_>| product.run(cx, operands))?;
            compare(&problem.expected(), problem.y.with(result.view()))
                .with_context(|| format!("{mode:?}, op {op:?}"))?;
        }
    }
    Ok(())
}
