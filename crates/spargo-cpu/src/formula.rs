//! Interprets a formula. Each step runs over a block of indices at once, which spreads the cost of interpreting it.

use std::{
    slice,
    sync::atomic::{AtomicI8, AtomicI32, AtomicI64, AtomicU16, Ordering::Relaxed},
};

use fearless_simd::dispatch;
use spargo_core::{
    Dtype, HostSlice, HostSliceMut, HostVec, Index, Result, Storage,
    formula::{Binary, Code, Effect, Program, Step},
    with_type,
};

use crate::Cpu;

/// The indices that one step takes at a time.
const BLOCK: usize = 256;
/// The indices that one thread takes at a time.
const TASK: usize = 64 * BLOCK;

/// An output's words. Threads may write the same one, so they are atomic.
enum Words<'a> {
    I8(&'a [AtomicI8]),
    U16(&'a [AtomicU16]),
    I32(&'a [AtomicI32]),
    I64(&'a [AtomicI64]),
}

impl<'a> Words<'a> {
    fn new(array: HostSliceMut<'a>) -> Self {
        fn cast<A>(bytes: &mut [u8]) -> &[A] {
            let start = bytes.as_mut_ptr().cast::<A>();
            assert!(start.is_aligned());
            // SAFETY: `A` is an atomic integer, for which any bits are valid, and the bytes are borrowed mutably.
            unsafe { slice::from_raw_parts(start, bytes.len() / size_of::<A>()) }
        }
        match array.dtype().real().size() {
            1 => Self::I8(cast(array.into_bytes())),
            2 => Self::U16(cast(array.into_bytes())),
            4 => Self::I32(cast(array.into_bytes())),
            _ => Self::I64(cast(array.into_bytes())),
        }
    }

    #[inline(always)]
    fn write(&self, effect: Effect, positions: &[i64], numbers: &[i64]) {
        macro_rules! write {
            ($($kind:ident),*) => {
                match self {
                    $(Self::$kind(words) => for (&position, &number) in positions.iter().zip(numbers) {
                        match (words.get(position as usize), effect) {
                            (Some(word), Effect::Store) => word.store(number as _, Relaxed),
                            (Some(word), Effect::Add) => drop(word.fetch_add(number as _, Relaxed)),
                            (Some(word), Effect::Raise) if i64::from(word.load(Relaxed)) < number => drop(word.fetch_max(number as _, Relaxed)),
                            _ => {}
                        }
                    })*
                }
            };
        }
        write!(I8, U16, I32, I64);
    }

    /// Sets the words from `first` on, as far as there are any. Unlike atomic stores, that vectorises.
    ///
    /// # Safety
    /// No other thread may use those words.
    #[inline(always)]
    unsafe fn store_run(&self, first: usize, numbers: &[i64]) {
        macro_rules! store {
            ($($kind:ident),*) => {
                match self {
                    $(Self::$kind(words) => for (word, &number) in words.get(first..).unwrap_or_default().iter().zip(numbers) {
                        // SAFETY: as the caller promises.
                        unsafe { word.as_ptr().write(number as _) };
                    })*
                }
            };
        }
        store!(I8, U16, I32, I64);
    }
}

/// Evaluates `$body` with `$words` as the words of `$array`.
macro_rules! with_words {
    ($array:expr, $words:ident => $body:expr) => {
        with_words!($array, $words => $body, 1 i8, 2 u16, 4 i32, _ i64)
    };
    ($array:expr, $words:ident => $body:expr, $($size:tt $ty:ty),*) => {
        match $array.dtype().real().size() {
            $($size => {
                let $words: &[$ty] = bytemuck::cast_slice($array.bytes());
                $body
            })*
        }
    };
}

/// The first position of `words` from `from` on whose word is at least `key`. It is quick if that is just past `hint`.
#[inline(always)]
fn search<W: Copy + Into<i64>>(words: &[W], from: usize, key: i64, hint: usize) -> usize {
    let is_below = |word: &W| (*word).into() < key;
    let (mut from, mut to) = (from.min(words.len()), words.len());
    if (from + 1..=to).contains(&hint) && is_below(&words[hint - 1]) {
        let mut leap = 1;
        from = hint;
        while from + leap <= to && is_below(&words[from + leap - 1]) {
            (from, leap) = (from + leap, 2 * leap);
        }
        to = to.min(from + leap - 1);
    }
    from + words[from..to].partition_point(is_below)
}

#[inline(always)]
fn apply(operation: Binary, left: &[i64], right: &[i64], results: &mut [i64]) {
    #[inline(always)]
    fn each(left: &[i64], right: &[i64], results: &mut [i64], f: impl Fn(i64, i64) -> i64) {
        results.iter_mut().zip(left.iter().zip(right)).for_each(|(result, (&a, &b))| *result = f(a, b));
    }
    match operation {
        Binary::Add => each(left, right, results, i64::wrapping_add),
        Binary::Sub => each(left, right, results, i64::wrapping_sub),
        Binary::Mul => each(left, right, results, i64::wrapping_mul),
        Binary::Div => each(left, right, results, |a, b| (a as u64 / (b as u64).max(1)) as i64),
        Binary::Min => each(left, right, results, i64::min),
        Binary::Max => each(left, right, results, i64::max),
        Binary::Less => each(left, right, results, |a, b| (a < b).into()),
        Binary::Equal => each(left, right, results, |a, b| (a == b).into()),
        Binary::And => each(left, right, results, |a, b| a & b),
        Binary::Or => each(left, right, results, |a, b| a | b),
        Binary::Xor => each(left, right, results, |a, b| a ^ b),
    }
}

struct Machine<'a> {
    len: usize,
    steps: Vec<Step>,
    /// The step whose register holds each step's result. Adding zero or multiplying by one takes none of its own.
    homes: Vec<usize>,
    /// The steps whose results are the same for every index.
    constants: Vec<Option<i64>>,
    /// The other steps that some effect depends on.
    needed: Vec<usize>,
    inputs: Vec<HostSlice<'a>>,
    outputs: Vec<Words<'a>>,
    /// For each output, whether each index stores to its own position and to no other.
    are_own: Vec<bool>,
}

impl<'a> Machine<'a> {
    fn new(program: Program<HostSlice<'a>, HostSliceMut<'a>>) -> Self {
        let Program { len, code: Code { steps, arguments }, inputs, outputs } = program;
        let constant = |step: &Step| match *step {
            Step::Literal(number) => Some(number.into()),
            Step::Argument(number) => Some(arguments[usize::from(number)]),
            _ => None,
        };
        let (constants, mut homes): (Vec<_>, _) = (steps.iter().map(constant).collect(), Vec::new());
        for (number, step) in steps.iter().enumerate() {
            let home = match *step {
                Step::Binary(Binary::Add | Binary::Sub, [a, b]) if constants[usize::from(b)] == Some(0) => {
                    homes[usize::from(a)]
                }
                Step::Binary(Binary::Mul | Binary::Div, [a, b]) if constants[usize::from(b)] == Some(1) => {
                    homes[usize::from(a)]
                }
                _ => number,
            };
            homes.push(home);
        }
        let mut is_needed: Vec<_> = steps.iter().map(|step| matches!(step, Step::Write(..) | Step::Keep(_))).collect();
        for (number, step) in steps.iter().enumerate().rev() {
            if is_needed[number] {
                step.operands().iter().for_each(|&operand| is_needed[homes[usize::from(operand)]] = true);
            }
        }
        let needed = (0..steps.len()).filter(|&number| is_needed[number] && constants[number].is_none()).collect();
        let mut are_own = vec![true; outputs.len()];
        for step in &steps {
            if let Step::Write(effect, array, [at, _]) = *step {
                are_own[usize::from(array)] &= effect == Effect::Store && homes[usize::from(at)] == 0;
            }
        }
        Self {
            len,
            steps,
            are_own,
            homes,
            constants,
            needed,
            inputs,
            outputs: outputs.into_iter().map(Words::new).collect(),
        }
    }

    /// Runs one task's indices, and returns those that are kept.
    fn run(&self, cpu: &Cpu, task: usize) -> Vec<usize> {
        let (indices, block) = (task * TASK..self.len.min((task + 1) * TASK), BLOCK.min(self.len));
        let (mut registers, mut kept) = (Vec::with_capacity(self.steps.len() * block), Vec::new());
        self.constants.iter().for_each(|constant| registers.resize(registers.len() + block, constant.unwrap_or(0)));
        dispatch!(cpu.level, _ => for first in indices.clone().step_by(block) {
            let len = block.min(indices.end - first);
            for &number in &self.needed {
                let (earlier, own) = registers.split_at_mut(number * block);
                let operand = |step: u8| &earlier[self.homes[usize::from(step)] * block..][..len];
                let last = own[block - 1];
                self.step(self.steps[number], first, operand, last, &mut own[..len], &mut kept);
            }
        });
        kept
    }

    /// Sets `results` for the indices from `first` on. `last` is the result for the index before, if there was one.
    #[inline(always)]
    #[allow(clippy::useless_conversion, reason = "the macro also gives narrower words")]
    fn step<'r>(
        &self,
        step: Step,
        first: usize,
        operand: impl Fn(u8) -> &'r [i64],
        last: i64,
        results: &mut [i64],
        kept: &mut Vec<usize>,
    ) {
        let (input, mut found) = (|array: u8| self.inputs[usize::from(array)], last as usize);
        match step {
            Step::Index => results.iter_mut().zip(first as i64..).for_each(|(result, index)| *result = index),
            Step::Literal(_) | Step::Argument(_) => {}
            Step::Binary(operation, [left, right]) => apply(operation, operand(left), operand(right), results),
            Step::Choose(operands) => {
                let [condition, on, off] = operands.map(operand);
                for (((result, &condition), &on), &off) in results.iter_mut().zip(condition).zip(on).zip(off) {
                    *result = if condition != 0 { on } else { off };
                }
            }
            Step::Load(array, [at]) => with_words!(input(array), words => {
                match words.get(first..first + results.len()).filter(|_| self.homes[usize::from(at)] == 0) {
                    Some(words) => results.iter_mut().zip(words).for_each(|(result, &word)| *result = word.into()),
                    None => for (result, &at) in results.iter_mut().zip(operand(at)) {
                        *result = words.get(at as usize).map_or(0, |&word| word.into());
                    }
                }
            }),
            Step::Search(array, operands) => with_words!(input(array), words => {
                let [from, to, key] = operands.map(operand);
                for (((result, &from), &to), &key) in results.iter_mut().zip(from).zip(to).zip(key) {
                    found = search(&words[..words.len().min(to as usize)], from as usize, key, found);
                    *result = found as i64;
                }
            }),
            Step::Rank(array, [key]) => {
                with_words!(input(array), words => for (result, &key) in results.iter_mut().zip(operand(key)) {
                    if words.get(found).is_some_and(|&word| i64::from(word) < key) {
                        found = search(words, 0, key, found + 1);
                    }
                    *result = found as i64;
                })
            }
            Step::Write(_, array, [_, number]) if self.are_own[usize::from(array)] => {
                // SAFETY: each index writes only its own word of this output.
                unsafe { self.outputs[usize::from(array)].store_run(first, operand(number)) }
            }
            Step::Write(effect, array, [at, number]) => {
                self.outputs[usize::from(array)].write(effect, operand(at), operand(number))
            }
            Step::Keep([flag]) => {
                let mut end = kept.len();
                kept.resize(end + results.len(), 0);
                for (index, &flag) in (first..).zip(operand(flag)) {
                    kept[end] = index;
                    end += usize::from(flag != 0);
                }
                kept.truncate(end);
            }
        }
    }
}

/// Runs `program`.
pub fn evaluate(cpu: &Cpu, program: Program<HostSlice<'_>, HostSliceMut<'_>>) {
    let (count, machine) = (program.len.div_ceil(TASK), Machine::new(program));
    cpu.team.share(count, count / 2, &|tasks| tasks.for_each(|task| drop(machine.run(cpu, task))));
}

/// The indices that `program` keeps, in order.
pub fn compact(cpu: &Cpu, program: Program<HostSlice<'_>, HostSliceMut<'_>>) -> Result<HostVec> {
    let (len, machine) = (program.len, Machine::new(program));
    let kept = |task| Ok(Box::<[usize]>::from(machine.run(cpu, task)));
    let parts = cpu.team.map((0..len.div_ceil(TASK)).collect(), kept)?;
    let mut all = HostVec::zeroed(Dtype::index_for(len), parts.iter().map(|part| part.len()).sum())?;
    with_type!(all.dtype(), I in [i32, i64] => {
        let mut rest = all.view_mut().typed::<I>()?;
        let shares = parts.into_iter().filter_map(|part| Some((rest.split_off_mut(..part.len())?, part))).collect();
        cpu.team.each(shares, |(share, part)| share.iter_mut().zip(part).for_each(|(to, index)| *to = I::at(index)));
    });
    Ok(all)
}
