//! Seeded products and sums against the reference.

use anyhow::{Context as _, Result, ensure};
use fastrand::Rng;
use spargo::{
    Array, Base, Block, Context, Device, Dtype, Format, HostVec, Matrix, MatrixRef, Number, Op, Order, Parts,
    PatternRef, Sortedness, Storage, ViewMut, c64,
    elementwise::{self, Elementwise},
    reference::{self, Sum, Sums},
    spgemm::{self, Galerkin, Plan},
};

use crate::{
    is_vulkan, list_checks,
    patterns::Rows,
    same,
    spmv::{
        problem::{INDEX_TYPES, csr},
        random_array,
    },
    stored::{self, FORMATS},
};

list_checks! {
    All: spgemm_of_any_pattern, spgemm_with_every_format, spgemm_with_every_type, spgemm_on_a_mask, galerkin_products, sums_and_elementwise_products;
    Cpu: spgemm_with_any_threads;
    Cuda: spgemm_with_wide_addresses;
}

/// A matrix on the host and on the device.
struct Operand {
    op: Op,
    host: Parts<HostVec>,
    own: Matrix,
}

impl Operand {
    fn new(cx: &Context, op: Op, host: Parts<HostVec>) -> Result<Self> {
        Ok(Self { op, own: Matrix::upload(cx, host.view())?, host })
    }

    /// An untidy matrix whose op has this shape.
    fn random(
        cx: &Context,
        rng: &mut Rng,
        (op, format): (Op, Format),
        (rows, cols): (usize, usize),
        types: (usize, Dtype),
    ) -> Result<Self> {
        Self::new(cx, op, stored::random(rng, format, op.shape(rows, cols), 9, types)?)
    }

    fn of_rows(cx: &Context, rng: &mut Rng, rows: &Rows, (turn, dtype): (usize, Dtype)) -> Result<Self> {
        let base = [Base::Zero, Base::One][turn % 2];
        Self::new(
            cx,
            Op::None,
            csr(rows, INDEX_TYPES[turn % 3], base, random_array(rng, dtype, rows.entries())?)?.into(),
        )
    }

    fn matrix(&self) -> (Op, MatrixRef<'_>) {
        (self.op, self.own.view())
    }

    fn pattern(&self, cx: &Context) -> Result<(Op, PatternRef<'_>)> {
        Ok((self.op, self.own.view().pattern(cx)?))
    }

    fn values(&self) -> spargo::View<'_> {
        self.own.view().parts().values
    }

    fn times(&self, alpha: Number, right: &Self) -> Sums {
        reference::spgemm(alpha, (self.op, self.host.view()), (right.op, right.host.view()))
    }
}

/// Fails unless `found` is valid and canonical, and rounding explains its entries. Only blocks may have more of them.
fn judge(cx: &Context, found: Parts<spargo::View<'_>>, expected: &Sums) -> Result<()> {
    same(MatrixRef::new(cx, found)?.pattern(cx)?.sortedness(), Sortedness::Canonical, "the order")?;
    let (host, dtype, mut met) = (found.try_map(|array| cx.download(array))?, found.values.dtype(), 0);
    for (row, col, value) in reference::entries(host.view()) {
        let sum = expected.get(&(row, col)).inspect(|_| met += 1).copied();
        ensure!(sum.is_some() || found.structure.layout.format() != Format::Csr, "({row}, {col}) should have no entry");
        ensure!(
            sum.unwrap_or_default().admits(value, dtype),
            "({row}, {col}) is {value}, not {}",
            sum.unwrap_or_default().value(dtype)
        );
    }
    same(met, expected.len(), "entries")
}

