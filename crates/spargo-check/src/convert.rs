//! Conversions between formats, types and bases.

use anyhow::{Context as _, Result, ensure};
use fastrand::Rng;
use spargo::{
    Base, Block, Context, Device, Dtype, Error, Format, HostSlice, HostVec, Layout, Matrix, Number, Op, Order, Parts,
    Storage, Symmetry, Target, Triangle, c64, reference,
};
use spargo_io::generate::generate;

use crate::{
    is_vulkan, list_checks, refused, same,
    spmv::{problem::INDEX_TYPES, random_array},
    stored::{self, FORMATS, Table, expect, from_rows, integers, table, to_rows, whole_numbers},
};

list_checks! {
    All: layouts_are_as_documented, every_pair_of_formats, whole_blocks_move, every_type_in_every_format, triangles_are_filled_in, sorting_keeps_repeats_in_order,
        assembly_has_the_same_bits_everywhere, value_types_convert, what_cannot_fit_says_so, conversions_that_failed_elsewhere;
    Cuda: conversions_with_wide_addresses;
    Large: transposing_past_two_billion_entries;
}

fn layouts_are_as_documented(device: &Device) -> Result<()> {
    let cx = &Context::new(device)?;
    let rows = [[1.0, 0.0, 2.0], [0.0, 0.0, 0.0], [3.0, 4.0, 5.0]];
    let (a, down) = (from_rows(cx, &rows)?, Block { order: Order::ColumnMajor, ..Block::new(2, 2) });
    let cases: [(_, &[&[i64]], &[_]); 12] = [
        (Format::Csr, &[&[0, 2, 2, 5], &[0, 2, 0, 1, 2]], &[1, 2, 3, 4, 5]),
        (Format::Csc, &[&[0, 2, 3, 5], &[0, 2, 2, 0, 2]], &[1, 3, 4, 2, 5]),
        (Format::Coo, &[&[0, 0, 2, 2, 2], &[0, 2, 0, 1, 2]], &[1, 2, 3, 4, 5]),
        (Format::CooPairs, &[&[0, 0, 0, 2, 2, 0, 2, 1, 2, 2]], &[1, 2, 3, 4, 5]),
        (Format::Bsr(Block::new(1, 2)), &[&[0, 2, 2, 4], &[0, 1, 0, 1]], &[1, 0, 2, 0, 3, 4, 5, 0]),
        (Format::Bsr(down), &[&[0, 2, 4], &[0, 1, 0, 1]], &[1, 0, 0, 0, 2, 0, 0, 0, 3, 0, 4, 0, 5, 0, 0, 0]),
        (
            Format::Bsc(Block::new(2, 2)),
            &[&[0, 2, 4], &[0, 1, 0, 1]],
            &[1, 0, 0, 0, 3, 4, 0, 0, 2, 0, 0, 0, 5, 0, 0, 0],
        ),
        (Format::Ell, &[&[0, -1, 0, 2, -1, 1, -1, -1, 2]], &[1, 0, 3, 2, 0, 4, 0, 0, 5]),
        (Format::SlicedEll(2), &[&[0, 4, 10], &[0, -1, 2, -1, 0, -1, 1, -1, 2, -1]], &[1, 0, 2, 0, 3, 0, 4, 0, 5, 0]),
        (Format::BlockedEll(2), &[&[0, 1, 0, 1]], &[1, 0, 2, 0, 0, 0, 0, 0, 3, 4, 5, 0, 0, 0, 0, 0]),
        (Format::Hyb(Some(1)), &[&[0, -1, 0], &[0, 2, 2], &[2, 1, 2]], &[1, 0, 3, 2, 4, 5]),
        (Format::Dense(Order::ColumnMajor), &[], &[1, 0, 3, 0, 0, 4, 2, 0, 5]),
    ];
    for (format, arrays, values) in cases {
        let (converted, mut found) = (a.view().convert(cx, format)?, Vec::new());
        let Parts { structure, values: found_values } = converted.view().parts();
        structure.layout.try_map(|_, array| integers(cx, array).map(|array| found.push(array)))?;
        same(
            (found, integers(cx, found_values)?),
            (arrays.iter().map(|array| array.to_vec()).collect(), values.to_vec()),
            format,
        )?;
        same(to_rows(cx, converted.view())?, rows.map(Vec::from).to_vec(), ("the reference", format))?;
    }
    Ok(())
}

fn applied(op: Op, table: Table) -> Table {
    table
        .into_iter()
        .map(|((row, col), value)| (op.shape(row, col), if op.conjugates() { value.conj() } else { value }))
        .collect()
}

