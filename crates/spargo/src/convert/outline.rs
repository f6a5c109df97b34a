//! A pattern of any format as CSR, for plans that read the caller's values at every run.

use spargo_core::{Op, Pattern, Result, Role, Storage};

use super::{Held, Source, Transfer};
use crate::{Context, PatternRef};

pub(crate) struct Outline<'a> {
    pub rows: Pattern<Held<'a>>,
    /// The op of `rows` that gives `op(A)`.
    pub op: Op,
    /// What puts the values in the order of `rows`, unless they are in it.
    pub transfer: Option<Transfer>,
}

impl<'a> Outline<'a> {
    /// Values that have to move anyway go to the rows of `op(A)`. Others do only if it `must_turn`.
    pub fn new(cx: &Context, op: Op, pattern: PatternRef<'a>, must_turn: bool) -> Result<Self> {
        let mut source = Source { pattern, values: None, nonzero: None };
        let is_in_place = source.keeps_order() && (!must_turn || source.favours_columns() == op.transposes());
        if is_in_place {
            // No positions are wanted, so indices stand in for the values.
            pattern.structure.layout.map(|role, array| source.values = (role == Role::Indices).then_some(array));
        }
        let lines = source.read(cx, op.transposes())?;
        let lines = if is_in_place { lines } else { lines.turned(cx, op.transposes())? };
        let transfer = (!is_in_place)
            .then(|| lines.csr.values.into_owned(cx))
            .transpose()?
            .map(|sources| Transfer::of_lines(sources, &pattern.structure));
        Ok(Self { rows: lines.csr.pattern, op: op.then(Op::new(lines.by_columns, false)), transfer })
    }

    /// The memory that it owns.
    pub fn bytes(&self) -> usize {
        let owned = |array: &Held<'_>| if let Held::Owned(array) = array { array.size() } else { 0 };
        owned(&self.rows.offsets) + owned(&self.rows.indices) + self.transfer.as_ref().map_or(0, Transfer::bytes)
    }
}