/// As [`judge`], for the values that `run` writes over NaN.
fn judge_run(
    cx: &mut Context,
    pattern: PatternRef<'_>,
    dtype: Dtype,
    expected: &Sums,
    run: impl FnOnce(&mut Context, ViewMut<'_>) -> spargo::Result<()>,
) -> Result<()> {
    let mut values: Array = cx.upload(HostVec::collect(dtype, (0..pattern.nnz()).map(|_| f64::NAN.into()))?.view())?;
    run(cx, values.view_mut())?;
    judge(cx, pattern.with_values(&values)?.parts(), expected).context("with a plan")
}

/// Multiplies at once and with a plan, and returns the result's format and type.
fn check(
    cx: &mut Context,
    alpha: Number,
    a: &Operand,
    b: &Operand,
    addend: Option<(Number, &Operand)>,
) -> Result<(Format, Dtype)> {
    let mut expected = a.times(alpha, b);
    addend.into_iter().for_each(|(beta, d)| reference::add(&mut expected, beta, Op::None, d.host.view()));
    let mut both = || {
        let c = spgemm::product(cx, alpha, a.matrix(), b.matrix(), addend.map(|(beta, d)| (beta, d.own.view())))?;
        judge(cx, c.view().parts(), &expected)?;
        let plan =
            Plan::new(cx, a.pattern(cx)?, b.pattern(cx)?, addend.map(|(_, d)| d.own.view().pattern(cx)).transpose()?)?;
        judge_run(cx, plan.pattern(), c.dtype(), &expected, |cx, into| {
            plan.run(cx, alpha, a.values(), b.values(), addend.map(|(beta, d)| (beta, d.values())), into)
        })?;
        anyhow::Ok((c.format(), c.dtype()))
    };
    both().with_context(|| format!("{:?} of {:?} by {:?} of {:?}", a.op, a.host, b.op, b.host))
}

/// Rows of every class: of each length up to several planes, over rows that are short, long, or far apart.
fn graded(rng: &mut Rng, cols: usize) -> [Rows; 2] {
    let left = Rows::new(70, 400, |row| {
        (0..[0, 1, 2, 8, 9, 16, 30, 64, 100, 390][row % 10] + row / 60).map(|_| rng.usize(..400)).collect()
    });
    [
        left,
        Rows::new(400, cols, |row| {
            (0..if row % 100 == 7 { 1500 } else { rng.usize(..7) }).map(|_| rng.usize(..cols)).collect()
        }),
    ]
}

/// A stencil whose nodes have `unknowns` rows that are alike.
fn grid(side: usize, unknowns: usize) -> Rows {
    let len = side * side * unknowns;
    Rows::new(len, len, |row| {
        let near = [-(side as isize), -1, 0, 1, side as isize]
            .into_iter()
            .filter_map(|step| (row / unknowns).checked_add_signed(step));
        near.filter(|&node| node < side * side).flat_map(|node| node * unknowns..(node + 1) * unknowns).collect()
    })
}

fn any_pattern(cx: &mut Context) -> Result<()> {
    let rng = &mut Rng::with_seed(60);
    let pairs = [
        graded(rng, 50),
        graded(rng, 3000),
        graded(rng, 700_000),
        graded(rng, 1 << 28),
        [grid(20, 1), grid(20, 1)],
        [grid(7, 3), grid(7, 3)],
        [Rows::full(3, 300), Rows::full(300, 2)],
    ];
    // A software driver cuts its loops short, and would not get through all the windows of the widest.
    let skipped = if is_vulkan(&cx.device()) { 1 << 28 } else { 0 };
    for (turn, [left, right]) in pairs.into_iter().filter(|pair| pair[1].cols != skipped).enumerate() {
        let types = (if skipped > 0 { turn % 2 * 3 } else { turn }, Dtype::F64);
        let (a, b) = (Operand::of_rows(cx, rng, &left, types)?, Operand::of_rows(cx, rng, &right, types)?);
        check(cx, [1.0, -0.5][turn % 2].into(), &a, &b, None)?;
        same(spgemm::count(cx, a.pattern(cx)?, b.pattern(cx)?)?, a.times(1.into(), &b).len(), "the count")?;
    }
    Ok(())
}

fn spgemm_of_any_pattern(device: &Device) -> Result<()> {
    any_pattern(&mut Context::new(device)?)
}

fn spgemm_with_wide_addresses(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    cx.force_wide_addresses()?;
    any_pattern(cx)
}

fn spgemm_with_every_format(device: &Device) -> Result<()> {
    let (cx, rng) = (&mut Context::new(device)?, &mut Rng::with_seed(61));
    let [square, tall, wide] =
        [Block::new(3, 3), Block { order: Order::ColumnMajor, ..Block::new(3, 2) }, Block::new(2, 5)];
    let blocked = [
        ((Op::None, Format::Bsr(square)), (Op::None, Format::Bsr(square)), Format::Bsr(square)),
        ((Op::None, Format::Bsr(tall)), (Op::Conjugate, Format::Bsc(wide)), Format::Bsr(Block { width: 5, ..tall })),
        ((Op::Adjoint, Format::Bsr(tall)), (Op::None, Format::Bsr(tall)), Format::Bsr(Block::new(2, 2))),
        ((Op::None, Format::Bsr(tall)), (Op::None, Format::Bsr(tall)), Format::Csr),
    ];
    // A plan keeps all of a dense matrix, where a product keeps what is not zero.
    let plain = (0..12)
        .step_by(if is_vulkan(device) { 3 } else { 1 })
        .map(|turn| ((Op::ALL[turn % 4], FORMATS[turn]), (Op::ALL[turn / 3], FORMATS[(turn + 7) % 12]), Format::Csr));
    for (turn, (left, right, format)) in blocked.into_iter().chain(plain).enumerate() {
        let types = |own: usize| (if is_vulkan(device) { 0 } else { turn + own }, Dtype::C32);
        let [a, b, d] = [(left, (20, 17), 0), (right, (17, 23), 1), ((Op::None, FORMATS[turn % 4]), (20, 23), 2)]
            .map(|(how, shape, own)| Operand::random(cx, rng, how, shape, types(own)));
        let (d, beta) = (d?, Number::from([2, 0, 1][turn % 3]));
        same(check(cx, c64::new(1.0, -2.0).into(), &a?, &b?, (turn % 2 == 0).then_some((beta, &d)))?.0, format, turn)?;
    }
    Ok(())
}

fn spgemm_with_every_type(device: &Device) -> Result<()> {
    use Dtype::*;
    let (cx, rng) = (&mut Context::new(device)?, &mut Rng::with_seed(62));
    let [left, right] = graded(rng, 50);
    let types = [[F16, F16, F16], [I8, I8, I32], [F32, C64, C64], [F32, F32, F32], [I64, I32, I64], [Bf16, F16, F32]];
    for [a, b, c] in types.into_iter().take(if is_vulkan(device) { 3 } else { types.len() }) {
        let (a, b) = (Operand::of_rows(cx, rng, &left, (0, a))?, Operand::of_rows(cx, rng, &right, (0, b))?);
        same(check(cx, 2.into(), &a, &b, None)?.1, c, "the type")?;
    }
    Ok(())
}

fn spgemm_on_a_mask(device: &Device) -> Result<()> {
    let (cx, rng) = (&mut Context::new(device)?, &mut Rng::with_seed(63));
    for cols in [900, 1 << 27] {
        let [left, right] = graded(rng, cols);
        let columns: Vec<usize> = right.rows.concat();
        let kept =
            Rows::new(70, cols, |row| (0..[0, 5, 700][row % 3]).map(|_| columns[rng.usize(..columns.len())]).collect());
        let [a, b, mask] = [left, right, kept].map(|rows| Operand::of_rows(cx, rng, &rows, (0, Dtype::F64)));
        let (a, b, mask) = (a?, b?, mask?);
        let all = a.times(1.into(), &b);
        let expected = reference::entries(mask.host.view())
            .into_iter()
            .map(|(row, col, _)| ((row, col), all.get(&(row, col)).copied().unwrap_or_default()))
            .collect();
        let mask = mask.pattern(cx)?.1;
        let c = spgemm::masked(cx, a.matrix(), b.matrix(), mask)?;
        judge(cx, c.view().parts(), &expected)?;
    }
    Ok(())
}

fn galerkin_products(device: &Device) -> Result<()> {
    let (cx, rng) = (&mut Context::new(device)?, &mut Rng::with_seed(64));
    for (op, formats) in [(Op::Transpose, [Format::Csr, Format::Coo]), (Op::Adjoint, [FORMATS[4], FORMATS[5]])] {
        let [a, p] = [(formats[0], 25), (formats[1], 9)]
            .map(|(format, cols)| Operand::random(cx, rng, (Op::None, format), (25, cols), (0, Dtype::C32)));
        let (mut a, p) = (a?, p?);
        let patterns = Operand::new(cx, Op::None, a.host.view().try_map(|array| array.cast(array.dtype()))?)?;
        let plan = Galerkin::new(cx, op, patterns.pattern(cx)?.1, p.pattern(cx)?.1)?;
        for _ in 0..2 {
            stored::fill(rng, &mut a.host, Dtype::C32)?;
            a = Operand::new(cx, Op::None, a.host)?;
            let (places, values): (Vec<_>, Vec<_>) =
                a.times(1.into(), &p).into_iter().map(|(place, sum)| (place, sum.value(Dtype::C64).complex())).unzip();
            let (rows, cols): (Vec<i64>, Vec<i64>) =
                places.into_iter().map(|(row, col)| (row as i64, col as i64)).unzip();
            let expected = reference::spgemm(
                1.into(),
                (op, p.host.view()),
                (Op::None, Parts::coo((25, 9), &rows[..], &cols[..], &values[..])),
            );
            judge_run(cx, plan.pattern(), Dtype::C32, &expected, |cx, into| {
                plan.run(cx, a.values(), p.values(), into)
            })?;
        }
    }
    Ok(())
}

fn check_elementwise(cx: &mut Context, a: &Operand, beta: Number, b: &Operand) -> Result<()> {
    let (alpha, mut sums, [mut left, mut right]) = (Number::from(-2), Sums::new(), [Sums::new(), Sums::new()]);
    for (sums, factor, operand) in [(&mut left, 1.into(), a), (&mut right, 1.into(), b), (&mut sums, alpha, a)] {
        reference::add(sums, factor, operand.op, operand.host.view());
    }
    reference::add(&mut sums, beta, b.op, b.host.view());
    let product = |(place, one): (&(usize, usize), &Sum)| {
        let mut product = Sum::default();
        product.add(&[one.value(Dtype::C64), right.get(place)?.value(Dtype::C64)]);
        Some((*place, product))
    };
    let results = [
        (Elementwise::Sum, alpha, elementwise::sum(cx, alpha, a.matrix(), beta, b.matrix())?, sums),
        (
            Elementwise::Product,
            1.into(),
            elementwise::product(cx, a.matrix(), b.matrix())?,
            left.iter().filter_map(product).collect(),
        ),
    ];
    results.into_iter().try_for_each(|(how, alpha, c, expected)| {
        let plan = elementwise::Plan::new(cx, how, a.pattern(cx)?, b.pattern(cx)?)?;
        judge(cx, c.view().parts(), &expected)
            .and_then(|()| {
                judge_run(cx, plan.pattern(), c.dtype(), &expected, |cx, into| {
                    plan.run(cx, (alpha, a.values()), (beta, b.values()), into)
                })
            })
            .with_context(|| format!("{how:?} of {:?} and {:?}", a.host, b.host))
    })
}

fn sums_and_elementwise_products(device: &Device) -> Result<()> {
    let (cx, rng) = (&mut Context::new(device)?, &mut Rng::with_seed(65));
    let pairs = [(0, 0, Op::None), (0, 1, Op::Adjoint), (4, 4, Op::Transpose), (5, 7, Op::None), (2, 5, Op::None)];
    for (turn, (left, right, op)) in pairs.into_iter().enumerate() {
        let types = (if is_vulkan(device) { 0 } else { turn }, Dtype::C32);
        let (a, b) = (
            Operand::random(cx, rng, (Op::None, FORMATS[left]), (20, 17), types)?,
            Operand::random(cx, rng, (op, FORMATS[right]), (20, 17), (0, Dtype::C32))?,
        );
        check_elementwise(cx, &a, [3, 0][turn % 2].into(), &b)?;
    }
    let mut long = |len| stored::random(rng, Format::Csr, (60, 5000), len, (0, Dtype::F64));
    let [a, b, empty] = [long(3000)?, long(3000)?, long(0)?].map(|host| Operand::new(cx, Op::None, host));
    let (a, b, empty) = (a?, b?, empty?);
    [(&a, &b), (&a, &a), (&a, &empty), (&empty, &b), (&empty, &empty)]
        .into_iter()
        .try_for_each(|(a, b)| check_elementwise(cx, a, 1.into(), b))
}

fn spgemm_with_any_threads(_: &Device) -> Result<()> {
    let bits = |threads| {
        let cx = Context::new(&Device::cpu_with(Some(threads), None)?)?;
        let a = Operand::of_rows(&cx, &mut Rng::with_seed(66), &grid(300, 1), (0, Dtype::F32))?;
        let c = spgemm::product(&cx, 1, a.matrix(), a.matrix(), None)?.download(&cx)?;
        let mut bytes = Vec::new();
        c.view().map(|array| bytes.extend_from_slice(array.bytes()));
        anyhow::Ok(bytes)
    };
    ensure!(bits(1)? == bits(8)?, "eight threads gave other bits than one");
    Ok(())
}
