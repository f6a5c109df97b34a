//! What happens around every call: the trace, the catching of panics, and the report of a failure.

use std::{
    cell::RefCell,
    env,
    ffi::{CString, c_char},
    fmt::Debug,
    fs::OpenOptions,
    io::{self, Write},
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Once,
};

use spargo::Dtype;
use tracing::level_filters::LevelFilter;

use crate::{Cause, Fault, Result};

thread_local!(static LAST_ERROR: RefCell<CString> = RefCell::default());

/// Why this thread's last failed call failed. The text lasts until the next one.
pub fn last_error() -> *const c_char {
    LAST_ERROR.try_with(|text| text.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Tells `spargo run` that a call was served.
pub(crate) fn mark_served() {
    static MARKED: Once = Once::new();
    MARKED.call_once(|| {
        // The file is gone if the process has outlived the command.
        let file = env::var_os("SPARGO_RUN_MARK").and_then(|path| OpenOptions::new().append(true).open(path).ok());
        file.map(|mut file| file.write(b"+"));
    });
}

fn start_log() {
    let level = env::var("SPARGO_LOG").ok().filter(|level| !level.is_empty()).and_then(|level| level.parse().ok());
    // Only a Rust program that links this crate can have a subscriber already, and that one then serves.
    tracing_subscriber::fmt()
        .with_max_level(level.unwrap_or(LevelFilter::WARN))
        .with_writer(io::stderr)
        .try_init()
        .ok();
}

/// One call from C, while its arguments are taken.
pub struct Call {
    name: &'static str,
    /// The type that the routine's letter names.
    pub(crate) dtype: Dtype,
    /// Whether some size so far was zero.
    pub(crate) is_empty: bool,
    /// Where the caller wants an object that describes a failure.
    pub(crate) report: Option<*mut *mut CString>,
}

impl Call {
    /// Runs `body`, and gives the cause of its failure. Nothing unwinds past it.
    pub fn run(name: &'static str, dtype: Dtype, body: &mut dyn FnMut(&mut Self) -> Result) -> Option<Cause> {
        static STARTED: Once = Once::new();
        let mut call = Self { name, dtype, is_empty: false, report: None };
        let mut attempt = || {
            STARTED.call_once(start_log);
            body(&mut call)
        };
        let Fault(cause, message) = match catch_unwind(AssertUnwindSafe(&mut attempt)) {
            Ok(result) => result.err()?,
            Err(_) => Fault(Cause::Internal, "Spargo panicked".into()),
        };
        catch_unwind(AssertUnwindSafe(|| call.explain(cause, &message))).ok();
        Some(cause)
    }

    fn explain(&self, cause: Cause, message: &str) {
        let text = format!("{}: {message}", self.name);
        if cause != Cause::ZeroPivot {
            tracing::warn!(target: "spargo", "{text}");
        }
        let text = CString::new(text).unwrap_or_default();
        if let Some(report) = self.report {
            // SAFETY: the caller gave this address for that purpose.
            unsafe { report.write(Box::into_raw(Box::new(text.clone()))) };
        }
        LAST_ERROR.try_with(|last| last.replace(text)).ok();
    }

    /// Whether calls are being traced.
    #[inline]
    pub fn is_traced(&self) -> bool {
        LevelFilter::current() >= LevelFilter::DEBUG
    }

    /// Writes the call to the trace.
    #[cold]
    pub fn trace(&self, arguments: &[(&str, &dyn Debug)]) {
        let arguments: Vec<_> = arguments.iter().map(|(name, value)| format!("{name}: {value:?}")).collect();
        tracing::debug!(target: "spargo", "{}({})", self.name, arguments.join(", "));
    }
}

impl Fault {
    /// The same fault, of the parameter `name`.
    #[cold]
    pub fn of(self, name: &str) -> Self {
        Self(self.0, format!("{name} {}", self.1).into())
    }
}
