//! `spargo run`

use std::{
    env,
    ffi::{OsString, c_int},
    os::unix::{fs::symlink, process::ExitStatusExt},
    path::{Path, PathBuf},
    process::Command,
    sync::atomic::{AtomicI32, Ordering},
};

use anyhow::{Context as _, Result, ensure};

/// Each library as it is installed, and as Cargo names it.
const LIBRARIES: [[&str; 2]; 2] = [["libcusparse.so.12", "libcusparse.so"], ["librocsparse.so.1", "librocsparse.so"]];

#[derive(clap::Args)]
pub struct Args {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

/// The libraries of an installed prefix, or else those beside the program in a built tree.
fn libraries(folder: &Path) -> Result<Vec<PathBuf>> {
    let find = |[installed, built]: [&str; 2]| {
        [folder.join("../lib/spargo").join(installed), folder.join(built)].into_iter().find(|path| path.is_file())
    };
    let found: Vec<_> = LIBRARIES.into_iter().filter_map(find).collect();
    ensure!(
        !found.is_empty(),
        "Spargo's C libraries are not beside {}: `cargo build --release` makes them",
        folder.display()
    );
    Ok(found)
}

static CHILD: AtomicI32 = AtomicI32::new(0);

extern "C" fn forward(signal: c_int) {
    // SAFETY: `kill` may be called in a handler, and this one is set only once there is a child.
    unsafe { libc::kill(CHILD.load(Ordering::Relaxed), signal) };
}

/// Returns the command's exit status.
pub fn run(args: &Args) -> Result<u8> {
    let (program, scratch) = (env::current_exe()?, tempfile::tempdir()?);
    // The loader parts its list at spaces and colons, so a path that has one goes by a link.
    let mut preload = OsString::new();
    for library in libraries(program.parent().unwrap_or(&program))? {
        let (link, has_breaks) = (
            scratch.path().join(library.file_name().unwrap_or_default()),
            library.to_string_lossy().contains([' ', ':']),
        );
        if has_breaks {
            symlink(&library, &link)?;
        }
        preload.extend([if has_breaks { link } else { library }.into_os_string(), ":".into()]);
    }
    preload.extend(env::var_os("LD_PRELOAD"));

    let (mark, name) = (tempfile::NamedTempFile::new_in(&scratch)?, args.command[0].to_string_lossy());
    let mut command = Command::new(&args.command[0]);
    command.args(&args.command[1..]).env("LD_PRELOAD", preload).env("SPARGO_RUN_MARK", mark.path());
    let mut child = command.spawn().with_context(|| format!("cannot run `{name}`"))?;
    CHILD.store(child.id() as i32, Ordering::Relaxed);
    // SAFETY: the handler only sends a signal. A terminal sends its own to the child as well.
    unsafe {
        for signal in [libc::SIGTERM, libc::SIGHUP, libc::SIGUSR1, libc::SIGUSR2] {
            libc::signal(signal, forward as extern "C" fn(c_int) as libc::sighandler_t);
        }
        for signal in [libc::SIGINT, libc::SIGQUIT] {
            libc::signal(signal, libc::SIG_IGN);
        }
    }
    let status = child.wait()?;
    if mark.as_file().metadata()?.len() == 0 {
        eprintln!(
            "warning: Spargo served no call. `{name}` made none, or links its sparse library statically, or opens it by path."
        );
    }
    Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}
