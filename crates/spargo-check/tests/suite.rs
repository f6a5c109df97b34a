//! The suite on every device of this machine. An absent device is reported as skipped.

use std::{env, process::ExitCode};

use libtest_mimic::{Arguments, Trial};
use spargo::{Device, Error};

fn trials(device: &Device) -> impl Iterator<Item = Trial> {
    spargo_check::checks(device, env::var_os("SPARGO_TEST_LARGE").is_some()).into_iter().map(|check| {
        let device = device.clone();
        Trial::test(format!("{device}::{}", check.name), move || {
            Ok((check.run)(&device).map_err(|error| format!("{error:#}"))?)
        })
    })
}

/// CI has the CPU and a software Vulkan driver, so there only a GPU of a vendor's route may be missing.
fn absent(error: Error) -> Trial {
    let name = match &error {
        Error::NoDevice { device, .. } => device.clone(),
        _ => "cpu".into(),
    };
    let is_required = name == "cpu" || name.starts_with("vulkan") && env::var_os("CI").is_some();
    if !is_required {
        eprintln!("skipped: {error}");
    }
    Trial::test(name, move || Err(error.into())).with_ignored_flag(!is_required)
}

fn main() -> ExitCode {
    let mut all = Vec::new();
    for device in Device::all() {
        match device {
            Ok(device) => {
                eprintln!("testing {device:?}");
                all.extend(trials(&device));
            }
            Err(error) => all.push(absent(error)),
        }
    }
    libtest_mimic::run(&Arguments::from_args(), all).exit_code()
}
