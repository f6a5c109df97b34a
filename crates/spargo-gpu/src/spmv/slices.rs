//! The product of one slice: a plane takes a few adjacent rows, and each lane one entry a step.
//!
//! A row has `1 << lane_bits` lanes. A slice's kind says how its codes give its columns. Its values are stored a step at
//! a time. A lane with no entry in a step loads some element of `x` all the same, but does not use it.
//!
//! The loops are limited by their instructions as much as by memory. So each kind and each length of batch has code of
//! its own, with no test on any load, and a plan compiles only the kinds that it has.

use cubecl::prelude::*;

use super::{partials::Targets, values::Values};
use crate::{
    cube::{
        Pair,
        dense::{Input, Output},
        memory::{Reuse, await_inputs, load_if, prefetch},
        number::{self, Sum},
        plane,
    },
    runtime::{Plane, params},
};

/// Two words of column information.
pub(super) type Code = Pair;

define_scalar!(pub(super) HeadField);

/// A slice's first value, first code, [`Form`] and least column.
pub(super) type Head = Vector<HeadField, Const<4>>;

/// Each step lies on one diagonal. Each [`GROUP`] of steps has as many codes. Code `i` holds lane 0's column in step
/// `i`, then a byte for each of the lanes `i`, `i + 8` and so on, with a bit for each step in which it has an entry.
pub(super) const DIAGONAL: usize = 0;
/// As [`DIAGONAL`], with one value for each step in place of one for each lane.
pub(super) const UNIFORM: usize = 1;
/// A code for each lane and four steps. Each holds 16 bits: one more than the column less the least, or zero.
pub(super) const NARROW: usize = 2;
/// A code for each lane and two steps, which holds the same in 32 bits.
pub(super) const WIDE: usize = 3;
/// The slice's rows are left to tiles.
pub(super) const LEFTOVER: usize = 4;

pub(super) const GROUP: usize = 8;

/// How a slice is stored.
#[derive(CubeType, Clone, Copy)]
pub(super) struct Form {
    pub kind: usize,
    pub steps: usize,
}

#[cube]
impl Form {
    pub fn encode(&self) -> usize {
        self.steps * 8 + self.kind
    }

    pub fn decode(word: usize) -> Form {
        Form { kind: word % 8, steps: word / 8 }
    }

    pub fn is_diagonal(&self) -> bool {
        self.kind <= UNIFORM
    }
}

/// A bit for each step of its group in which this lane has an entry, from the code that the lane loads.
#[cube]
pub(super) fn steps_with_entry(code: Code) -> u32 {
    (code.extract(1usize) >> (plane::lane() / GROUP * GROUP) as u32) & 0xff
}

/// A slice's head, unpacked.
#[derive(CubeType, Clone, Copy)]
pub(super) struct Slice {
    pub first_value: usize,
    pub first_code: usize,
    pub form: Form,
    pub least: u32,
}

#[cube]
impl Slice {
    pub fn new(head: Head) -> Slice {
        Slice {
            first_value: usize::cast_from(head.extract(0usize)),
            first_code: usize::cast_from(head.extract(1usize)),
            form: Form::decode(usize::cast_from(head.extract(2usize))),
            least: u32::cast_from(head.extract(3usize)),
        }
    }
}

/// What is compiled into a plan's slices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct SliceShape {
    pub lane_bits: usize,
    /// A bit for each kind that occurs.
    pub kinds: usize,
    /// The most steps whose loads are in flight together. Unless no slice has more, it is four or eight.
    pub batch: usize,
    /// Whether some slice has more than one batch.
    pub loops: bool,
    /// The adjacent slices that one plane takes in turn.
    pub run: usize,
}

impl SliceShape {
    fn has(self, kind: usize) -> bool {
        self.kinds >> kind & 1 == 1
    }
}

params! {
    pub(super) struct Slices(SlicesArgs) {
        heads: Box<[Head]>,
        codes: Box<[Code]>,
        count: usize,
        rows: usize,
        last_column: u32,
    }
    comptime {
        shape: SliceShape,
    }
}

