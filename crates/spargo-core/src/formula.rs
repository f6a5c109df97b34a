//! Integer arithmetic over a range of indices, written once and run by every back end.
//!
//! Most of what rearranges a matrix is arithmetic on positions. A [`Formula`] records that arithmetic, with the arrays
//! that it reads and writes. The CPU interprets it a block at a time, and a GPU compiles it into one kernel.
//!
//! Numbers are `i64` and wrap. Arrays are seen as words, one for each real number, so values move bit for bit. A load
//! outside its array gives zero and a write outside it does nothing, so no formula can harm other memory.

use std::{cell::RefCell, ops};

use crate::{Result, Storage};

/// An operation on two numbers. Comparisons give 1 or 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// Unsigned, with a divisor of zero taken as one.
    Div,
    Min,
    Max,
    Less,
    Equal,
    And,
    Or,
    Xor,
}

/// What a write does to its word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Effect {
    /// Replaces it. Of several indices that write one word, any may win.
    Store,
    /// Adds to it, atomically.
    Add,
    /// Raises it to at least the number, atomically.
    Raise,
}

/// One step of a formula. Its operands are the numbers of earlier steps, after the number of its array if it has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Step {
    /// The index.
    Index,
    /// A number that is compiled in.
    Literal(i8),
    /// The argument of this number.
    Argument(u8),
    /// See [`Binary`].
    Binary(Binary, [u8; 2]),
    /// The second operand if the first is not zero, and otherwise the third.
    Choose([u8; 3]),
    /// See [`Table::at`].
    Load(u8, [u8; 1]),
    /// See [`Table::search`].
    Search(u8, [u8; 3]),
    /// See [`Table::rank`].
    Rank(u8, [u8; 1]),
    /// Changes an output, at the first operand and by the second.
    Write(Effect, u8, [u8; 2]),
    /// See [`Expr::keep`].
    Keep([u8; 1]),
}

impl Step {
    /// The steps whose results it uses.
    pub fn operands(&self) -> &[u8] {
        match self {
            Self::Index | Self::Literal(_) | Self::Argument(_) => &[],
            Self::Load(_, operands) | Self::Rank(_, operands) | Self::Keep(operands) => operands,
            Self::Binary(_, operands) | Self::Write(_, _, operands) => operands,
            Self::Choose(operands) | Self::Search(_, operands) => operands,
        }
    }
}

/// A formula's steps, and the numbers that may differ from one run of them to the next.
#[derive(Debug, Default)]
pub struct Code {
    /// In the order of their evaluation.
    pub steps: Vec<Step>,
    /// See [`Step::Argument`].
    pub arguments: Vec<i64>,
}

fn append<T>(list: &mut Vec<T>, item: T) -> u8 {
    list.push(item);
    u8::try_from(list.len() - 1).expect("a formula is short")
}

/// A finished formula, for a back end to run.
pub struct Program<R, W> {
    /// It runs for each index below this.
    pub len: usize,
    /// What it does.
    pub code: Code,
    /// The arrays that it reads.
    pub inputs: Vec<R>,
    /// The arrays that it writes. Each takes one kind of [`Effect`].
    pub outputs: Vec<W>,
}

impl<R, W> Program<R, W> {
    /// The same program over other storage.
    pub fn try_map<A, B>(
        self,
        input: impl FnMut(R) -> Result<A>,
        output: impl FnMut(W) -> Result<B>,
    ) -> Result<Program<A, B>> {
        let inputs = self.inputs.into_iter().map(input).collect::<Result<_>>()?;
        let outputs = self.outputs.into_iter().map(output).collect::<Result<_>>()?;
        Ok(Program { len: self.len, code: self.code, inputs, outputs })
    }
}

/// A formula that is being written, over inputs of type `R` and outputs of type `W`.
pub struct Formula<R, W> {
    code: RefCell<Code>,
    inputs: RefCell<Vec<R>>,
    outputs: RefCell<Vec<W>>,
}

impl<R: Storage, W: Storage> Formula<R, W> {
    /// The program that `write` records, given the formula and its index.
    pub fn record(len: usize, write: impl for<'f> FnOnce(&'f Self, Expr<'f>)) -> Program<R, W> {
        let code = Code { steps: Vec::with_capacity(32), arguments: Vec::new() };
        let formula = Self { code: code.into(), inputs: RefCell::default(), outputs: RefCell::default() };
        write(&formula, Expr::new(&formula.code, Step::Index));
        let Self { code, inputs, outputs } = formula;
        Program { len, code: code.into_inner(), inputs: inputs.into_inner(), outputs: outputs.into_inner() }
    }

