//! The `spargo` command, which both its own program and the Python package run.

mod bench;
mod check;
mod convert;
mod info;
mod input;
mod mul;
#[cfg(target_os = "linux")]
mod preload;
mod solve;
mod spy;

use std::{
    env,
    ffi::OsString,
    io::{self, Write},
};

use anyhow::{Context as _, Result};
use clap::{Parser, Subcommand};
use spargo::Device;
use tracing::level_filters::LevelFilter;

/// A sparse BLAS for CPUs and GPUs.
#[derive(Parser)]
#[command(name = "spargo", version, after_help = input::help())]
struct Cli {
    /// auto, cpu, cuda[:N], hip[:N] or vulkan[:N] [default: SPARGO_DEVICE, or else auto]
    #[arg(long, global = true)]
    device: Option<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Multiply a sparse matrix by a vector, a dense matrix or another sparse one
    Mul(mul::Args),
    /// Solve a square system by an iterative method
    Solve(solve::Args),
    /// Describe a matrix, and the plan that Spargo chooses for it
    Info(info::Args),
    /// Write a matrix again: sorted, with its repeats added up and its symmetry filled in
    Convert(convert::Args),
    /// Draw where a matrix's entries lie, as a PNG picture
    Spy(spy::Args),
    /// List the devices, and say why any cannot be used
    Devices,
    /// Run every kernel on this device against the reference
    Check(check::Args),
    /// Time Spargo, beside cuSPARSE or MKL where they are found
    Bench(bench::Args),
    /// Run a program with Spargo in place of cuSPARSE and rocSPARSE
    #[cfg(target_os = "linux")]
    Run(preload::Args),
}

fn devices() -> Result<()> {
    let (mut out, auto) = (io::stdout().lock(), Device::open("auto")?.to_string());
    for device in Device::all() {
        match device {
            Ok(device) => writeln!(
                out,
                "{device:<10}{}{}",
                device.description(),
                if device.to_string() == auto { "  (auto)" } else { "" }
            )?,
            Err(spargo::Error::NoDevice { device, reason }) => writeln!(out, "{device:<10}not available: {reason}")?,
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

/// Returns the exit status.
fn run(cli: Cli) -> Result<u8> {
    if let Some(level) = env::var("SPARGO_LOG").ok().filter(|level| !level.is_empty()) {
        let level: LevelFilter = level.parse().with_context(|| format!("SPARGO_LOG is `{level}`"))?;
        tracing_subscriber::fmt().with_max_level(level).with_writer(io::stderr).init();
    }
    // Reading and writing files use as many threads as products do.
    rayon::ThreadPoolBuilder::new().num_threads(Device::cpu()?.threads().unwrap_or(1)).build_global()?;
    let device = || cli.device.as_deref().map_or_else(Device::from_env, Device::open);
    match cli.command {
        Command::Mul(args) => mul::run(&args, &device()?),
        Command::Solve(args) => solve::run(&args, &device()?),
        Command::Info(args) => info::run(&args, &device()?),
        Command::Convert(args) => convert::run(&args, &device()?),
        Command::Spy(args) => spy::run(&args),
        Command::Devices => devices(),
        Command::Check(args) => check::run(&args, &device()?),
        Command::Bench(args) => bench::run(&args, &device()?),
        #[cfg(target_os = "linux")]
        Command::Run(args) => return preload::run(&args),
    }
    .map(|()| 0)
}

/// Whether the reader of the output, such as `head`, has all that it wants.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let io = match error.downcast_ref() {
        Some(spargo_io::Error::Io(error)) => Some(error),
        _ => error.downcast_ref::<io::Error>(),
    };
    io.is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Runs the command line, which starts with the program's name, and returns the exit status. Call it once in a process.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    match run(Cli::parse_from(arguments)) {
        Err(error) if !is_closed_pipe(&error) => {
            eprintln!("error: {error:#}");
            1
        }
        result => result.unwrap_or(0),
    }
}
