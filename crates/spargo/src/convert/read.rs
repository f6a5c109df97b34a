//! From any format to compressed rows or columns.

use spargo_core::{
    Arranged, Base, Csr, Disorder, Dtype, Format, Layout, Op, Pattern, Result, Sortedness, Storage, Symmetry,
};

use super::{Held, slots};
use crate::{
    Array, Context, PatternRef, View,
    primitives::{Formula, Rule},
    validate::sortedness,
};

/// A matrix by rows or by columns, as the CSR of itself or of its transpose.
pub(crate) struct Lines<'a> {
    pub csr: Csr<Held<'a>>,
    pub by_columns: bool,
    pub sortedness: Sortedness,
}

impl<'a> Lines<'a> {
    fn arranged(Arranged { csr, has_repeats }: Arranged<Array>, by_columns: bool) -> Self {
        Self {
            csr: csr.into_map(Held::Owned),
            by_columns,
            sortedness: if has_repeats { Sortedness::Sorted } else { Sortedness::Canonical },
        }
    }

    pub fn view(&self) -> Csr<View<'_>> {
        self.csr.map(Held::view)
    }

    /// Copies borrowed indices and values in one launch, where they are so few that launches take most of the time.
    pub fn own_entries(&mut self, cx: &Context) -> Result<()> {
        const FEW: usize = 1 << 20;
        let (&Held::Borrowed(indices), &Held::Borrowed(values)) = (&self.csr.pattern.indices, &self.csr.values) else {
            return Ok(());
        };
        if cx.stream().is_some() && values.len() <= FEW {
            (self.csr.pattern.indices, self.csr.values) = take(cx, (indices, values), values.len(), |_, entry| entry)?;
        }
        Ok(())
    }

    /// The same matrix by columns or by rows.
    pub fn turned(self, cx: &Context, by_columns: bool) -> Result<Self> {
        if by_columns == self.by_columns {
            return Ok(self);
        }
        let Csr { pattern, values } = self.view();
        Ok(Self::arranged(
            cx.arrange(Disorder::Transposed(pattern), values, self.sortedness == Sortedness::Canonical)?,
            by_columns,
        ))
    }

    /// The same lines, sorted and in base zero.
    pub fn sorted(mut self, cx: &Context) -> Result<Self> {
        let (pattern, first) = (self.csr.pattern.with((), ()), self.csr.pattern.offset_base() as i64);
        let Pattern { offsets, indices, .. } = self.csr.pattern;
        let (offset_type, index_type) = (offsets.dtype(), indices.dtype());
        let (offsets, indices) =
            (offsets.shifted(cx, offset_type, -first)?, indices.shifted(cx, index_type, -(pattern.base as i64))?);
        self.csr.pattern = Pattern::new(pattern.rows, pattern.cols, offsets, indices);
        if self.sortedness <= Sortedness::Sorted {
            return Ok(self);
        }
        let Csr { pattern, values } = self.view();
        Ok(Self::arranged(cx.arrange(Disorder::Rows(pattern), values, false)?, self.by_columns))
    }
}

/// The index and the value of the entry that `rule` names, for each number below `len`.
pub(crate) fn take<'a>(
    cx: &Context,
    (indices, values): (View<'a>, View<'a>),
    len: usize,
    rule: impl Rule<'a>,
) -> Result<(Held<'static>, Held<'static>)> {
    let mut taken = (cx.allocate(indices.dtype(), len)?, cx.allocate(values.dtype(), len)?);
    let program = Formula::record(len, |f, entry| {
        let old = rule(f, entry);
        f.copy_to((indices, old), (f.result(0), entry), None);
        f.copy_to((values, old), (f.result(1), entry), None);
    });
    cx.write(vec![taken.0.view_mut(), taken.1.view_mut()], program).map(|()| (taken.0.into(), taken.1.into()))
}

/// A valid matrix that is to be read.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub pattern: PatternRef<'a>,
    /// With none, the lines get one more than the position of each value, negated where it is to be conjugated.
    pub values: Option<View<'a>>,
    /// The entries of a dense matrix are the elements that are not zero here, or with none, all.
    pub nonzero: Option<View<'a>>,
}

impl<'a> Source<'a> {
    /// Whether it is read by columns more quickly than by rows.
    pub fn favours_columns(&self) -> bool {
        slots::direction(&self.pattern) == Some(true)
    }

