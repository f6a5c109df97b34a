//! Repeatable bits, threads, streams and graphs.

use std::thread;

use anyhow::{Result, anyhow, ensure};
use fastrand::Rng;
use spargo::{
    Array, Base, Context, Device, Dtype, HostVec, Matrix, MatrixRef, Op, Storage,
    spmv::{self, Operands},
};
use spargo_io::generate::generate;

use super::{
    Mode,
    cases::{matrix, product},
    problem::{INDEX_TYPES, Problem, csr, random_array},
};
use crate::{is_vulkan, list_checks, patterns::Rows};

list_checks! {
    All: every_run_gives_the_same_bits, queued_products_see_each_others_results, threads_share_a_matrix;
    Cpu: any_thread_count_gives_the_same_bits;
    Cuda: graphs_replay_with_new_inputs, work_goes_on_the_callers_stream, plans_outlive_queued_work;
}

fn every_run_gives_the_same_bits(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    let alternating: Vec<f32> = (0..100_000).map(|j| if j % 2 == 0 { 1.0 } else { -1.0 } / (j + 1) as f32).collect();
    let hilbert: Vec<f64> = (0..512 * 512).map(|entry| 1.0 / (entry / 512 + entry % 512 + 1) as f64).collect();
    for (pattern, values) in
        [(Rows::full(1, 100_000), HostVec::from(alternating)), (Rows::full(512, 512), hilbert.into())]
    {
        let dtype = values.dtype();
        let a = Matrix::upload(cx, csr(&pattern, INDEX_TYPES[0], Base::Zero, values)?.view())?;
        let runs = Mode::DEFAULTS.into_iter().flat_map(|mode| [(mode, Op::None), (mode, Op::Transpose)]);
        for (mode, op) in
            runs.filter(|run| device.threads().is_some() || !matches!(run, (Mode::OneShot, Op::Transpose)))
        {
            let (rows, cols) = op.shape(a.shape().0, a.shape().1);
            let x = cx.upload(HostVec::collect(dtype, (0..cols).map(|_| 1.into()))?.view())?;
            let mut results = Vec::new();
            // A new plan must give the same bits as well.
            for _ in 0..2 {
                let product = mode.prepare(cx, op, a.view())?;
                for _ in 0..if is_vulkan(device) { 2 } else { 100 } {
                    let mut y = cx.zeros(dtype, rows)?;
                    product.run(cx, Operands::new(&x, &mut y))?;
                    results.push(cx.download(&y)?.view().bytes().to_vec());
                    results.dedup();
                }
            }
            ensure!(results.len() == 1, "{mode:?}, op {op:?} of {rows} × {cols} changes between runs");
        }
    }
    Ok(())
}

/// Power iterations on a star graph, queued without a pause, must match ones that wait after each product.
fn queued_products_see_each_others_results(device: &Device) -> Result<()> {
    let cx = &mut Context::new(device)?;
    let (nodes, steps) = if !is_vulkan(device) { (100_000, 100) } else { (3000, 6) };
    let star = Rows::new(nodes, nodes, |node| if node == 0 { (1..nodes).collect() } else { vec![0, node] });
    let values = vec![(nodes as f64).sqrt().recip(); star.entries()];
    let a = Matrix::upload(cx, csr(&star, INDEX_TYPES[0], Base::Zero, values.into())?.view())?;
    let start: Vec<f64> = (0..nodes).map(|node| 1.0 / (node + 1) as f64).collect();
    for mode in Mode::all() {
        let product = mode.prepare(cx, Op::None, a.view())?;
        let mut iterate = |waits: bool| {
            let (mut x, mut y) = (cx.upload(&start[..])?, cx.zeros(Dtype::F64, nodes)?);
            for _ in 0..steps {
                product.run(cx, Operands::new(&x, &mut y))?;
                (x, y) = (y, x);
                if waits {
                    cx.synchronize()?;
                }
            }
            cx.to_vec::<f64>(&x)
        };
        let (queued, waited) = (iterate(false)?, iterate(true)?);
        ensure!(queued == waited && queued[0].is_normal(), "{mode:?}: {} and {} differ", queued[0], waited[0]);
    }
    Ok(())
}

fn threads_share_a_matrix(device: &Device) -> Result<()> {
    let a = Matrix::upload(&Context::new(device)?, matrix(1, &[&[(0, 2.0)]])?.view())?;
    let calls = if !is_vulkan(device) { 10_000 } else { 20 };
    let start = std::sync::Barrier::new(8);
    let work = |t: f64| {
        let cx = Context::new(device);
        start.wait();
        let cx = &mut cx?;
        let (x, mut y) = (cx.upload(&[t][..])?, cx.zeros(Dtype::F64, 1)?);
        (0..calls).try_for_each(|_| a.spmv(cx, Op::None, Operands::new(&x, &mut y).scaled(1, 1)))?;
        let found = cx.to_vec::<f64>(&y)?;
        ensure!(found == [2.0 * t * f64::from(calls)], "thread {t} has {found:?} after {calls} products");
        Ok(())
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (0..8).map(|t| scope.spawn(move || work(t.into()))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().map_err(|_| anyhow!("a thread panicked"))?)
    })
}