    /// A number. An `i32` is compiled in and must be small; other types are arguments.
    pub fn number<'f>(&'f self, number: impl Operand<'f>) -> Expr<'f> {
        number.expr(&self.code)
    }

    /// An array to read.
    pub fn input(&self, array: impl Into<R>) -> Table<'_> {
        Table { code: &self.code, array: append(&mut self.inputs.borrow_mut(), array.into()) }
    }

    /// An array to write.
    pub fn output(&self, array: impl Into<W>) -> Sink<'_> {
        Sink { code: &self.code, array: append(&mut self.outputs.borrow_mut(), array.into()) }
    }

    /// An output by its number, for a caller who gives the program all its outputs afterwards.
    pub fn result(&self, array: u8) -> Sink<'_> {
        Sink { code: &self.code, array }
    }

    /// Sets `into[target]` to `from[source]`, which has its type, and conjugates it where `conjugates` is 1.
    pub fn copy<'f>(
        &'f self,
        (from, source): (impl Into<R>, Expr<'f>),
        (into, target): (impl Into<W>, Expr<'f>),
        conjugates: Option<Expr<'f>>,
    ) {
        self.copy_to((from, source), (self.output(into), target), conjugates);
    }

    /// As [`Formula::copy`], to an output that the formula has already.
    pub fn copy_to<'f>(
        &'f self,
        (from, source): (impl Into<R>, Expr<'f>),
        (into, target): (Sink<'f>, Expr<'f>),
        conjugates: Option<Expr<'f>>,
    ) {
        let from: R = from.into();
        let (dtype, from) = (from.dtype(), self.input(from));
        if !dtype.is_complex() {
            return into.store(target, from.at(source));
        }
        let (source, target) = (source * 2, target * 2);
        let (re, im) = (from.at(source), from.at(source + 1));
        into.store(target, re);
        into.store(target + 1, conjugates.map_or(im, |flag| im ^ (flag * (-1i64 << (4 * dtype.size() - 1)))));
    }

    /// Whether `array[position]` is not zero. Negative zero is zero.
    pub fn is_nonzero<'f>(&'f self, array: impl Into<R>, position: Expr<'f>) -> Expr<'f> {
        let array: R = array.into();
        let (dtype, words) = (array.dtype(), self.input(array));
        let bits =
            if dtype.is_complex() { words.at(position * 2) | words.at(position * 2 + 1) } else { words.at(position) };
        let mask = if dtype.is_integer() { -1 } else { i64::MAX >> (64 - 8 * dtype.real().size()) };
        !(bits & mask).equals(0)
    }
}

/// A number that may depend on the index.
#[derive(Clone, Copy)]
pub struct Expr<'f> {
    code: &'f RefCell<Code>,
    step: u8,
}

/// What can stand for a number in a formula.
pub trait Operand<'f> {
    /// As a step of `code`.
    fn expr(self, code: &'f RefCell<Code>) -> Expr<'f>;
}

impl<'f> Operand<'f> for Expr<'f> {
    fn expr(self, _: &'f RefCell<Code>) -> Self {
        self
    }
}