    /// Whether reading it as it lies leaves the values in their order, with none missing.
    pub fn keeps_order(&self) -> bool {
        let is_plain = matches!(
            self.pattern.structure.layout.format(),
            Format::Csr | Format::Csc | Format::Coo | Format::CooPairs | Format::Vector
        );
        is_plain && slots::direction(&self.pattern).is_some()
    }

    fn position_type(&self) -> Dtype {
        Dtype::index_for(self.pattern.nnz())
    }

    /// The row, the column and the value of each entry, in the order of the slots.
    fn list(&self, cx: &Context) -> Result<[Held<'a>; 3]> {
        let structure = &self.pattern.structure;
        if let (Layout::Coo { rows, cols }, Base::Zero, Symmetry::General, Some(values)) =
            (structure.layout, structure.base, structure.symmetry, self.values)
        {
            return Ok([rows, cols, values].map(Held::Borrowed));
        }
        let (count, nonzero) =
            (slots::count(structure), self.nonzero.filter(|_| matches!(structure.layout.format(), Format::Dense(_))));
        let are_all_inside = slots::are_all_entries(structure);
        let kept = (nonzero.is_some() || !are_all_inside).then(|| {
            cx.filter(count, |f, number| {
                let slot = slots::slot(f, structure, number);
                let is_inside = if are_all_inside {
                    f.number(1)
                } else {
                    slot.row.within(structure.rows) & slot.col.within(structure.cols)
                };
                nonzero.map_or(is_inside, |values| is_inside & f.is_nonzero(values, slot.value))
            })
        });
        let (kept, index) = (kept.transpose()?, Dtype::index_for(structure.rows.max(structure.cols)));
        let len = kept.as_ref().map_or(count, Storage::len);
        let (mut rows, mut cols) = (cx.allocate(index, len)?, cx.allocate(index, len)?);
        let mut values = cx.allocate(self.values.map_or(self.position_type(), |values| values.dtype()), len)?;
        cx.each(len, |f, entry| {
            let slot = slots::slot(f, structure, kept.as_ref().map_or(entry, |kept| f.input(kept).at(entry)));
            f.output(&mut rows).store(entry, slot.row);
            f.output(&mut cols).store(entry, slot.col);
            let signed =
                |position| slot.conjugates.map_or(position, |flag| flag.choose(f.number(0) - position, position));
            match self.values {
                Some(from) => f.copy((from, slot.value), (&mut values, entry), slot.conjugates),
                None => f.output(&mut values).store(entry, signed(slot.value + 1)),
            }
        })?;
        Ok([rows, cols, values].map(Held::Owned))
    }

    /// The lines that take the least work, repeats and all. Where both kinds take the same, `by_columns` chooses.
    pub fn read(&self, cx: &Context, by_columns: bool) -> Result<Lines<'a>> {
        let PatternRef { structure, sortedness: known } = self.pattern;
        let direction = slots::direction(&self.pattern);
        if let (Some((pattern, block, by_columns)), Some(_)) = (structure.compressed(), direction)
            && block.area() == 1
        {
            let positions =
                || cx.map(self.position_type(), pattern.indices.len(), |_, entry| entry + 1).map(Held::Owned);
            let values = self.values.map_or_else(positions, |values| Ok(Held::Borrowed(values)))?;
            return Ok(Lines {
                csr: Csr { pattern: pattern.map(|array| Held::Borrowed(*array)), values },
                by_columns,
                sortedness: known,
            });
        }
        let ([rows, cols, values], by_columns) = (self.list(cx)?, direction.unwrap_or(by_columns));
        let ((lines, across), (majors, minors)) = (
            Op::new(by_columns, false).shape(structure.rows, structure.cols),
            if by_columns { (cols, rows) } else { (rows, cols) },
        );
        if direction.is_none() {
            let entries = Disorder::Triplets((lines, across), majors.view(), minors.view());
            return Ok(Lines::arranged(cx.arrange(entries, values.view(), false)?, by_columns));
        }
        let offsets =
            cx.map(Dtype::index_for(values.len()), lines.saturating_add(1), |f, line| f.input(&majors).rank(line))?;
        let mut lines = Lines { csr: Csr::new(lines, across, offsets, minors, values), by_columns, sortedness: known };
        // Padding hid the order until now. Blocks that repeat interleave their columns.
        if known != Sortedness::Canonical && !self.keeps_order() {
            lines.sortedness = sortedness(cx, &lines.view().pattern.into())?;
        }
        Ok(lines)
    }
}