fn any_thread_count_gives_the_same_bits(_: &Device) -> Result<()> {
    let mut contexts = [1, 2, 8]
        .map(|threads| Context::new(&Device::cpu_with(Some(threads), None)?))
        .into_iter()
        .collect::<Result<Vec<_>, _>>()?;
    for (name, op) in ["gen:stencil5:1000", "gen:circuit:200000"]
        .into_iter()
        .flat_map(|name| [(name, Op::None), (name, Op::Transpose)])
    {
        let a = generate(name)?;
        let x = random_array(&mut Rng::with_seed(3), Dtype::F64, a.pattern.cols)?;
        let problem = Problem::plain(a, op, x, Dtype::F64)?;
        let expected = problem.expected();
        for mode in Mode::DEFAULTS {
            let results = contexts.iter_mut().map(|cx| problem.result(cx, mode)).collect::<Result<Vec<_>>>()?;
            let agree = results.iter().all(|result| result.view().bytes() == results[0].view().bytes());
            ensure!(agree, "{name}, {mode:?}, op {op:?} depends on the threads");
            results.into_iter().try_for_each(|result| problem.judge(&expected, result))?;
        }
    }
    Ok(())
}

fn graphs_replay_with_new_inputs(device: &Device) -> Result<()> {
    let rng = &mut Rng::with_seed(5);
    let pattern = Rows::mixed(rng, 9000);
    // With no mode, the matrix packs itself, which it cannot do under capture.
    for (mode, op) in
        Mode::DEFAULTS.map(Some).into_iter().chain([None]).flat_map(|mode| [(mode, Op::None), (mode, Op::Transpose)])
    {
        // A new context has no workspace yet, so the first call under capture has to make it.
        let cx = &mut Context::new(device)?;
        let a = csr(&pattern, INDEX_TYPES[0], Base::Zero, random_array(rng, Dtype::F64, pattern.entries())?)?;
        let x = HostVec::zeroed(Dtype::F64, op.shape(a.pattern.rows, a.pattern.cols).1)?;
        let mut problem = Problem::plain(a, op, x, Dtype::F64)?;
        let owned = Matrix::new(cx, problem.upload(cx)?)?;
        let prepared = mode.map(|mode| mode.prepare(cx, op, owned.view())).transpose()?;
        let run = |cx: &mut Context, operands: Operands<'_>| match &prepared {
            Some(product) => product.run(cx, operands),
            None => owned.spmv(cx, op, operands),
        };
        let (mut x, mut y) = (cx.upload(problem.x.data.view())?, cx.upload(problem.y.data.view())?);
        let doomed = cx.zeros(Dtype::F64, 1)?;
        let graph = cx.capture(|cx| {
            drop(doomed);
            run(cx, Operands::new(&x, &mut y))
        })?;
        for _ in 0..2 {
            problem.x.data = random_array(rng, Dtype::F64, x.len())?;
            cx.copy(&cx.upload(problem.x.data.view())?, &mut x)?;
            // SAFETY: the arrays, the plan and the context are all still alive.
            unsafe { graph.replay() }?;
            problem.judge(&problem.expected(), cx.download(&y)?)?;
        }
        drop(graph);
        problem.judge(&problem.expected(), problem.result_of(cx, run)?)?;
    }
    Ok(())
}

/// Queues a few milliseconds of products that leave `5` in the one element of the result.
pub(crate) fn slowly_write_five(cx: &mut Context) -> Result<Array> {
    const LEN: usize = 1 << 20;
    let row = Matrix::upload(cx, csr(&Rows::full(1, LEN), INDEX_TYPES[0], Base::Zero, vec![1.0; LEN].into())?.view())?;
    let (ones, mut five) = (cx.upload(&vec![1.0; LEN][..])?, cx.zeros(Dtype::F64, 1)?);
    for _ in 0..640 {
        spmv::one_shot(cx, Op::None, row.view(), Operands::new(&ones, &mut five).scaled(1.0 / (128 * LEN) as f64, 1))?;
    }
    Ok(five)
}

fn work_goes_on_the_callers_stream(device: &Device) -> Result<()> {
    let caller = &mut Context::new(device)?;
    let a = Matrix::upload(caller, matrix(1, &[&[(0, 2.0)]])?.view())?;
    for mode in Mode::DEFAULTS {
        // SAFETY: `caller` outlives this context.
        let cx = &mut unsafe { Context::on_stream(device, caller.raw_stream()?) }?;
        let (product, mut y) = (mode.prepare(cx, Op::None, a.view())?, cx.zeros(Dtype::F64, 1)?);
        let five = slowly_write_five(caller)?;
        product.run(cx, Operands::new(&five, &mut y))?;
        let found = caller.to_vec::<f64>(&y)?;
        ensure!(found == [10.0], "{mode:?} ran ahead of the caller's work, and gave {found:?}");
    }
    Ok(())
}

/// Memory that is dropped must not be handed out again while another stream still has work queued on it.
fn plans_outlive_queued_work(device: &Device) -> Result<()> {
    let (maker, user) = (&mut Context::new(device)?, &mut Context::new(device)?);
    let arrays = matrix(1, &[&[(0, 2.0)]])?.try_map(|array| maker.upload(array.view()))?;
    let plan = Mode::DEFAULTS[2].prepare(maker, Op::None, MatrixRef::new(maker, arrays.map(Array::view))?)?;
    ensure!(product(user, &[1.0], 1, |cx, operands| plan.run(cx, operands))? == [2.0], "the plan is wrong");
    let mut y = user.zeros(Dtype::F64, 1)?;
    let five = slowly_write_five(user)?;
    plan.run(user, Operands::new(&five, &mut y))?;
    drop(plan);
    let _reused = (0..32).map(|_| maker.zeros(Dtype::F64, 4)).collect::<Result<Vec<_>, _>>()?;
    let found = user.to_vec::<f64>(&y)?;
    ensure!(found == [10.0], "a dropped plan's queued product gave {found:?}");
    Ok(())
}