impl<'f> Operand<'f> for i32 {
    fn expr(self, code: &'f RefCell<Code>) -> Expr<'f> {
        Expr::new(code, Step::Literal(self.try_into().expect("a literal is small")))
    }
}

macro_rules! arguments {
    ($($ty:ty),*) => {$(
        impl<'f> Operand<'f> for $ty {
            fn expr(self, code: &'f RefCell<Code>) -> Expr<'f> {
                let number = append(&mut code.borrow_mut().arguments, self as i64);
                Expr::new(code, Step::Argument(number))
            }
        }
    )*};
}
arguments!(i64, isize, usize, bool, crate::Base);

impl<'f> Expr<'f> {
    fn new(code: &'f RefCell<Code>, step: Step) -> Self {
        Self { code, step: append(&mut code.borrow_mut().steps, step) }
    }

    fn binary(self, operation: Binary, other: impl Operand<'f>) -> Self {
        Self::new(self.code, Step::Binary(operation, [self.step, other.expr(self.code).step]))
    }

    /// The lesser of the two.
    pub fn min(self, other: impl Operand<'f>) -> Self {
        self.binary(Binary::Min, other)
    }

    /// The greater of the two.
    pub fn max(self, other: impl Operand<'f>) -> Self {
        self.binary(Binary::Max, other)
    }

    /// Whether it is less than `other`.
    pub fn below(self, other: impl Operand<'f>) -> Self {
        self.binary(Binary::Less, other)
    }

    /// Whether it is greater than `other`.
    pub fn above(self, other: impl Operand<'f>) -> Self {
        other.expr(self.code).below(self)
    }

    /// Whether it equals `other`.
    pub fn equals(self, other: impl Operand<'f>) -> Self {
        self.binary(Binary::Equal, other)
    }

    /// Whether it lies in `0..len`.
    pub fn within(self, len: impl Operand<'f>) -> Self {
        self.above(-1) & self.below(len)
    }

    /// The quotient and the remainder. Neither operand may be negative.
    pub fn div_rem(self, divisor: impl Operand<'f>) -> (Self, Self) {
        let divisor = divisor.expr(self.code);
        let quotient = self / divisor;
        (quotient, self - quotient * divisor)
    }

    /// `on` if this is not zero, and otherwise `off`.
    pub fn choose(self, on: impl Operand<'f>, off: impl Operand<'f>) -> Self {
        Self::new(self.code, Step::Choose([self.step, on.expr(self.code).step, off.expr(self.code).step]))
    }

    /// Has a compaction keep the indices at which this is not zero.
    pub fn keep(self) {
        Self::new(self.code, Step::Keep([self.step]));
    }

    /// This position if `condition` holds, and otherwise one outside every array.
    pub fn when(self, condition: Self) -> Self {
        condition.choose(self, -1)
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $operation:ident),*) => {$(
        impl<'f, O: Operand<'f>> ops::$trait<O> for Expr<'f> {
            type Output = Self;

            fn $method(self, other: O) -> Self {
                self.binary(Binary::$operation, other)
            }
        }
    )*};
}
operators!(Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);

/// Whether it is zero.
impl ops::Not for Expr<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.equals(0)
    }
}

/// An array that a formula reads. Searches need it to ascend.
#[derive(Clone, Copy)]
pub struct Table<'f> {
    code: &'f RefCell<Code>,
    array: u8,
}

impl<'f> Table<'f> {
    /// The word at `position`. Only 16-bit words are unsigned.
    pub fn at(self, position: Expr<'f>) -> Expr<'f> {
        Expr::new(self.code, Step::Load(self.array, [position.step]))
    }

    /// The first position in `from..to` whose word is at least `key`, or else `to`.
    pub fn search(self, from: Expr<'f>, to: Expr<'f>, key: Expr<'f>) -> Expr<'f> {
        Expr::new(self.code, Step::Search(self.array, [from.step, to.step, key.step]))
    }

    /// The number of words below `key`, which must never fall as the index grows. That makes it cheap.
    pub fn rank(self, key: Expr<'f>) -> Expr<'f> {
        Expr::new(self.code, Step::Rank(self.array, [key.step]))
    }

    /// Of the runs that these offsets bound, the one that holds `position`, which must never fall as the index grows.
    pub fn owner(self, position: Expr<'f>) -> Expr<'f> {
        self.rank(position + 1) - 1
    }

    /// Where `run` starts among these offsets, and its length.
    pub fn run(self, run: Expr<'f>) -> (Expr<'f>, Expr<'f>) {
        let start = self.at(run);
        (start, self.at(run + 1) - start)
    }
}

/// An array that a formula writes.
#[derive(Clone, Copy)]
pub struct Sink<'f> {
    code: &'f RefCell<Code>,
    array: u8,
}

impl<'f> Sink<'f> {
    /// Has `effect` on the word at `position`. Atomic effects need an array of `i32` or `i64`.
    pub fn write(self, effect: Effect, position: Expr<'f>, number: impl Operand<'f>) {
        Expr::new(self.code, Step::Write(effect, self.array, [position.step, number.expr(self.code).step]));
    }

    /// Sets the word at `position`.
    pub fn store(self, position: Expr<'f>, number: impl Operand<'f>) {
        self.write(Effect::Store, position, number);
    }
}
