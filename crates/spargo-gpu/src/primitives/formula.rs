//! Compiles a formula into one kernel, by expanding a small kernel function for each of its steps.

use cubecl::prelude::*;
use spargo_core::{
    Result, Storage,
    formula::{Binary, Effect, Expr, Formula, Program, Step},
};

use super::search::{Bracket, bracket, lower_bound};
use crate::{
    cube::{
        memory::{Reuse, await_inputs, load_if},
        plane,
    },
    runtime::{Binder, Declarer, Grid, Param, Plane, Span, Stream},
};

/// Units past the end repeat the last index, which keeps the keys of a search in order.
#[cube]
fn clamped(index: usize, len: usize) -> i64 {
    min(index, len - 1) as i64
}

/// In planes of 16, Mesa overruns its stack on a 64-bit mask that it can see. So there the number hides behind a `len`
/// that is never zero.
#[cube]
fn literal(len: usize, #[comptime] number: i64) -> i64 {
    let width = Plane::value();
    if comptime![width == 16] { number.runtime() + i64::cast_from(len == 0) } else { number.runtime() }
}

#[cube]
fn from_halves(low: u32, high: u32) -> i64 {
    i64::cast_from((u64::cast_from(high) << 32) + u64::cast_from(low))
}

#[cube]
fn apply(a: i64, b: i64, #[comptime] operation: Binary) -> i64 {
    // Unsigned arithmetic wraps on every route.
    let (left, right) = (u64::cast_from(a), u64::cast_from(b));
    match operation {
        Binary::Add => i64::cast_from(left + right),
        Binary::Sub => i64::cast_from(left - right),
        Binary::Mul => i64::cast_from(left * right),
        Binary::Div => i64::cast_from(left / max(right, 1u64)),
        Binary::Min => min(a, b),
        Binary::Max => max(a, b),
        Binary::Less => i64::cast_from(a < b),
        Binary::Equal => i64::cast_from(a == b),
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
    }
}

#[cube]
fn choose(condition: i64, on: i64, off: i64) -> i64 {
    select(condition != 0, on, off)
}

#[cube]
fn is_inside(position: i64, len: usize) -> bool {
    u64::cast_from(position) < len as u64
}

#[cube]
fn load<E: Int>(words: &[E], len: usize, position: i64) -> i64 {
    i64::cast_from(load_if(words, position as usize, 0usize, is_inside(position, len), Reuse::Likely))
}

#[cube]
fn search_between<E: Int>(words: &[E], len: usize, from: i64, to: i64, key: i64) -> i64 {
    let limit = len as u64;
    lower_bound::<E>(words, min(u64::cast_from(from), limit) as usize, min(u64::cast_from(to), limit) as usize, key)
        as i64
}

#[cube]
fn search_bracket<E: Int>(words: &[E], bracket: &Bracket, key: i64) -> i64 {
    lower_bound::<E>(words, bracket.from, bracket.to, key) as i64
}

#[cube]
fn is_live(index: usize, len: usize) -> bool {
    index < len
}

#[cube]
fn store<E: Int>(words: &mut [E], len: usize, live: bool, position: i64, number: i64) {
    if live && is_inside(position, len) {
        words[position as usize] = E::cast_from(number);
    }
}

#[cube]
fn update<E: Int>(words: &[Atomic<E>], len: usize, live: bool, position: i64, number: i64, #[comptime] adds: bool) {
    if live && is_inside(position, len) {
        let word = &words[position as usize];
        if adds {
            word.fetch_add(E::cast_from(number));
        } else if word.load() < E::cast_from(number) {
            word.fetch_max(E::cast_from(number));
        }
    }
}

/// Each eight lanes write one byte, with a bit for each index that is kept.
#[cube]
fn mark(bytes: &mut [i8], len: usize, live: bool, index: usize, flag: i64) {
    let votes = plane::votes(live && flag != 0);
    if index % 8 == 0 && index / 8 < len {
        bytes[index / 8] = i8::cast_from(votes >> plane::lane() as u32);
    }
}

