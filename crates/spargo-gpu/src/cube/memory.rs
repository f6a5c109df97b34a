//! Hints and ordering for device memory, where the route has them.

use cubecl::prelude::*;

use crate::runtime::{Overlap, Overlapping, Ptx, Streaming};

/// Waits for the kernel ahead on the stream.
///
/// An overlapping launch calls this before it touches anything that earlier work might still use.
#[cube]
pub fn await_inputs() {
    let overlap = Overlapping::value();
    if comptime![overlap != Overlap::Never as usize] {
        gpu_asm!("griddepcontrol.wait;");
    }
    if comptime![overlap == Overlap::Late as usize] {
        gpu_asm!("griddepcontrol.launch_dependents;");
    }
}

/// Lets the next kernel be placed on the device, if the launch overlaps early.
#[cube]
pub fn admit_next() {
    let overlap = Overlapping::value();
    if comptime![overlap == Overlap::Early as usize] {
        gpu_asm!("griddepcontrol.launch_dependents;");
    }
}

/// Comes between a unit's writes and its [`arrive`]. Every unit must call it.
#[cube]
pub fn publish() {
    let ptx = Ptx::value();
    if comptime![ptx == 0] {
        sync_storage();
    }
}

/// Counts this unit in `tally`, and returns how many came before. The last of `expected` leaves the tally at zero.
///
/// If `ordered`, the last sees what the others wrote before. PTX does that for one unit, far sooner than for a cube.
#[cube]
pub fn arrive(tally: &Atomic<u32>, expected: u32, #[comptime] ordered: bool) -> u32 {
    let ptx = Ptx::value();
    if comptime![ptx == 1] {
        let earlier: u32;
        let order = comptime![if ordered { "acq_rel" } else { "relaxed" }];
        gpu_asm!("atom.{order}.gpu.global.inc.u32 {}, [{}], {};", out(_) earlier, in(_) tally, in(_) expected - 1);
        earlier
    } else {
        let earlier = tally.fetch_add(1u32);
        if earlier == expected - 1 {
            tally.store(0u32);
        }
        earlier
    }
}

/// Lets the plane of the last unit to [`arrive`] read what the others wrote. Every unit must call it.
#[cube]
pub fn acquire() {
    let ptx = Ptx::value();
    if comptime![ptx == 0] { sync_storage() } else { sync_plane() }
}

/// Asks for `array[index]` ahead of its use, if `live`.
#[cube]
pub fn prefetch<E: CubePrimitive>(array: &[E], index: usize, live: bool) {
    let ptx = Ptx::value();
    if comptime![ptx == 1].runtime() && live {
        gpu_asm!("prefetch.global.L1 [{}];", mem_in(_) & array[index], options(explicit_mem));
    }
}

/// Stores a word that another cube may be polling for.
#[cube]
pub fn store_fresh<E: Scalar>(array: &mut [E], index: usize, word: E) {
    let ptx = Ptx::value();
    let bits = E::size_bits();
    if comptime![ptx == 1] {
        gpu_asm!("st.relaxed.gpu.global.b{bits} [{}], {};", mem_out(_) &mut array[index], in(_) word, options(explicit_mem));
    } else {
        array[index] = word;
    }
}

/// Loads a word that another cube stores. Only with PTX may it be polled.
#[cube]
pub fn load_fresh<E: Scalar>(array: &[E], index: usize) -> E {
    let ptx = Ptx::value();
    let bits = E::size_bits();
    if comptime![ptx == 1] {
        let word: E;
        gpu_asm!("ld.relaxed.gpu.global.b{bits} {}, [{}];", out(_) word, in(_) &array[index]);
        word
    } else {
        array[index]
    }
}

/// Whether what is loaded will be needed again. What will not is kept from pushing `x` out of the cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reuse {
    Never,
    Likely,
}

/// `array[index + ahead]` if `live`, and otherwise zero, without touching memory.
///
/// PTX takes `ahead` in the instruction, where the compiler would form a new address for each load of a run.
#[cube]
pub fn load_if<E: CubePrimitive>(
    array: &[E],
    index: usize,
    #[comptime] ahead: usize,
    live: bool,
    #[comptime] reuse: Reuse,
) -> E {
    let ptx = Ptx::value();
    let streams = Streaming::value();
    let bits = E::Scalar::size_bits();
    let lanes = E::vector_size();
    if comptime![ptx == 1 && bits > 8] {
        let cache = comptime![if reuse == Reuse::Never && streams == 1 { ".cs" } else { "" }];
        let shape = comptime![format!("{}.b{bits}", if lanes == 2 { ".v2" } else { "" })];
        let zero = comptime![if lanes == 2 { "{0, 0}" } else { "0" }];
        let offset = comptime![ahead * lanes * bits / 8];
        let element: E;
        gpu_asm!(
            "{{ .reg .pred live; .reg {shape} loaded; setp.ne.u32 live, {live}, 0; mov{shape} loaded, {zero}; \
             @live ld.global{cache}{shape} loaded, [{address} + {offset}]; mov{shape} {element}, loaded; }}",
            element = out(_) element, address = mem_in(_) &array[index], live = in(_) u32::cast_from(live),
            options(explicit_mem)
        );
        element
    } else {
        // Lavapipe loads from an address that all lanes share even where no lane takes the branch. It would
        // undo a `select` here.
        let position = min(index + ahead, 0usize - usize::cast_from(live));
        let mut element = E::cast_from(0u32);
        if live {
            element = array[position];
        }
        element
    }
}
