//! How things are timed.

use std::time::{Duration, Instant};

use anyhow::Result;
use spargo::{Array, Context, Dtype};

/// How long calls are repeated for, by the wall clock.
const BUDGET: Duration = Duration::from_millis(80);
/// The fewest samples of which a median is taken, and the same for calls that far outlast the budget.
const SAMPLES: usize = 9;
const SLOW_SAMPLES: usize = 3;
/// The most calls in one graph. A graph of one short call would measure the launch of the graph.
const GRAPH_CALLS: usize = 20;
/// Beside a graph this long, that launch is lost in the noise.
const GRAPH_TIME: Duration = Duration::from_millis(2);

/// A call this long is timed only twice, and the shorter time counts.
const VERY_SLOW_CALL: Duration = Duration::from_millis(700);

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub time_us: f64,
    /// What one call costs the host, where it does not wait for the device.
    pub host_us: Option<f64>,
    /// The most memory that it takes beside its result, where that was measured.
    pub scratch_bytes: Option<usize>,
}

fn median_us(mut samples: Vec<Duration>, calls: usize) -> f64 {
    samples.sort_unstable();
    samples[samples.len() / 2].as_secs_f64() * 1e6 / calls as f64
}

/// The time of one warm call: from graph replays on CUDA, and by the wall clock elsewhere.
pub fn time(cx: &mut Context, mut call: impl FnMut(&mut Context) -> Result<()>) -> Result<Timing> {
    if !cx.device().is_cuda() {
        return wall(cx, call);
    }
    let mut batch = |cx: &mut Context, calls| batch(cx, calls, &mut call);
    batch(cx, 1)?;
    let calls = (GRAPH_TIME.div_duration_f64(batch(cx, 1)?.1).ceil() as usize).clamp(1, GRAPH_CALLS);
    let queueing = (0..SAMPLES).map(|_| Ok(batch(cx, calls)?.0)).collect::<Result<_>>()?;
    let mut outcome = Ok(());
    let graph = cx.capture(|cx| {
        outcome = (0..calls).try_for_each(|_| call(cx));
        Ok(())
    });
    outcome?;
    // SAFETY: `call` still borrows all that it used, and the replays end inside `time`.
    let replays = unsafe { graph?.time(SAMPLES) }?;
    Ok(Timing { time_us: median_us(replays, calls), host_us: Some(median_us(queueing, calls)), scratch_bytes: None })
}

/// The time to queue `calls` calls, and the time until they have finished.
fn batch(
    cx: &mut Context,
    calls: usize,
    call: &mut impl FnMut(&mut Context) -> Result<()>,
) -> Result<(Duration, Duration)> {
    let start = Instant::now();
    (0..calls).try_for_each(|_| call(cx))?;
    let queued = start.elapsed();
    cx.synchronize()?;
    Ok((queued, start.elapsed()))
}

/// The time of one warm call by the wall clock.
pub fn wall(cx: &mut Context, mut call: impl FnMut(&mut Context) -> Result<()>) -> Result<Timing> {
    let (mut calls, budget) = (1, if cx.device().is_cuda() { BUDGET / 8 } else { BUDGET });
    let first = batch(cx, 1, &mut call)?.1;

    if first > VERY_SLOW_CALL {
        return Ok(Timing {
            time_us: median_us(vec![first.min(batch(cx, 1, &mut call)?.1)], 1),
            host_us: None,
            scratch_bytes: None,
        });
    }
    while batch(cx, calls, &mut call)?.1 < budget / 64 {
        calls *= 2;
    }
    let (start, mut samples) = (Instant::now(), Vec::new());
    while start.elapsed() < budget || samples.len() < if start.elapsed() < 8 * budget { SAMPLES } else { SLOW_SAMPLES }
    {
        samples.push(batch(cx, calls, &mut call)?.1);
    }
    Ok(Timing { time_us: median_us(samples, calls), host_us: None, scratch_bytes: None })
}

/// A plan, and the wall-clock time to make it. On a GPU that is with its kernels loaded and a warm memory pool.
pub fn time_plan<T>(cx: &Context, plan: impl Fn(&Context) -> Result<T>) -> Result<(T, f64)> {
    let timed = || {
        let start = Instant::now();
        plan(cx).map(|made| (made, start.elapsed()))
    };
    let earlier = if cx.device().is_cuda() { 4 } else { 0 };
    let mut samples = (0..earlier).map(|_| Ok(timed()?.1)).collect::<Result<Vec<_>>>()?;
    let (made, last) = timed()?;
    samples.push(last);
    Ok((made, median_us(samples, 1)))
}

/// Bytes read and written each second by a copy that is too large for any cache.
pub fn copy_bandwidth(cx: &mut Context) -> Result<f64> {
    let device = cx.device();
    let bytes = if device.is_cuda() { 512 << 20 } else { 120 << 20 };
    let threads = device.threads().unwrap_or(1);
    let source = vec![1i64; bytes / 8 / threads.min(8)];
    let mut pairs = (0..threads)
        .map(|_| Ok((cx.upload(&source[..])?, cx.zeros(Dtype::I64, source.len())?)))
        .collect::<Result<Vec<_>>>()?;
    let timing = time(cx, |cx| match &mut pairs[..] {
        [(from, into)] => Ok(cx.copy(&*from, into)?),
        pairs => {
            use rayon::prelude::*;
            Ok(pairs.par_iter_mut().try_for_each(|(from, into)| Context::new(&device)?.copy(&*from, into))?)
        }
    })?;
    Ok((2 * threads * size_of_val(&source[..])) as f64 / (timing.time_us * 1e-6))
}

/// An output that shows what a call leaves unwritten. Bytes of ones are NaN in every floating-point type.
pub fn poison(cx: &Context, dtype: Dtype, len: usize) -> Result<Array> {
    let mut poison = cx.allocate(dtype, len)?;
    cx.each(len * dtype.parts(), |f, word| f.output(poison.view_mut()).store(word, -1))?;
    Ok(poison)
}