type Words<E> = NativeExpand<Box<[E]>>;

/// An array of a kernel, as words of its size.
enum Buffer {
    I8(Words<i8>),
    U16(Words<u16>),
    I32(Words<i32>),
    I64(Words<i64>),
    Atomic32(Words<Atomic<i32>>),
    Atomic64(Words<Atomic<i64>>),
}

/// Evaluates `$body` with `$words` as the words of a buffer that is not atomic.
macro_rules! with_words {
    ($buffer:expr, $words:ident => $body:expr) => {
        match $buffer {
            Buffer::I8($words) => $body,
            Buffer::U16($words) => $body,
            Buffer::I32($words) => $body,
            Buffer::I64($words) => $body,
            _ => unreachable!("an output takes one kind of effect"),
        }
    };
}

/// What is compiled in.
#[derive(Clone, Hash)]
struct Shape {
    steps: Vec<Step>,
    /// The bytes in a word of each input, and then of each output.
    sizes: Vec<u8>,
    inputs: usize,
    arguments: usize,
    depth: usize,
}

struct Kernel;

struct KernelExpand {
    shape: Shape,
    len: NativeExpand<usize>,
    arguments: Vec<NativeExpand<i64>>,
    /// Each with its length in words.
    buffers: Vec<(Buffer, NativeExpand<usize>)>,
}

impl Param for Kernel {
    type Arg<'a> = (Program<Span<'a>, Span<'a>>, usize);
    type Shape = Shape;
    type Expanded = KernelExpand;

    fn bind<'a>((program, depth): &Self::Arg<'a>, binder: &mut Binder<'a>) -> Shape {
        let Program { len, code, inputs, outputs } = program;
        usize::bind(len, binder);
        code.arguments
            .iter()
            .flat_map(|&number| [number as u32, (number >> 32) as u32])
            .for_each(|half| binder.word(half));
        let bind = |array: &Span<'a>| {
            let words = array.bits();
            usize::bind(&words.len(), binder);
            binder.buffer(words, words.dtype().size());
            words.dtype().size() as u8
        };
        let sizes = inputs.iter().chain(outputs).map(bind).collect();
        Shape { steps: code.steps.clone(), sizes, inputs: inputs.len(), arguments: code.arguments.len(), depth: *depth }
    }

    fn declare(shape: &Shape, declarer: &mut Declarer) -> KernelExpand {
        let len = usize::declare(&(), declarer);
        let argument = |_| {
            let (low, high) = (declarer.word(), declarer.word());
            from_halves::expand(declarer.scope(), low, high)
        };
        let arguments = (0..shape.arguments).map(argument).collect();
        let buffer = |(number, size): (usize, &u8)| {
            let updates = |step: &Step| matches!(*step, Step::Write(Effect::Add | Effect::Raise, output, _) if shape.inputs + usize::from(output) == number);
            let len = usize::declare(&(), declarer);
            let buffer = match (size, shape.steps.iter().any(updates)) {
                (1, _) => Buffer::I8(declarer.buffer()),
                (2, _) => Buffer::U16(declarer.buffer()),
                (4, false) => Buffer::I32(declarer.buffer()),
                (4, true) => Buffer::Atomic32(declarer.buffer()),
                (_, false) => Buffer::I64(declarer.buffer()),
                (_, true) => Buffer::Atomic64(declarer.buffer()),
            };
            (buffer, len)
        };
        KernelExpand {
            shape: shape.clone(),
            len,
            arguments,
            buffers: shape.sizes.iter().enumerate().map(buffer).collect(),
        }
    }
}

mod run_formula {
    use super::*;