/// The steps that one of a lane's codes serves.
fn steps_per_code(kind: usize) -> usize {
    [GROUP, GROUP, 4, 2][kind]
}

/// One lane on its way through a slice.
#[derive(CubeType)]
struct Lane {
    /// The steps that are done.
    step: usize,
    /// The codes of the next batch.
    codes: Array<Code>,
    sum: Sum,
}

#[cube]
impl Slices {
    fn load_codes(&self, slice: &Slice, lane: &mut Lane, #[comptime] kind: usize) {
        let width = Plane::value();
        let per_code = comptime![steps_per_code(kind)];
        if comptime![kind <= UNIFORM] {
            let code = slice.first_code + lane.step / GROUP * GROUP + plane::lane() % GROUP;
            lane.codes[0] = load_if(&self.codes, code, 0usize, true, Reuse::Likely);
        } else {
            let first = slice.first_code + lane.step / per_code * width + plane::lane();
            #[unroll]
            for index in 0..comptime![self.shape.batch.div_ceil(per_code)] {
                let live = comptime![index == 0].runtime() || lane.step + index * per_code < slice.form.steps;
                lane.codes[index] = load_if(&self.codes, first, comptime![index * width], live, Reuse::Never);
            }
        }
    }

    /// Takes the next `len` steps. Each loop only issues loads, so that all are in flight before the lane waits for one.
    fn batch(
        &self,
        slice: &Slice,
        lane: &mut Lane,
        values: &Values,
        x: &Input,
        #[comptime] kind: usize,
        #[comptime] len: usize,
    ) {
        let width = Plane::value();
        let stride = comptime![if kind == UNIFORM { 1usize } else { width }];
        let first_value = slice.first_value + lane.step * stride + plane::lane() % stride;
        let mut factors = Array::<Sum>::new(len);
        #[unroll]
        for step in 0..len {
            factors[step] = values.get(
                first_value,
                comptime![step * stride],
                true,
                comptime![if kind == UNIFORM { Reuse::Likely } else { Reuse::Never }],
            );
        }
        if comptime![self.shape.run == 1].runtime() && lane.step == 0 {
            values.await_operands();
        }

        let in_group =
            if comptime![self.shape.loops && self.shape.batch < GROUP] { lane.step % GROUP } else { 0usize.runtime() };
        let mut inputs = Array::<Sum>::new(len);
        // Zero where the lane has no entry.
        let mut marks = Array::<u32>::new(len);
        #[unroll]
        for step in 0..len {
            let column = if comptime![kind <= UNIFORM] {
                marks[step] = (steps_with_entry(lane.codes[0]) >> in_group as u32) & comptime![1u32 << step];
                min(
                    plane::from_lane::<u32>(lane.codes[0].extract(0usize), in_group + step) + plane::lane() as u32,
                    self.last_column,
                )
            } else {
                marks[step] = if comptime![kind == NARROW] {
                    (lane.codes[step / 4].extract(comptime![step / 2 % 2]) >> comptime![16 * (step as u32 % 2)])
                        & 0xffff
                } else {
                    lane.codes[step / 2].extract(comptime![step % 2])
                };
                slice.least - 1 + max(marks[step], 1u32)
            };
            inputs[step] = x.get(column as usize);
        }
        lane.step += len;
        if comptime![self.shape.loops && len == self.shape.batch].runtime() && lane.step < slice.form.steps {
            self.load_codes(slice, lane, kind);
        }
        #[unroll]
        for step in 0..len {
            lane.sum = number::mul_add_if(marks[step] != 0, values.oriented(factors[step]), inputs[step], lane.sum);
        }
    }