/// Converts `parts` directly, and then with a kept permutation that takes new values.
fn convert(cx: &Context, rng: &mut Rng, parts: &mut Parts<HostVec>, target: Target) -> Result<()> {
    let (a, shape) = (Matrix::upload(cx, parts.view())?, target.op.shape(parts.structure.rows, parts.structure.cols));
    let (direct, (mut kept, transfer)) = (a.view().convert(cx, target)?, a.view().convert_keeping(cx, target)?);
    for found in [&direct, &kept] {
        expect(cx, found, shape, &applied(target.op, table(parts)))?;
        let structure = found.view().parts().structure;
        same(
            (found.dtype(), structure.base),
            (target.dtype.unwrap_or(a.dtype()), target.base.unwrap_or(parts.structure.base)),
            "type and base",
        )?;
        let has_indices = !matches!(target.format, Format::Dense(_));
        ensure!(
            target.index_types.is_none_or(|types| !has_indices || structure.index_types().1 == types.1),
            "the indices have another type"
        );
    }
    // The pattern of a dense matrix depends on its values.
    if !matches!(a.format(), Format::Dense(_)) && target.dtype.is_none() {
        parts.values = whole_numbers(rng, a.dtype(), a.nnz())?;
        transfer.apply(cx, &cx.upload(parts.values.view())?, kept.values_mut())?;
        expect(cx, &kept, shape, &applied(target.op, table(parts))).context("new values")?;
    }
    Ok(())
}

fn pairs(cx: &Context, shapes: &[((usize, usize), usize)]) -> Result<()> {
    let rng = &mut Rng::with_seed(1);
    for &(shape, longest) in shapes {
        let formats = || FORMATS.into_iter().chain(Format::Vector.check(shape).is_ok().then_some(Format::Vector));
        for (from, to) in formats().flat_map(|from| formats().map(move |to| (from, to))) {
            let mut parts = stored::random(rng, from, shape, longest, (0, Dtype::F64))?;
            if rng.u32(..3) == 0 {
                parts = Matrix::upload(cx, parts.view())?.view().sum_repeats(cx)?.download(cx)?;
            }
            let target = Target {
                op: Op::ALL[rng.usize(..2)],
                base: rng.choice([None, Some(Base::Zero), Some(Base::One)]).flatten(),
                ..to.into()
            };
            convert(cx, rng, &mut parts, target).with_context(|| format!("{parts:?} to {target:?}"))?;
        }
    }
    Ok(())
}

fn every_pair_of_formats(device: &Device) -> Result<()> {
    let shapes = [((13, 17), 9), ((7, 1), 12), ((0, 5), 3), ((5, 0), 3), ((1, 11), 7), ((4, 5), 0), ((301, 257), 40)];
    pairs(&Context::new(device)?, &shapes[..if is_vulkan(device) { 3 } else { shapes.len() }])
}

/// The parts of blocks that lie past the shape hold NaN, which must not come along.
fn whole_blocks_move(device: &Device) -> Result<()> {
    let (cx, rng) = (&Context::new(device)?, &mut Rng::with_seed(6));
    let (tall, wide) = (Block::new(3, 2), Block::new(2, 3));
    for (shape, op, to) in [
        ((9, 8), Op::None, Format::Bsc(tall)),
        ((10, 7), Op::Adjoint, Format::Bsr(wide)),
        ((10, 7), Op::None, Format::Bsr(wide.transposed())),
    ] {
        let untidy = Matrix::upload(cx, stored::random(rng, Format::Bsr(tall), shape, 5, (0, Dtype::C64))?.view())?;
        let mut parts = untidy.view().sum_repeats(cx)?.download(cx)?;
        stored::fill(rng, &mut parts, Dtype::C64)?;
        let target = Target { op, ..to.into() };
        ensure!(
            Matrix::upload(cx, parts.view())?
                .view()
                .convert(cx, target)?
                .download(cx)?
                .values
                .view()
                .iter()
                .all(|value| value.complex().is_finite()),
            "padding came along"
        );
        convert(cx, rng, &mut parts, target)?;
    }
    Ok(())
}

