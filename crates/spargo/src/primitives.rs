//! Scan, sort, compaction and histogram, and the formulas from which the rarer operations are composed.

use spargo_core::{
    Arranged, Combination, Disorder, Dtype, Error, HostVec, Result, Scalar, Storage,
    formula::{Effect, Expr, Program},
};

use crate::{
    Array, Context, View, ViewMut,
    array::Place,
    context::Backend,
    spmv::{Operands, on_gpu, on_host},
};

/// Integer arithmetic over a range of indices, which any device runs. [`Context::each`] and its kin record one.
pub type Formula<'a> = spargo_core::formula::Formula<View<'a>, ViewMut<'a>>;

/// A number for each index.
pub trait Rule<'a>: for<'f> FnOnce(&'f Formula<'a>, Expr<'f>) -> Expr<'f> {}

impl<'a, F: for<'f> FnOnce(&'f Formula<'a>, Expr<'f>) -> Expr<'f>> Rule<'a> for F {}

pub(crate) fn check_positions(name: &str, array: View<'_>) -> Result<()> {
    match array.dtype() {
        Dtype::I32 | Dtype::I64 => Ok(()),
        other => Err(Error::Type(format!("{name} must be i32 or i64, not {other}"))),
    }
}

impl Context {
    /// An array that is about to be written in full. Until then its elements are unspecified.
    pub fn allocate(&self, dtype: Dtype, len: usize) -> Result<Array> {
        Ok(Array(match self.stream() {
            None => Place::Host(HostVec::zeroed(dtype, len)?),
            Some(stream) => Place::Gpu(stream.gpu(), stream.allocate(dtype, len)?),
        }))
    }

    fn evaluate(&self, program: Program<View<'_>, ViewMut<'_>>) -> Result<()> {
        match &self.0 {
            Backend::Cpu(cpu) => program
                .try_map(|array| array.0.on_host(), |array| array.0.on_host())
                .map(|program| spargo_cpu::evaluate(cpu, program)),
            Backend::Gpu(stream, _) => {
                let program =
                    program.try_map(|array| array.0.on_gpu(stream.gpu()), |array| array.0.on_gpu(stream.gpu()))?;
                // SAFETY: the outputs are borrowed mutably.
                unsafe { spargo_gpu::evaluate(stream, program) }
            }
        }
    }

    /// Runs the formula that `write` records, for each index below `len`.
    pub fn each<'a>(&self, len: usize, write: impl for<'f> FnOnce(&'f Formula<'a>, Expr<'f>)) -> Result<()> {
        self.evaluate(Formula::record(len, write))
    }

    /// Runs a program that writes its [results](Formula::result) to `outputs`.
    pub(crate) fn write(
        &self,
        outputs: Vec<ViewMut<'_>>,
        Program { len, code, inputs, .. }: Program<View<'_>, ViewMut<'_>>,
    ) -> Result<()> {
        self.evaluate(Program { len, code, inputs, outputs })
    }

    /// As [`Context::write`] for one result, which it returns.
    pub(crate) fn fill(&self, mut result: Array, program: Program<View<'_>, ViewMut<'_>>) -> Result<Array> {
        self.write(vec![result.view_mut()], program).map(|()| result)
    }

    /// The array that has `rule`'s number at each index.
    pub fn map<'a>(&self, dtype: Dtype, len: usize, rule: impl Rule<'a>) -> Result<Array> {
        self.fill(self.allocate(dtype, len)?, Formula::record(len, |f, index| f.result(0).store(index, rule(f, index))))
    }

    /// The array that has the element of `from` that `rule` names at each index, or zero where it names none.
    pub fn gather<'a>(&self, from: View<'a>, len: usize, rule: impl Rule<'a>) -> Result<Array> {
        let program = Formula::record(len, |f, index| f.copy_to((from, rule(f, index)), (f.result(0), index), None));
        self.fill(self.allocate(from.dtype(), len)?, program)
    }

    /// How often `rule` gives each number below `bins`.
    pub fn tally<'a>(&self, bins: usize, len: usize, rule: impl Rule<'a>) -> Result<Array> {
        self.fill(
            self.zeros(Dtype::index_for(len), bins)?,
            Formula::record(len, |f, index| f.result(0).write(Effect::Add, rule(f, index), 1)),
        )
    }

    /// The greatest of zero and `rule`'s numbers, none of which may pass `bound`. This waits.
    pub fn greatest<'a>(&self, bound: usize, len: usize, rule: impl Rule<'a>) -> Result<usize> {
        let program = Formula::record(len, |f, index| {
            let number = rule(f, index);
            f.result(0).write(Effect::Raise, f.number(0).when(number.above(0)), number);
        });
        self.element(self.fill(self.zeros(Dtype::index_for(bound), 1)?, program)?.view(), 0)
            .map(|number| number as usize)
    }

    /// The first index for which `rule` holds. This waits.
    pub fn first<'a>(&self, len: usize, rule: impl Rule<'a>) -> Result<Option<usize>> {
        let from_end = self.greatest(len, len, |f, index| rule(f, index).choose(f.number(len) - index, 0))?;
        Ok((from_end > 0).then(|| len - from_end))
    }

    /// The indices for which `rule` holds, in order. This waits.
    pub fn filter<'a>(&self, len: usize, rule: impl Rule<'a>) -> Result<Array> {
        let program = Formula::record(len, |f, index| rule(f, index).keep());
        Ok(Array(match &self.0 {
            Backend::Cpu(cpu) => Place::Host(spargo_cpu::compact(
                cpu,
                program.try_map(|array| array.0.on_host(), |array| array.0.on_host())?,
            )?),
            Backend::Gpu(stream, _) => {
                let program =
                    program.try_map(|array| array.0.on_gpu(stream.gpu()), |array| array.0.on_gpu(stream.gpu()))?;
                Place::Gpu(stream.gpu(), spargo_gpu::compact(stream, program)?)
            }
        }))
    }

    /// The 64-bit offsets of `count` runs whose lengths `rule` gives, and their total. This waits.
    pub(crate) fn offsets<'a>(&self, count: usize, rule: impl Rule<'a>) -> Result<(Array, usize)> {
        let mut offsets =
            self.map(Dtype::I64, count.saturating_add(1), |f, run| run.below(count).choose(rule(f, run), 0))?;
        self.scan(&mut offsets)?;
        let total = self.element(offsets.view(), count)?;
        Ok((offsets, total as usize))
    }

    /// One element of an array of integers. This waits.
    pub fn element(&self, array: View<'_>, position: usize) -> Result<i64> {
        Ok(i64::from_number(self.download(array.slice(position..position + 1)?)?.view().get(0)))
    }

    /// Sorts valid entries. This waits. If they are known to have no repeats, `is_canonical` may spare a search for them.
    pub(crate) fn arrange(
        &self,
        entries: Disorder<View<'_>>,
        values: View<'_>,
        is_canonical: bool,
    ) -> Result<Arranged<Array>> {
        Ok(match &self.0 {
            Backend::Cpu(cpu) => {
                let (entries, values) = (entries.try_map(|array| array.0.on_host())?, values.0.on_host()?);
                spargo_cpu::arrange(cpu, entries, Some(values), is_canonical)?.map(Array::from)
            }
            Backend::Gpu(stream, _) => {
                let gpu = stream.gpu();
                let (entries, values) = (entries.try_map(|array| array.0.on_gpu(gpu))?, values.0.on_gpu(gpu)?);
                // SAFETY: the callers in this crate pass what was validated, with a value for each entry.
                unsafe { spargo_gpu::arrange(stream, entries, Some(values), is_canonical) }?
                    .map(|array| Array(Place::Gpu(gpu, array)))
            }
        })
    }

    /// Does what `how` says. Its arrays must be as long as it needs, and the operands must lie inside theirs.
    pub(crate) fn combine(&self, how: Combination<View<'_>>, operands: Operands<'_>) -> Result<()> {
        match &self.0 {
            Backend::Cpu(cpu) => spargo_cpu::combine(cpu, how.try_map(|array| array.0.on_host())?, on_host(operands)?),
            // SAFETY: the callers in this crate see to the lengths, and `y` is borrowed mutably.
            Backend::Gpu(stream, _) => unsafe {
                spargo_gpu::combine(
                    stream,
                    how.try_map(|array| array.0.on_gpu(stream.gpu()))?,
                    on_gpu(operands, stream.gpu())?,
                )
            },
        }
    }

    /// Replaces each count, of i32 or i64, by the sum of those before it.
    pub fn scan(&self, counts: &mut Array) -> Result<()> {
        check_positions("counts", counts.view())?;
        match self.stream() {
            None => spargo_cpu::scan(counts.0.as_mut().on_host()?.view_mut()),
            Some(stream) => spargo_gpu::scan(stream, counts.0.as_mut().on_gpu(stream.gpu())?),
        }
    }

    /// As [`Context::sort`], for keys that lie from zero to `largest`.
    pub(crate) fn sort_up_to(&self, keys: View<'_>, largest: usize) -> Result<(Array, Array)> {
        match self.stream() {
            None => spargo_cpu::sort(keys.0.on_host()?, largest).map(|(keys, origins)| (keys.into(), origins.into())),
            Some(stream) => spargo_gpu::sort(stream, keys.0.on_gpu(stream.gpu())?, largest).map(|(keys, origins)| {
                (Array(Place::Gpu(stream.gpu(), keys)), Array(Place::Gpu(stream.gpu(), origins)))
            }),
        }
    }

    /// `keys` in order, and the position that each had. Equal keys keep their order, and each must be below `limit`.
    pub fn sort<'a>(&self, keys: impl Into<View<'a>>, limit: usize) -> Result<(Array, Array)> {
        let keys = keys.into();
        self.check_below("keys", keys, limit)?;
        self.sort_up_to(keys, limit.saturating_sub(1).min(i64::MAX as usize >> (64 - 8 * keys.dtype().size())))
    }

    /// The positions of the elements that are not zero, in order.
    pub fn compact<'a>(&self, array: impl Into<View<'a>>) -> Result<Array> {
        let array = array.into();
        self.filter(array.len(), |f, index| f.is_nonzero(array, index))
    }

    /// How often each number below `bins` occurs among `keys`, which may hold no other.
    pub fn histogram<'a>(&self, keys: impl Into<View<'a>>, bins: usize) -> Result<Array> {
        let keys = keys.into();
        self.check_below("keys", keys, bins)?;
        self.tally(bins, keys.len(), |f, index| f.input(keys).at(index))
    }

    /// Checks that `array` holds positions below `limit`.
    pub(crate) fn check_below(&self, name: &'static str, array: View<'_>, limit: usize) -> Result<()> {
        check_positions(name, array)?;
        let outside =
            self.first(array.len(), |f, index| !f.input(array).at(index).within(limit.min(i64::MAX as usize)))?;
        let Some(position) = outside else { return Ok(()) };
        Err(Error::InvalidEntry {
            array: name,
            position,
            value: self.element(array, position)?,
            expected: format!("in 0..{limit}"),
        })
    }

    /// The numbers from zero up to `len`, as `dtype`: the identity permutation.
    pub fn sequence(&self, dtype: Dtype, len: usize) -> Result<Array> {
        if !dtype.is_integer() || !Dtype::index_for(len.saturating_sub(1)).fits(dtype) {
            return Err(Error::Type(format!(
                "{len} positions need {}, not {dtype}",
                Dtype::index_for(len.saturating_sub(1))
            )));
        }
        self.map(dtype, len, |_, index| index)
    }

    /// The inverse of a permutation of the numbers from zero.
    pub fn invert<'a>(&self, permutation: impl Into<View<'a>>) -> Result<Array> {
        let (array, name) = (permutation.into(), "permutation");
        self.check_below(name, array, array.len())?;
        // Of equal elements the last wins, so that every device names the same one.
        let raise =
            Formula::record(array.len(), |f, index| f.result(0).write(Effect::Raise, f.input(array).at(index), index));
        let inverse = self.fill(self.zeros(Dtype::index_for(array.len()), array.len())?, raise)?;
        match self.first(array.len(), |f, index| !f.input(&inverse).at(f.input(array).at(index)).equals(index))? {
            None if inverse.dtype() == array.dtype() => Ok(inverse),
            None => self.cast(&inverse, array.dtype()),
            Some(position) => Err(Error::InvalidEntry {
                array: name,
                position,
                value: self.element(array, position)?,
                expected: "unlike every other".into(),
            }),
        }
    }
}