    /// Takes the last steps, of which there are from `fewest` to `most`.
    fn last_batch(
        &self,
        slice: &Slice,
        lane: &mut Lane,
        values: &Values,
        x: &Input,
        #[comptime] kind: usize,
        #[comptime] fewest: usize,
        #[comptime] most: usize,
    ) {
        if comptime![fewest == most] {
            self.batch(slice, lane, values, x, kind, most);
        } else if slice.form.steps - lane.step > comptime![fewest.midpoint(most)] {
            self.last_batch(slice, lane, values, x, kind, comptime![fewest.midpoint(most) + 1], most);
        } else {
            self.last_batch(slice, lane, values, x, kind, fewest, comptime![fewest.midpoint(most)]);
        }
    }

    /// This lane's sum over a slice of this `kind`, which has at least one step.
    fn sum(&self, slice: &Slice, values: &Values, x: &Input, #[comptime] kind: usize) -> Sum {
        let batch = comptime![self.shape.batch];
        let codes = Array::<Code>::new(comptime![batch.div_ceil(steps_per_code(kind))]);
        let mut lane = Lane { step: 0usize, codes, sum: number::zero() };
        self.load_codes(slice, &mut lane, kind);
        if comptime![self.shape.loops] {
            while lane.step + batch <= slice.form.steps {
                self.batch(slice, &mut lane, values, x, kind, batch);
            }
            if lane.step < slice.form.steps {
                self.last_batch(slice, &mut lane, values, x, kind, 1usize, comptime![batch - 1]);
            }
        } else {
            self.last_batch(slice, &mut lane, values, x, kind, 1usize, batch);
        }
        lane.sum
    }

    fn multiply(&self, number: usize, head: Head, values: &Values, x: &Input, targets: &mut Targets, y: &mut Output) {
        let slice = Slice::new(head);
        let lanes = comptime![1usize << self.shape.lane_bits];
        let row = (number * Plane::value() + plane::lane()) / lanes;
        let target = targets.of(row, row < self.rows);
        let mut sum = number::zero();
        if slice.form.steps > 0 {
            #[unroll]
            for kind in 0..LEFTOVER {
                if comptime![self.shape.has(kind)].runtime()
                    && (comptime![self.shape.kinds % (1 << LEFTOVER) == 1 << kind].runtime() || slice.form.kind == kind)
                {
                    sum = self.sum(&slice, values, x, kind);
                }
            }
        } else if comptime![self.shape.run == 1] {
            values.await_operands();
        }
        sum = number::sum_lanes(sum, lanes);
        if !(comptime![self.shape.has(LEFTOVER)].runtime() && slice.form.kind == LEFTOVER)
            && row < self.rows
            && plane::lane() % lanes == 0
        {
            targets.put(y, target, sum);
        }
    }

    /// Multiplies the slices that fall to plane `number` of the grid.
    pub fn product(&self, number: usize, values: &Values, x: &Input, targets: &mut Targets, y: &mut Output) {
        let run = comptime![self.shape.run];
        let first = number * run;
        if first < self.count {
            let head = self.heads[first];
            if comptime![run == 1] {
                values.await_values();
                self.multiply(first, head, values, x, targets, y);
            } else {
                // Runs are for slices so small that fetching each one's parts in turn would take longer than using them.
                let end = min(first + run, self.count);
                let (from, to) = (Slice::new(head), Slice::new(self.heads[end - 1]));
                await_inputs();
                let (code, value) = (from.first_code + 4 * plane::lane(), from.first_value + 4 * plane::lane());
                prefetch(&self.codes, code, code < to.first_code + to.form.steps);
                values.prefetch(value, value < to.first_value + to.form.steps);
                if comptime![self.shape.has(DIAGONAL) || self.shape.has(UNIFORM)].runtime() && from.form.is_diagonal() {
                    // Of a stencil's diagonals, only the last reaches a part of `x` that no earlier slice has read.
                    let last = self.codes[from.first_code + from.form.steps - 1].extract(0usize);
                    x.prefetch(min(last + (run * plane::lane()) as u32, self.last_column) as usize);
                }
                let mut slice = first;
                while slice < end {
                    self.multiply(slice, self.heads[slice], values, x, targets, y);
                    slice += 1;
                }
            }
        }
    }
}