fn types(cx: &Context, rounds: usize) -> Result<()> {
    let rng = &mut Rng::with_seed(2);
    for turn in 0..rounds * FORMATS.len() {
        let (from, to, dtype) = (
            FORMATS[turn % FORMATS.len()],
            FORMATS[(5 * turn + 3 + turn / FORMATS.len()) % FORMATS.len()],
            Dtype::ALL[turn % Dtype::ALL.len()],
        );
        let mut parts = stored::random(rng, from, (10, 11), 5, (turn / 2, dtype))?;
        let wider = (turn % 4 == 0).then(|| dtype.common(Dtype::F32));
        let target =
            Target { op: Op::ALL[turn % 4], index_types: Some(INDEX_TYPES[turn % 3]), dtype: wider, ..to.into() };
        convert(cx, rng, &mut parts, target).with_context(|| format!("{parts:?} to {target:?}"))?;
    }
    Ok(())
}

fn every_type_in_every_format(device: &Device) -> Result<()> {
    types(&Context::new(device)?, if is_vulkan(device) { 1 } else { 3 })
}

fn conversions_with_wide_addresses(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    cx.force_wide_addresses()?;
    pairs(cx, &[((13, 17), 9)])?;
    sorting(cx, &["gen:stencil5:300", "gen:circuit:60000"])
}

fn triangles_are_filled_in(device: &Device) -> Result<()> {
    let (cx, rng) = (&Context::new(device)?, &mut Rng::with_seed(3));
    let symmetries = [Triangle::Lower, Triangle::Upper]
        .map(|triangle| [Symmetry::Hermitian(triangle), Symmetry::Symmetric(triangle)]);
    for (turn, format) in FORMATS.into_iter().enumerate() {
        let mut parts = stored::random(rng, format, (11, 11), 8, (0, Dtype::C64))?
            .with_symmetry(symmetries.as_flattened()[turn % 4]);
        let target = Target { op: Op::ALL[turn % 3], ..[Format::Csc, Format::Ell][turn % 2].into() };
        convert(cx, rng, &mut parts, target).with_context(|| format!("{parts:?} to {target:?}"))?;
    }
    Ok(())
}

/// Sorts each matrix's entries, some of them repeated, from several disorders. A value is its entry's position.
fn sorting(cx: &Context, names: &[&str]) -> Result<()> {
    let rng = &mut Rng::with_seed(4);
    for name in names {
        let a = generate(name)?;
        let mut entries: Vec<_> =
            reference::entries(a.view()).into_iter().map(|(row, col, _)| (row as i32, col as i32)).collect();
        entries.extend_from_within(..entries.len() / 50);
        rng.shuffle(&mut entries);
        for (is_grouped, format) in [(false, Format::Coo), (true, Format::Coo), (true, Format::Csc)] {
            if is_grouped {
                entries.sort_by_key(|entry| entry.0);
            }
            let (rows, cols): (Vec<_>, Vec<_>) = entries.iter().copied().unzip();
            let positions: Vec<i64> = (0..entries.len() as i64).collect();
            let coo =
                Matrix::upload(cx, Parts::coo((a.pattern.rows, a.pattern.cols), &rows[..], &cols[..], &positions[..]))?;
            let mut expected: Vec<_> = entries
                .iter()
                .zip(positions)
                .map(|(&(row, col), position)| (row as usize, col as usize, Number::Int(position)))
                .collect();
            expected.sort_by_key(|&(row, col, _)| Op::new(format == Format::Csc, false).shape(row, col));
            let target = Target { keeps_repeats: true, ..format.into() };
            let (kept, transfer) = coo.view().convert_keeping(cx, target)?;
            same(
                integers(cx, &transfer.permutation(cx)?)?,
                expected.iter().map(|entry| entry.2.int()).collect(),
                (name, "permutation"),
            )?;
            for sorted in [coo.view().convert(cx, target)?, kept] {
                same(&reference::entries(sorted.download(cx)?.view()), &expected, (name, is_grouped, format))?;
            }
        }
        // Without repeats a transpose takes yet another way.
        let mut expected = reference::entries(a.view());
        expected.sort_by_key(|entry| entry.1);
        let csc = Matrix::upload(cx, a.view())?.view().convert(cx, Format::Csc)?;
        same(reference::entries(csc.download(cx)?.view()), expected, (name, "as CSC"))?;
    }
    Ok(())
}

/// Short rows, a few long ones and only long ones each take another way.
fn sorting_keeps_repeats_in_order(device: &Device) -> Result<()> {
    let cx = &Context::new(device)?;
    sorting(cx, &["gen:stencil5:3", "gen:stencil5:70", "gen:circuit:33000", "gen:rmat:11", "gen:bibd:12:5"])?;
    if is_vulkan(device) {
        Ok(())
    } else {
        sorting(cx, &["gen:stencil27:30", "gen:circuit:700000", "gen:uniform:30000"])
    }
}

