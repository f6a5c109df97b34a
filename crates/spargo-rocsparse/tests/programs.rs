//! C programs, built against the two headers and run under AddressSanitizer.

#![cfg(target_os = "linux")]

use std::{env, fs, os::unix::fs::symlink, path::Path, process::Command};

fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
}

fn build_and_run(name: &str) {
    let (folder, source) = (tempfile::tempdir().unwrap(), Path::new(env!("CARGO_MANIFEST_DIR")));
    let (folder, library) = (folder.path(), env::current_exe().unwrap().with_file_name("librocsparse.so"));
    fs::create_dir(folder.join("rocsparse")).unwrap();
    fs::write(folder.join("rocsparse/rocsparse.h"), rocsparse::header()).unwrap();
    symlink(library, folder.join("librocsparse.so.1")).unwrap();
    succeed(
        Command::new("cc")
            .current_dir(folder)
            .args(["-std=c11", "-Wall", "-Werror", "-g", "-fsanitize=address", "-pthread", "-I.", "-I"])
            .args([source.join("include"), source.join(format!("tests/c/{name}.c"))])
            .args(["librocsparse.so.1", "-lm", "-Wl,-rpath,$ORIGIN", "-o", name]),
    );
    succeed(Command::new(folder.join(name)).env("SPARGO_DEVICE", "cpu"));
    for device in ["cuda", "vulkan"] {
        match spargo::Device::open(device) {
            // Drivers keep memory until the process ends, and CUDA maps what the sanitizer would guard.
            Ok(_) => succeed(
                Command::new(folder.join(name))
                    .env("SPARGO_DEVICE", device)
                    .env("ASAN_OPTIONS", "detect_leaks=0:protect_shadow_gap=0"),
            ),
            Err(error) if device == "vulkan" && cfg!(feature = "vulkan") && env::var_os("CI").is_some() => {
                panic!("{error}")
            }
            Err(error) => eprintln!("skipping {name} on {device}: {error}"),
        }
    }
}

#[test]
fn generic_routines() {
    build_and_run("generic");
}

#[test]
fn typed_routines() {
    build_and_run("typed");
}

#[test]
fn threads_share_a_matrix() {
    build_and_run("threads");
}
