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

/// Stores a word that another plane may be polling for, in device memory or in shared memory.
#[cube]
pub fn store_fresh<E: Scalar>(array: &mut [E], index: usize, word: E) {
    let ptx = Ptx::value();
    let bits = E::size_bits();
    if comptime![ptx == 1] {
        gpu_asm!("st.relaxed.gpu.b{bits} [{}], {};", mem_out(_) &mut array[index], in(_) word, options(explicit_mem));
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

/// If `live`, a word that another plane stores: `near[cell]` if `is_near`, and else `far[index]`. Otherwise `old`.
///
/// Only with PTX may it be polled.
#[cube]
pub fn poll_either<E: Scalar>(
    far: &[E],
    index: usize,
    near: &[E],
    cell: usize,
    is_near: bool,
    live: bool,
    old: E,
) -> E {
    let ptx = Ptx::value();
    let bits = E::size_bits();
    if comptime![ptx == 1] {
        let word: E;
        gpu_asm!(
            "{{ .reg .pred live, near; .reg .b64 address; .reg .b{bits} loaded; setp.ne.u32 live, {live}, 0; \
             setp.ne.u32 near, {is_near}, 0; selp.b64 address, {near}, {far}, near; mov.b{bits} loaded, {old}; \
             @live ld.relaxed.gpu.b{bits} loaded, [address]; mov.b{bits} {word}, loaded; }}",
            word = out(_) word, live = in(_) u32::cast_from(live), is_near = in(_) u32::cast_from(is_near),
            near = in(_) &near[cell], far = in(_) &far[index], old = in(_) value_of::<E>(old)
        );
        word
    } else {
        select(
            live,
            select(is_near, near[select(is_near, cell, 0usize)], load_if(far, index, 0usize, live, Reuse::Likely)),
            old,
        )
    }
}

/// Whether what is loaded will be needed again. What will not is kept from pushing `x` out of the cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reuse {
    Never,
    Likely,
}

/// Assembly gets the address of a mutable variable, unless something has read it.
#[cube]
fn value_of<E: CubePrimitive>(variable: E) -> E {
    select(UNIT_POS_X == 0, variable, variable)
}

fn ptx_type(lanes: usize, bits: usize) -> String {
    if lanes > 1 { format!(".v{lanes}.b{bits}") } else { format!(".b{bits}") }
}

/// Stores what this launch will not read, so that it does not push operands out of the cache.
#[cube]
pub fn store_once<E: CubePrimitive>(array: &mut [E], index: usize, element: E) {
    let ptx = Ptx::value();
    let streams = Streaming::value();
    let bits = E::Scalar::size_bits();
    let lanes = E::vector_size();
    if comptime![ptx == 1 && streams == 1 && bits > 8] {
        let shape = comptime![ptx_type(lanes, bits)];
        let copy = value_of::<E>(element);
        gpu_asm!("st.global.cs{shape} [{}], {};", mem_out(_) &mut array[index], in(_) copy, options(explicit_mem));
    } else {
        array[index] = element;
    }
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
        let shape = comptime![ptx_type(lanes, bits)];
        let zero = comptime![if lanes > 1 { format!("{{{}}}", vec!["0"; lanes].join(", ")) } else { "0".into() }];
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