/// One place has so many repeats that they are added in three rounds.
fn assembly_has_the_same_bits_everywhere(device: &Device) -> Result<()> {
    let (rng, len) = (&mut Rng::with_seed(5), 90_000);
    let (rows, cols): (Vec<i32>, Vec<i32>) =
        (0..len).map(|_| if rng.u32(..5) > 0 { (7, 7) } else { (rng.i32(0..50), rng.i32(0..50)) }).unzip();
    let values = random_array(rng, Dtype::F32, len)?;
    let parts = Parts::coo((50, 50), &rows[..], &cols[..], values.view());
    let mut results = Vec::new();
    for device in [device, &Device::cpu()?] {
        let cx = &Context::new(device)?;
        let a = Matrix::upload(cx, parts)?;
        for assembled in [a.view().sum_repeats(cx)?, a.view().convert_keeping(cx, Format::Csr)?.0] {
            results.push(assembled.download(cx)?.values.into_vec::<f32>()?);
        }
    }
    ensure!(results.iter().all(|result| *result == results[0]), "the sums differ between devices or ways");
    let exact = table(&parts.try_map(|array| array.cast(array.dtype()))?);
    same(results[0].len(), exact.len(), "entries")?;
    ensure!(
        exact.values().zip(&results[0]).all(|(exact, &found)| (exact.re - f64::from(found)).abs() < 1e-3),
        "the sums are wrong"
    );
    Ok(())
}

fn value_types_convert(device: &Device) -> Result<()> {
    let cx = &Context::new(device)?;
    let cast = |numbers: &[Number], from, to| {
        cx.download(&cx.cast(&cx.upload(HostVec::collect(from, numbers.iter().copied())?.view())?, to)?)
    };
    for (from, to) in Dtype::ALL.into_iter().flat_map(|from| Dtype::ALL.map(|to| (from, to))) {
        let mut numbers: Vec<Number> = vec![0.into(), 1.into(), (-128).into(), 127.into()];
        if !from.is_integer() && !to.is_integer() {
            numbers.extend([0.1, -1e-3, 70_000.0, f64::INFINITY].map(Number::from));
            numbers
                .extend((from.is_complex() && to.is_complex()).then_some(Number::from(c64::new(f64::INFINITY, -0.3))));
        }
        let expected = HostVec::collect(from, numbers.iter().copied())?.view().cast(to)?;
        same(cast(&numbers, from, to)?.view().bytes(), expected.view().bytes(), (from, to))?;
    }
    let lossy = [
        (2.5.into(), Dtype::F32, Dtype::I64),
        (f64::NAN.into(), Dtype::F64, Dtype::I32),
        (2f64.powi(63).into(), Dtype::F64, Dtype::I64),
        (128.into(), Dtype::I32, Dtype::I8),
        ((1i64 << 40).into(), Dtype::I64, Dtype::I32),
        (c64::I.into(), Dtype::C32, Dtype::F64),
    ];
    lossy.into_iter().try_for_each(|(number, from, to)| {
        refused(cast(&[1.into(), number], from, to), &format!("is not a value of {to}"))
    })?;
    // Repeats add up in the wider type.
    let bytes = Matrix::upload(cx, Parts::coo((1, 1), &[0, 0][..], &[0, 0][..], &[100i8, 100][..]))?;
    same(
        to_rows(cx, bytes.view().convert(cx, Target { dtype: Some(Dtype::I32), ..Format::Csr.into() })?.view())?,
        vec![vec![200.0]],
        "i8",
    )
}

fn what_cannot_fit_says_so(device: &Device) -> Result<()> {
    let cx = &Context::new(device)?;
    let len = 400_000;
    let (offsets, indices): (Vec<i32>, Vec<i32>) =
        ((0..=len).map(|row| len * row.min(1)).collect(), (0..len).collect());
    let arrow = Matrix::upload(
        cx,
        Parts::csr((len as usize, len as usize), &offsets[..], &indices[..], &vec![1.0; len as usize][..]),
    )?;
    refused(arrow.view().convert(cx, Format::Ell), "1920000000000 bytes")?;
    refused(arrow.view().convert(cx, Format::SlicedEll(len as usize)), "1920000000000 bytes")?;
    refused(arrow.view().convert(cx, Format::Dense(Order::RowMajor)), "1280000000000 bytes")?;
    refused(arrow.view().convert(cx, Format::Vector), "a vector has one row or one column")?;
    refused(arrow.view().convert(cx, Format::Bsr(Block::new(2, 0))), "needs sizes from 1")?;
    if !is_vulkan(device) {
        let wide = Matrix::upload(cx, Parts::coo((1, 1 << 40), &[0i64][..], &[1i64 << 35][..], &[1.0][..]))?;
        let narrow = wide.view().convert(cx, Target { index_types: Some(INDEX_TYPES[0]), ..Format::Csr.into() });
        ensure!(
            matches!(narrow, Err(Error::IndexOverflow { count, .. }) if count == 1 << 40),
            "narrowing gives {narrow:?}"
        );
        same(wide.view().get(cx, 0, 1 << 35)?, 1.into(), "a far column")?;
    }
    Ok(())
}

