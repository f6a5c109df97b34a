//! The processor as a device: how many threads to use, and which instructions.

use std::{env, fmt, num::NonZero, thread};

use fearless_simd::Level;
use spargo_core::{Error, Result};

use crate::team::Team;

/// More threads than any machine has cores.
const MAX_THREADS: usize = 4096;

/// An instruction set that the kernels are compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isa {
    /// AVX-512, as on Ice Lake, Zen 4 and later.
    Avx512,
    /// AVX2 with FMA.
    Avx2,
    /// What every processor of the target has, such as SSE2 or NEON.
    Portable,
}

impl Isa {
    /// Every instruction set, best first.
    pub const ALL: [Self; 3] = [Self::Avx512, Self::Avx2, Self::Portable];

    fn level(self) -> Option<Level> {
        match self {
            Self::Portable => Some(Level::baseline()),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => Level::new().as_avx512().map(Level::Avx512),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => Level::new().as_avx2().map(Level::Avx2),
            #[cfg(not(target_arch = "x86_64"))]
            _ => None,
        }
    }

    /// Whether this processor has it.
    pub fn is_available(self) -> bool {
        self.level().is_some()
    }
}

impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Avx512 => "AVX-512",
            Self::Avx2 => "AVX2",
            Self::Portable => "portable SIMD",
        })
    }
}

/// Threads and an instruction set. The threads start at the first operation that is large enough to need them.
pub struct Cpu {
    isa: Isa,
    pub(crate) level: Level,
    pub(crate) team: Team,
}

impl Cpu {
    /// The default for `threads` is `SPARGO_NUM_THREADS` or else every core, and for `isa` the best that there is.
    pub fn new(threads: Option<usize>, isa: Option<Isa>) -> Result<Self> {
        let refuse = |count: &dyn fmt::Debug| {
            Error::Argument(format!("SPARGO_NUM_THREADS or the thread count is {count:?}, not 1 to {MAX_THREADS}"))
        };
        let threads = match (threads, env::var_os("SPARGO_NUM_THREADS").filter(|text| !text.is_empty())) {
            (Some(threads), _) => threads,
            (None, Some(text)) => text.to_string_lossy().trim().parse().map_err(|_| refuse(&text))?,
            (None, None) => thread::available_parallelism().map_or(1, NonZero::get),
        };
        if !(1..=MAX_THREADS).contains(&threads) {
            return Err(refuse(&threads));
        }
        let isa = isa.or_else(|| Isa::ALL.into_iter().find(|isa| isa.is_available())).unwrap_or(Isa::Portable);
        let absent = || Error::NoDevice { device: "cpu".into(), reason: format!("this processor has no {isa}") };
        Ok(Self { isa, level: isa.level().ok_or_else(absent)?, team: Team::new(threads) })
    }

    /// The most threads that one operation uses.
    pub fn threads(&self) -> usize {
        self.team.threads()
    }

    /// The instruction set in use.
    pub fn isa(&self) -> Isa {
        self.isa
    }
}
