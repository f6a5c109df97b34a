//! What is kept between calls. One type serves every vendor's object for that.
//!
//! A plan is kept with the description of the pattern that it was made for, and serves no other. Values are read afresh
//! at each call, unless the caller has asked for a copy.

use std::{
    fmt,
    sync::{Arc, Mutex, MutexGuard},
};

use spargo::{Dtype, Matrix, Op, spmm, spmv};

use crate::{Address, Cause, Data, Result, Sparse, factor::Factors, handle::lock, pair::Paired, solve::Solve};

/// The settings that an operation's own descriptor holds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Inputs {
    /// Those of the first operand and of the second.
    pub ops: [Op; 2],
    /// The type of α and β.
    pub scalar_type: Option<Dtype>,
    /// The type of the arithmetic.
    pub compute_type: Option<Dtype>,
    /// Where α and β lie.
    pub scalars: [Address; 2],
    /// Whether an analysis is to be skipped.
    pub is_one_shot: bool,
    /// Whether a sparse product has its product, and its addend.
    pub terms: [bool; 2],
    /// The entries of the last result.
    pub nnz: usize,
    /// Where the tolerance for a pivot lies, and what replaces it.
    pub boost: Option<(Data, Data)>,
    /// The greatest pivot that counts as singular.
    pub tolerance: f64,
}

/// A pattern, an op, and the caller's workspace where that is part of the vendor's rule.
pub(crate) type ProductKey = (Sparse, Op, Address);

#[derive(Default)]
pub(crate) struct Kept {
    pub inputs: Inputs,
    pub spmv: Vec<(ProductKey, Arc<spmv::Analysed<'static>>)>,
    pub spmm: Vec<(ProductKey, Arc<spmm::Analysed<'static>>)>,
    /// With whether each can take new values.
    pub packed: Vec<(ProductKey, bool, Arc<spmv::Packed>)>,
    /// The one used last comes last.
    pub solves: Vec<Solve>,
    pub factors: Option<Factors>,
    pub paired: Option<Paired>,
    /// A matrix that the library owns.
    pub matrix: Option<Arc<Matrix>>,
    /// That of a sort which is to be undone.
    pub permutation: Option<spargo::Array>,
}

/// See the module.
#[derive(Default)]
pub struct Info(Mutex<Option<Box<Kept>>>);

/// Most descriptors never keep anything, and are made for one call, so the room is taken on first use.
pub(crate) struct Opened<'a>(MutexGuard<'a, Option<Box<Kept>>>);

impl Opened<'_> {
    pub fn get(&mut self) -> &mut Kept {
        self.0.get_or_insert_default()
    }
}

impl Info {
    pub(crate) fn open(&self) -> Opened<'_> {
        Opened(lock(&self.0))
    }

    /// What `read` finds, if anything is kept.
    pub(crate) fn find<T>(&self, read: impl FnOnce(&mut Kept) -> Option<T>) -> Option<T> {
        lock(&self.0).as_deref_mut().and_then(read)
    }

    fn forget(&self, forget: impl FnOnce(&mut Kept)) {
        lock(&self.0).as_deref_mut().map(forget);
    }

    /// The settings.
    pub fn inputs(&self) -> Inputs {
        self.find(|kept| Some(kept.inputs)).unwrap_or_default()
    }

    /// Changes the settings.
    pub fn change(&self, change: impl FnOnce(&mut Inputs)) -> Result {
        change(&mut self.open().get().inputs);
        Ok(())
    }

    /// Has ILU(0) replace pivots up to `tolerance` by `value`, both of which are read when it runs.
    pub fn set_boost(&self, is_on: bool, tolerance: Option<Data>, value: Option<Data>) -> Result {
        let boost = tolerance.zip(value).filter(|_| is_on);
        Cause::Pointer.unless(boost.is_some() == is_on, "the tolerance or the value is null")?;
        self.change(|inputs| inputs.boost = boost)
    }

    /// Takes the settings and the matrix of `other`. Plans are made again where they are needed.
    pub fn copy_from(&self, other: &Self) -> Result {
        let (inputs, matrix) = (other.inputs(), other.find(|kept| kept.matrix.clone()));
        *self.open().get() = Kept { inputs, matrix, ..Kept::default() };
        Ok(())
    }

    /// Drops the analyses for products with dense operands.
    pub fn forget_analyses(&self) -> Result {
        self.forget(|kept| (kept.spmv, kept.spmm) = Default::default());
        Ok(())
    }

    /// Drops the plans of triangular solves.
    pub fn forget_solves(&self) -> Result {
        self.forget(|kept| kept.solves.clear());
        Ok(())
    }

    /// Drops the plan of a factorisation.
    pub fn forget_factors(&self) -> Result {
        self.forget(|kept| kept.factors = None);
        Ok(())
    }

    pub(crate) fn forget_pattern(&self) {
        self.forget(|kept| (kept.spmv, kept.spmm, kept.packed, kept.solves) = Default::default());
    }

    pub(crate) fn forget_values(&self) {
        self.forget(|kept| kept.packed.clear());
    }
}

impl fmt::Debug for Info {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        std::ptr::from_ref(self).fmt(f)
    }
}