fn conversions_that_failed_elsewhere(device: &Device) -> Result<()> {
    let cx = &Context::new(device)?;
    let csr = |parts: Parts<HostSlice<'_>>| -> Result<[Vec<i64>; 3]> {
        let a = Matrix::upload(cx, parts)?.view().convert(cx, Format::Csr)?;
        let Parts { structure, values } = a.view().parts();
        let Layout::Csr { offsets, indices } = structure.layout else { anyhow::bail!("not CSR") };
        Ok([integers(cx, offsets)?, integers(cx, indices)?, integers(cx, values)?])
    };
    let (none, no_values): (&[i32], &[f64]) = (&[], &[]);
    same(csr(Parts::coo((3, 2), none, none, no_values))?, [vec![0; 4], vec![], vec![]], "no triplets")?;
    same(
        csr(Parts::csc((0, 0), &[1][..], none, no_values).in_base(Base::One))?,
        [vec![1], vec![], vec![]],
        "0 × 0 in base one",
    )?;
    same(
        csr(Parts::dense((1, 4096), Order::RowMajor, &[1.0; 4096][..]))?,
        [vec![0, 4096], (0..4096).collect(), vec![1; 4096]],
        "a dense row",
    )?;
    for order in [15, 16, 17, 256] {
        let (positions, ones): (Vec<i32>, _) = ((1..=order + 1).collect(), vec![1.0; order as usize]);
        let found =
            csr(Parts::csc((ones.len(), ones.len()), &positions[..], &positions[..], &ones[..]).in_base(Base::One))?;
        same(&found[1], &(1..=order.into()).collect(), "the identity in base one")?;
    }
    let dense = Format::Dense(Order::RowMajor);
    let twice = Matrix::upload(cx, Parts::coo((1, 1), &[0, 0][..], &[0, 0][..], &[1.0, 2.0][..]))?;
    same(twice.view().convert(cx, dense)?.download(cx)?.values.into_vec()?, vec![3.0], "repeats")?;
    let unsorted = Matrix::upload(cx, Parts::csr((1, 2), &[0, 2][..], &[1, 0][..], &[5f32, 6.0][..]))?;
    let wider = unsorted.view().convert(cx, Target { dtype: Some(Dtype::F64), ..dense.into() })?;
    same(wider.download(cx)?.values.into_vec()?, vec![6.0, 5.0], "unsorted")?;
    same(unsorted.download(cx)?.values.into_vec()?, vec![5f32, 6.0], "the input afterwards")?;
    let tailed = Matrix::upload(cx, Parts::csr((1, 2), &[0, 1][..], &[0, 1][..], &[1.0, 2.0][..]))?;
    FORMATS.into_iter().try_for_each(|format| {
        same(to_rows(cx, tailed.view().convert(cx, format)?.view())?, vec![vec![1.0, 0.0]], format)
    })
}

fn transposing_past_two_billion_entries(device: &Device) -> Result<()> {
    const ROWS: usize = 32_769;
    const COLS: usize = 65_536;
    let _alone = crate::alone();
    let cx = &Context::new(device)?;
    let place = |array: HostVec| if device.is_cuda() { cx.upload(array.view()) } else { Ok(array.into()) };
    let offsets = place((0..=ROWS).map(|row| (row * COLS) as i64).collect::<Vec<_>>().into())?;
    let indices = place((0..ROWS * COLS).map(|entry| (entry % COLS) as i32).collect::<Vec<_>>().into())?;
    let values = place((0..ROWS * COLS).map(|entry| (entry % 127) as i8).collect::<Vec<_>>().into())?;
    let transposed = Matrix::new(cx, Parts::csr((ROWS, COLS), offsets, indices, values))?.view().transpose(cx)?;
    for col in [0, COLS - 1] {
        let line = transposed.view().select(cx, col as i64, ..)?;
        same(
            integers(cx, line.view().parts().values)?,
            (0..ROWS).map(|row| ((row * COLS + col) % 127) as i64).collect(),
            col,
        )?;
    }
    Ok(())
}
