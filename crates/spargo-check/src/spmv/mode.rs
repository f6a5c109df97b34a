//! The three ways to run a product, behind one call.

use spargo::{
    Context, MatrixRef, Op, Result,
    spmv::{self, Analysed, Operands, Packed, PlanInfo, PlanOptions, Strategy},
};

/// How a product is run.
#[derive(Clone, Copy, Debug)]
pub enum Mode {
    /// Without a plan, on arrays that are not known to be valid.
    OneShot,
    /// With a plan over the pattern.
    Analysed(PlanOptions),
    /// With a packed copy.
    Packed(PlanOptions),
}

const DEFAULT: PlanOptions = PlanOptions { updatable: false, strategy: None };

impl Mode {
    /// Each mode, left to choose its own strategy.
    pub const DEFAULTS: [Self; 3] = [Self::OneShot, Self::Analysed(DEFAULT), Self::Packed(DEFAULT)];

    /// Each mode, with each strategy that it has.
    pub fn all() -> Vec<Self> {
        let forced = Strategy::ALL.map(|strategy| PlanOptions { strategy: Some(strategy), ..DEFAULT });
        let analysed = forced.into_iter().filter(|options| !options.strategy.is_some_and(Strategy::is_sliced));
        let packed = forced.into_iter().chain([PlanOptions { updatable: true, ..DEFAULT }]);
        Self::DEFAULTS.into_iter().chain(analysed.map(Self::Analysed)).chain(packed.map(Self::Packed)).collect()
    }

    /// Its name in the manual.
    pub fn name(self) -> &'static str {
        match self {
            Self::OneShot => "one-shot",
            Self::Analysed(_) => "analysed",
            Self::Packed(_) => "packed",
        }
    }

    /// Does whatever this mode does ahead of its runs.
    pub fn prepare<'a>(self, cx: &Context, op: Op, a: MatrixRef<'a>) -> Result<Product<'a>> {
        Ok(match self {
            Self::OneShot => Product::OneShot(op, MatrixRef::unvalidated(a.parts())?),
            Self::Analysed(options) => Product::Analysed(Analysed::new(cx, op, a.pattern(cx)?, options)?, a),
            Self::Packed(options) => Product::Packed(Packed::new(cx, op, a, options)?),
        })
    }
}

/// A matrix that is ready to multiply in some mode.
#[allow(clippy::large_enum_variant, reason = "few are made, and none is moved often")]
pub enum Product<'a> {
    /// See [`Mode::OneShot`].
    OneShot(Op, MatrixRef<'a>),
    /// See [`Mode::Analysed`].
    Analysed(Analysed<'a>, MatrixRef<'a>),
    /// See [`Mode::Packed`].
    Packed(Packed),
}

impl Product<'_> {
    /// Multiplies.
    #[inline]
    pub fn run(&self, cx: &mut Context, operands: Operands<'_>) -> Result<()> {
        match self {
            Self::OneShot(op, a) => spmv::one_shot(cx, *op, *a, operands),
            Self::Analysed(plan, a) => plan.run(cx, a.parts().values, operands),
            Self::Packed(plan) => plan.run(cx, operands),
        }
    }

    /// What its plan chose, if it has one.
    pub fn info(&self) -> Option<&PlanInfo> {
        match self {
            Self::OneShot(..) => None,
            Self::Analysed(plan, _) => Some(plan.info()),
            Self::Packed(plan) => Some(plan.info()),
        }
    }
}