    pub(super) fn expand(scope: &Scope, kernel: &mut KernelExpand, cube: NativeExpand<usize>) {
        let KernelExpand { shape: Shape { steps, inputs, depth, .. }, len, arguments, buffers } = kernel;
        let (inputs, outputs) = buffers.split_at_mut(*inputs);
        await_inputs::expand(scope);
        let indices: Vec<_> = (0..*depth).map(|turn| plane::item::expand(scope, cube, turn, *depth)).collect();
        // For each step, its result at each of this unit's indices.
        let mut results: Vec<Vec<NativeExpand<i64>>> = Vec::new();
        for &step in steps.iter() {
            let bounds = if let Step::Rank(array, [key]) = step {
                let ((buffer, len), keys) = (&inputs[usize::from(array)], &results[usize::from(key)]);
                Some(with_words!(buffer, words => bracket::expand(scope, words, *len, keys[0], keys[*depth - 1])))
            } else {
                None
            };
            let result = |(turn, &index): (usize, &NativeExpand<usize>)| {
                let of = |step: u8| results[usize::from(step)][turn];
                Some(match step {
                    Step::Index => clamped::expand(scope, index, *len),
                    Step::Literal(number) => literal::expand(scope, *len, number.into()),
                    Step::Argument(number) => arguments[usize::from(number)],
                    Step::Binary(operation, [a, b]) => apply::expand(scope, of(a), of(b), operation),
                    Step::Choose([condition, on, off]) => choose::expand(scope, of(condition), of(on), of(off)),
                    Step::Load(array, [at]) => {
                        let (buffer, len) = &inputs[usize::from(array)];
                        with_words!(buffer, words => load::expand(scope, words, *len, of(at)))
                    }
                    Step::Search(array, [from, to, key]) => {
                        let (buffer, len) = &inputs[usize::from(array)];
                        with_words!(buffer, words => search_between::expand(scope, words, *len, of(from), of(to), of(key)))
                    }
                    Step::Rank(array, [key]) => {
                        with_words!(&inputs[usize::from(array)].0, words => search_bracket::expand(scope, words, bounds.as_ref()?, of(key)))
                    }
                    Step::Write(effect, array, [at, number]) => {
                        let ((buffer, room), live, adds) = (
                            &mut outputs[usize::from(array)],
                            is_live::expand(scope, index, *len),
                            effect == Effect::Add,
                        );
                        match buffer {
                            Buffer::Atomic32(words) => {
                                update::expand(scope, words, *room, live, of(at), of(number), adds)
                            }
                            Buffer::Atomic64(words) => {
                                update::expand(scope, words, *room, live, of(at), of(number), adds)
                            }
                            plain => {
                                with_words!(plain, words => store::expand(scope, words, *room, live, of(at), of(number)))
                            }
                        }
                        return None;
                    }
                    Step::Keep([flag]) => {
                        if let Some((Buffer::I8(bytes), room)) = outputs.last_mut() {
                            mark::expand(scope, bytes, *room, is_live::expand(scope, index, *len), index, of(flag));
                        }
                        return None;
                    }
                })
            };
            let own = indices.iter().enumerate().filter_map(result).collect();
            results.push(own);
        }
    }
}

/// Queues `program`. The indices that it keeps become the bits of its last output, which must be of bytes.
///
/// # Safety
/// Nothing else may use the outputs.
pub unsafe fn evaluate(stream: &Stream, program: Program<Span<'_>, Span<'_>>) -> Result<()> {
    let (grid, depth) = Grid::deep(stream.hardware(), program.len);
    // SAFETY: as the caller promises; the kernel checks every position.
    unsafe { stream.launch::<Kernel>(run_formula::expand, grid, &(program, depth)) }
}

/// Queues the formula that `write` records.
///
/// # Safety
/// As for [`evaluate`].
pub(crate) unsafe fn each<'a>(
    stream: &Stream,
    len: usize,
    write: impl for<'f> FnOnce(&'f Formula<Span<'a>, Span<'a>>, Expr<'f>),
) -> Result<()> {
    // SAFETY: as the caller promises.
    unsafe { evaluate(stream, Formula::record(len, write)) }
}
