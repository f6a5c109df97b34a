//! `spargo check`

use std::{
    io::{self, Write},
    time::Instant,
};

use anyhow::{Result, ensure};
use rayon::prelude::*;
use spargo::Device;

#[derive(clap::Args)]
pub struct Args {
    /// Run only the checks whose names contain one of these
    names: Vec<String>,
    /// Add the checks past 2³¹ entries, which need 22 GB on the CPU or 75 GB on a GPU
    #[arg(long)]
    large: bool,
}

pub fn run(args: &Args, device: &Device) -> Result<()> {
    let mut checks = spargo_check::checks(device, args.large);
    checks.retain(|check| args.names.is_empty() || args.names.iter().any(|name| check.name.contains(name)));
    ensure!(!checks.is_empty(), "no check on {device} has such a name");
    eprintln!("checking {device} ({})", device.description());
    // A closed pipe must not turn a failure into success, so what cannot be printed is dropped.
    let report = |line: String| drop(writeln!(io::stdout(), "{line}"));
    // Most of the time goes to compiling kernels, which threads can share.
    let failures = checks.par_iter().with_max_len(1).filter(|check| {
        let start = Instant::now();
        let result = (check.run)(device);
        report(match &result {
            Ok(()) => format!("ok      {} ({:.1?})", check.name, start.elapsed()),
            Err(error) => format!("FAILED  {}: {error:#}", check.name),
        });
        result.is_err()
    });
    let failed = failures.count();
    report(format!("{} passed, {failed} failed", checks.len() - failed));
    ensure!(failed == 0, "{failed} of the checks failed on {device}");
    Ok(())
}
