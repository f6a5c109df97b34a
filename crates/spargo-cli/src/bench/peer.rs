//! The vendor's library that Spargo is timed beside.

use anyhow::{Result, bail, ensure};
use spargo::{Context, View};

use super::{
    case::Case, clock::Timing, conversion::Job, cusparse::Cusparse, mkl::Mkl, pair::Pair, solver::Problem, wide::Wide,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Vendor {
    Cusparse,
    Rocsparse,
    Mkl,
}

impl Vendor {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cusparse => "cusparse",
            Self::Rocsparse => "rocsparse",
            Self::Mkl => "mkl",
        }
    }
}

/// One of a peer's ways to multiply, timed.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub algorithm: String,
    /// The first of one-shot, analysed and packed whose freedom it needs, as an index.
    pub mode: usize,
    pub timing: Result<Timing, String>,
}

impl Attempt {
    pub fn new(algorithm: impl Into<String>, mode: usize, timing: Result<Timing>) -> Self {
        let attempt = Self { algorithm: algorithm.into(), mode, timing: timing.map_err(|error| format!("{error:#}")) };
        tracing::info!("the peer: {attempt:?}");
        attempt
    }
}

pub trait Peer {
    fn vendor(&self) -> Vendor;

    fn version(&self) -> String;

    /// Times each of its algorithms on `case`, starting with the default one.
    fn attempts(&self, cx: &mut Context, case: &mut Case<'_>) -> Vec<Attempt>;

    /// The same for SpMM or SDDMM.
    fn wide_attempts(&self, cx: &mut Context, case: &mut Wide<'_>) -> Vec<Attempt>;

    /// The same for the product or the sum of two sparse matrices.
    fn pair_attempts(&self, cx: &mut Context, pair: &Pair<'_>) -> Vec<Attempt>;

    /// The same for a solve or a factorisation. It may have none.
    fn solver_attempts(&self, cx: &mut Context, problem: &mut Problem) -> Vec<Attempt>;

    /// Times each of its ways to do `job`. It may have none.
    fn conversions(&self, _cx: &mut Context, _job: &mut Job<'_>) -> Vec<Attempt> {
        Vec::new()
    }
}

/// The best of the attempts that `mode` allows, or a failure where none succeeded.
pub fn best(attempts: &[Attempt], mode: usize) -> Option<Attempt> {
    let time = |attempt: &&Attempt| attempt.timing.as_ref().map_or(f64::INFINITY, |timing| timing.time_us);
    attempts.iter().filter(|attempt| attempt.mode <= mode).min_by(|a, b| time(a).total_cmp(&time(b))).cloned()
}

/// The peer that was asked for, or else this device's own if it is installed.
pub fn open(asked: Option<Vendor>, cx: &Context) -> Result<Option<Box<dyn Peer>>> {
    let device = cx.device();
    let natural = if device.is_cuda() { Some(Vendor::Cusparse) } else { device.threads().map(|_| Vendor::Mkl) };
    let Some(vendor) = asked.or(natural) else { return Ok(None) };
    ensure!(Some(vendor) == natural, "{} does not run on {device}", vendor.name());
    let peer = match vendor {
        Vendor::Cusparse => Cusparse::open(cx).map(|peer| Box::new(peer) as Box<dyn Peer>),
        Vendor::Mkl => Mkl::open(device.threads().unwrap_or(1)).map(|peer| Box::new(peer) as _),
        Vendor::Rocsparse => bail!("rocsparse needs a HIP device"),
    };
    match peer {
        Err(error) if asked.is_none() => {
            eprintln!("timing Spargo alone: {error:#}");
            Ok(None)
        }
        peer => peer.map(Some),
    }
}

/// Where an array's elements start, for a C library.
pub fn pointer<'a>(array: impl Into<View<'a>>) -> spargo::Result<*mut std::ffi::c_void> {
    let address =
        array.into().address().ok_or_else(|| spargo::Error::Unsupported("the array has no address".into()))?;
    Ok(std::ptr::with_exposed_provenance_mut(address as usize))
}

/// Calls a function that returns a status, by name and with each argument's C type.
macro_rules! call {
    ($library:expr, $name:expr, $($argument:expr => $ty:ty),*) => {{
        let name: &str = $name;
        let status = $library.get::<unsafe extern "C" fn($($ty),*) -> std::ffi::c_int>(name)?($($argument),*);
        $crate::bench::peer::check(name, status)
    }};
    // For arguments that have their C types already.
    ($library:expr, $name:expr, $($argument:expr),*) => {
        call!($library, $name, $($argument => _),*)
    };
}
pub(super) use call;

pub fn check(name: &str, status: std::ffi::c_int) -> Result<()> {
    ensure!(status == 0, "{name} returned status {status}");
    Ok(())
}

/// Runs a function when dropped, to destroy a C library's handle on every path.
pub struct Cleanup<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for Cleanup<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}
