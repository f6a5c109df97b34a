//! One variant of a kernel: its identity, and its translation into CubeCL's intermediate form.

use std::hash::{Hash, Hasher};

use arrayvec::ArrayVec;
use cubecl::prelude::*;

use super::{Declarer, Param, device::Hardware};

/// Positions below this use 32-bit addresses. It leaves room for the sum of a few of them.
pub(super) const NARROW_LIMIT: usize = 1 << 30;

// Facts that kernels read at compile time, with `value()`: the lanes in a plane, the units in a cube, whether (1) or
// not (0) PTX is allowed and planes are in lockstep, and the launch's `Tuning` as far as the route follows it.
define_size!(pub(crate) Plane);
define_size!(pub(crate) Units);
define_size!(pub(crate) Ptx);
define_size!(pub(crate) Lockstep);
define_size!(pub(crate) Overlapping);
define_size!(pub(crate) Streaming);

/// Whether a kernel may start before the one ahead of it ends. If so, it calls `await_inputs` itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Overlap {
    #[default]
    Never,
    /// The next kernel is placed on the device once this one has its inputs.
    Late,
    /// The next kernel is placed at `admit_next`, so that it can load its own plan meanwhile.
    Early,
}

/// Choices that change a kernel's speed but not its result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Tuning {
    pub overlap: Overlap,
    /// What is read once is too large to stay in the cache, so it should be the first to leave.
    pub streams: bool,
    /// The units that a multiprocessor should hold at once, which limits the registers of each. Zero sets no limit.
    pub resident: usize,
}

/// The size of a launch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grid {
    pub cubes: usize,
    pub units: usize,
    /// The largest number that the kernel forms, where its arguments do not show it.
    pub reach: usize,
    pub tuning: Tuning,
}

impl Grid {
    /// `cubes` cubes of the usual size: eight planes.
    pub fn cubes(hardware: &Hardware, cubes: usize) -> Self {
        Self { cubes, units: 8 * hardware.plane, reach: 0, tuning: Tuning::default() }
    }

    /// Cubes of the usual size for `len` items, and how many each unit takes: several, once that still fills the device.
    pub fn deep(hardware: &Hardware, len: usize) -> (Self, usize) {
        let depth = if len > 2 * hardware.units { 4 } else { 1 };
        (Self::covering(hardware, len.div_ceil(depth)).overlapping(), depth)
    }

    /// The same launch, for a kernel that starts with `await_inputs`.
    pub fn overlapping(self) -> Self {
        Self { tuning: Tuning { overlap: Overlap::Late, ..self.tuning }, ..self }
    }

    /// As many cubes, of the largest size.
    pub fn largest(self, hardware: &Hardware) -> Self {
        Self { units: 32 * hardware.plane, ..self }
    }

    /// Enough cubes of the usual size for `units` units.
    pub fn covering(hardware: &Hardware, units: usize) -> Self {
        Self::cubes(hardware, units.div_ceil(8 * hardware.plane))
    }
}

/// What a route tells the kernels that are compiled for it.
pub(super) struct Target<'a> {
    pub properties: &'a DeviceProperties,
    pub plane: usize,
    pub ptx: bool,
    /// A plane is one SIMD register of a CPU, so its lanes cannot part.
    pub lockstep: bool,
    pub overlap: bool,
    /// Where the route binds only whole buffers and limits the grid's width: the number of buffers. The words then
    /// start with the number of cubes and each buffer's first element.
    pub whole_buffers: Option<usize>,
}

type Key = ArrayVec<u8, 1536>;
type Body = dyn Fn(&mut Declarer, Option<NativeExpand<u32>>) + Send + Sync;

pub(super) struct Kernel {
    path: &'static str,
    /// Equal for two variants exactly if they compile to the same code.
    pub key: Key,
    pub units: usize,
    pub tuning: Tuning,
    pub wide: bool,
    body: Box<Body>,
}

impl Kernel {
    pub fn new<P: Param>(
        path: &'static str,
        expand: impl Fn(&Scope, &mut P::Expanded, NativeExpand<usize>) + Send + Sync + 'static,
        shape: P::Shape,
        Grid { units, tuning, .. }: Grid,
        wide: bool,
    ) -> Self {
        let mut key = Transcript(Key::new());
        (path, &shape, units, tuning, wide).hash(&mut key);
        let body = move |declarer: &mut Declarer, cubes: Option<NativeExpand<u32>>| {
            let mut params = P::declare(&shape, declarer);
            let scope = declarer.scope();
            let cube = cube_number::expand(scope, cubes.is_some());
            match cubes {
                Some(cubes) => {
                    if_expand(scope, is_below::expand(scope, cube, cubes), |scope| expand(scope, &mut params, cube))
                }
                None => expand(scope, &mut params, cube),
            }
        };
        Self { path, key: key.0, units, tuning, wide, body: Box::new(body) }
    }

    /// The function's name, which profilers show.
    pub fn name(&self) -> &'static str {
        self.path.rsplit("::").nth(1).unwrap_or(self.path)
    }

    pub fn overlaps(&self) -> bool {
        self.tuning.overlap != Overlap::Never
    }

    pub fn address_type(&self) -> AddressType {
        if self.wide { AddressType::U64 } else { AddressType::U32 }
    }

    pub fn define(&self, target: &Target<'_>) -> KernelDefinition {
        let units = CubeDim::new_1d(self.units as u32).into();
        let settings = KernelSettings::new(units, ExecutionMode::Unchecked, self.address_type());
        let mut builder = KernelBuilder::new(settings.kernel_name(self.name()));
        builder.device_properties(target.properties);
        builder.register_size::<Plane>(target.plane);
        builder.register_size::<Units>(self.units);
        builder.register_size::<Streaming>(self.tuning.streams.into());
        builder.register_size::<Ptx>(target.ptx.into());
        builder.register_size::<Lockstep>(target.lockstep.into());
        builder
            .register_size::<Overlapping>(if target.overlap { self.tuning.overlap } else { Overlap::Never } as usize);

        let mut declarer = Declarer { builder, starts: None, wide: self.wide };
        let cubes = target.whole_buffers.map(|buffers| {
            let cubes = declarer.word();
            declarer.starts = Some((0..buffers).map(|_| declarer.word()).collect::<Vec<_>>().into_iter());
            cubes
        });
        (self.body)(&mut declarer, cubes);
        declarer.builder.build()
    }
}

#[cube]
fn cube_number(#[comptime] folded: bool) -> usize {
    if folded { (CUBE_POS_Y * CUBE_COUNT_X + CUBE_POS_X) as usize } else { CUBE_POS_X as usize }
}

#[cube]
fn is_below(cube: usize, cubes: u32) -> bool {
    cube < cubes as usize
}

/// Keeps all that is hashed, so that two keys cannot collide.
struct Transcript(Key);

impl Hasher for Transcript {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0.try_extend_from_slice(bytes).expect("a variant has a short key");
    }

    fn finish(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(&self.0)
    }
}
