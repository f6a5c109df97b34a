//! Operations that drop, change or count a matrix's entries.
//!
//! A result keeps the format of a CSR, CSC or COO matrix or of a vector. From any other it is CSR.

use spargo_core::{
    Combination, Csr, Dtype, Error, Finish, Format, HostVec, Layout, Number, Op, Result, Sortedness, Storage, Triangle,
    formula::Expr, spmm::Dense,
};

use crate::{
    Array, Context, Matrix, MatrixRef, View, ViewMut,
    convert::{Held, Lines, Target, take},
    primitives::{Formula, Rule},
    spmv::Operands,
};

/// The rows or the columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    /// One for each row.
    Rows,
    /// One for each column.
    Columns,
}

impl Lines<'_> {
    /// The entries for whose number `rule` holds. The lines must be in base zero.
    pub(crate) fn retain<'a>(&'a self, cx: &Context, rule: impl Rule<'a>) -> Result<Lines<'static>> {
        let Csr { pattern, values } = self.view();
        let kept = cx.filter(values.len(), rule)?;
        let offsets = cx.map(kept.dtype(), pattern.offsets.len(), |f, line| {
            f.input(&kept).rank(f.input(pattern.offsets).at(line))
        })?;
        let (indices, into) = take(cx, (pattern.indices, values), kept.len(), |f, entry| f.input(&kept).at(entry))?;
        Ok(Lines {
            csr: Csr::new(pattern.rows, pattern.cols, offsets, indices, into),
            by_columns: self.by_columns,
            sortedness: self.sortedness,
        })
    }

    /// The row and the column of `entry`, in a formula. The lines must be in base zero.
    fn place<'f, 'a>(&'a self, f: &'f Formula<'a>, entry: Expr<'f>) -> (Expr<'f>, Expr<'f>) {
        let (line, index) =
            (f.input(&self.csr.pattern.offsets).owner(entry), f.input(&self.csr.pattern.indices).at(entry));
        if self.by_columns { (index, line) } else { (line, index) }
    }

    /// The entry at a row and a column, or a position outside every array. The lines must be canonical.
    pub(crate) fn find<'f, 'a>(&'a self, f: &'f Formula<'a>, row: Expr<'f>, col: Expr<'f>) -> Expr<'f> {
        let (line, index) = if self.by_columns { (col, row) } else { (row, col) };
        let ((start, len), indices) =
            (f.input(&self.csr.pattern.offsets).run(line), f.input(&self.csr.pattern.indices));
        let entry = indices.search(start, start + len, index);
        entry.when(entry.below(start + len) & indices.at(entry).equals(index))
    }

    /// The bits of each value's modulus as f64, which order as the moduli do, with NaN last.
    fn magnitudes(&self, cx: &Context) -> Result<Array> {
        let values = self.csr.values.view();
        let (mut moduli, sum) = (cx.allocate(Dtype::F64, values.len())?, values.dtype().common(Dtype::F64));
        cx.combine(
            Combination { finish: Finish::Modulus, ..Combination::plain(values.len(), sum) },
            Operands::new(values, &mut moduli),
        )?;
        cx.map(Dtype::I64, values.len(), |f, entry| f.input(&moduli).at(entry) & i64::MAX)
    }
}

pub(crate) fn one(cx: &Context, dtype: Dtype, value: Number) -> Result<Array> {
    if !value.suits(if dtype == Dtype::I8 { dtype } else { dtype.accumulator() }) {
        return Err(Error::Type(format!("{value} is not a value of {dtype}")));
    }
    cx.upload(HostVec::collect(dtype, [value].into_iter())?.view())
}

impl<'a> MatrixRef<'a> {
    /// Canonical lines, by whichever of rows and columns takes less work.
    pub(crate) fn lines(&self, cx: &Context) -> Result<Lines<'a>> {
        self.source(cx)?.read(cx, false)?.canonical(cx)
    }

    /// The result of an operation on this matrix, from its canonical lines.
    pub(crate) fn result(&self, cx: &Context, lines: Lines<'_>) -> Result<Matrix> {
        let shape = Op::new(lines.by_columns, false).shape(lines.csr.pattern.rows, lines.csr.pattern.cols);
        let (format, by_columns) = match self.format() {
            Format::Vector if Format::Vector.check(shape).is_ok() => (Format::Vector, shape.1 == 1),
            format @ (Format::Csc | Format::Coo | Format::CooPairs) => (format, format == Format::Csc),
            _ => (Format::Csr, false),
        };
        Target::from(format).finish(cx, lines.turned(cx, by_columns)?, &self.pattern.structure)
    }

    /// The entries whose magnitude is over `threshold`, and those that are NaN. Zero drops the stored zeros.
    pub fn prune(&self, cx: &Context, threshold: f64) -> Result<Matrix> {
        if threshold.is_nan() || threshold < 0.0 {
            return Err(Error::Argument(format!("the threshold is {threshold}, but must be zero or more")));
        }
        let lines = self.lines(cx)?;
        let (magnitudes, threshold) = (lines.magnitudes(cx)?, threshold.abs().to_bits() as i64);
        self.result(cx, lines.retain(cx, |f, entry| f.input(&magnitudes).at(entry).above(threshold))?)
    }

    /// Drops the smallest `percent` of the entries, rounded up, and any that tie with the last of those. NaN stays.
    ///
    /// A dense matrix counts all of its elements.
    pub fn prune_percent(&self, cx: &Context, percent: f64) -> Result<Matrix> {
        if !(0.0..=100.0).contains(&percent) {
            return Err(Error::Argument(format!("the percentage is {percent}, but must be from 0 to 100")));
        }
        let lines = self.lines(cx)?;
        let (magnitudes, (rows, cols)) = (lines.magnitudes(cx)?, self.shape());
        let all = if let Format::Dense(_) = self.format() { rows * cols } else { magnitudes.len() };
        let dropped = ((all as f64 * percent / 100.0).ceil() as usize).min(all).saturating_sub(all - magnitudes.len());
        let sorted = cx.sort_up_to(magnitudes.view(), i64::MAX as usize)?.0;
        self.result(
            cx,
            lines.retain(cx, |f, entry| {
                let threshold = f.input(&sorted).at(f.number(dropped) - 1).min(f64::INFINITY.to_bits() as i64);
                f.input(&magnitudes).at(entry).above(threshold) | (dropped == 0)
            })?,
        )
    }

    /// The entries on the diagonal `last`, as column less row, and on that side of it.
    pub fn triangle(&self, cx: &Context, triangle: Triangle, last: i64) -> Result<Matrix> {
        let (lines, diagonals) = (self.lines(cx)?, triangle.diagonals(last));
        self.result(
            cx,
            lines.retain(cx, |f, entry| {
                let (row, col) = lines.place(f, entry);
                !((col - row).below(*diagonals.start()) | (col - row).above(*diagonals.end()))
            })?,
        )
    }

    /// The elements of a diagonal, given as column less row. One that lies outside the matrix has none.
    pub fn diagonal(&self, cx: &Context, diagonal: i64) -> Result<Array> {
        let (lines, (rows, cols)) = (self.lines(cx)?, self.shape());
        let [first_row, first_col] = [diagonal.min(0), diagonal.max(0)].map(|first| first.unsigned_abs() as usize);
        let len = rows.saturating_sub(first_row).min(cols.saturating_sub(first_col));
        cx.gather(lines.csr.values.view(), len, |f, step| lines.find(f, step + first_row, step + first_col))
    }

    /// Sets `into`, which has the matrix's shape and type, to its elements.
    pub fn write_dense(&self, cx: &Context, mut into: Dense<ViewMut<'_>>) -> Result<()> {
        into.check_output("the dense matrix", 1)?;
        if ((into.rows, into.cols), into.data.dtype()) != (self.shape(), self.dtype()) {
            let ((rows, cols), dtype) = (self.shape(), self.dtype());
            return Err(Error::Shape(format!("the dense matrix must be {rows} × {cols}, of {dtype}")));
        }
        let (lines, Dense { rows, cols, first, strides: (down, across), .. }) = (self.lines(cx)?, into.with(()));
        let (values, is_by_rows) = (lines.csr.values.view(), across.unsigned_abs() <= down.unsigned_abs());
        let (line, (outer, inner)) = if is_by_rows { (cols, (down, across)) } else { (rows, (across, down)) };
        let nothing = values.slice(0..0)?;
        cx.each(rows * cols, |f, element| {
            let (major, minor) = element.div_rem(line);
            f.copy((nothing, element), (into.data.reborrow(), major * outer + minor * inner + first), None);
        })?;
        cx.each(values.len(), |f, entry| {
            let (row, col) = lines.place(f, entry);
            f.copy((values, entry), (into.data.reborrow(), row * down + col * across + first), None);
        })
    }

    /// `count` copies along the diagonal, with their values one set after another.
    ///
    /// That makes a batch on one pattern into one matrix, which is solved or factorised in the launches of one member.
    pub fn block_diagonal(&self, cx: &Context, count: usize) -> Result<Matrix> {
        let lines = self.lines(cx)?;
        let Csr { pattern, values } = lines.view();
        let [rows, cols, len] = [pattern.rows, pattern.cols, values.len()]
            .map(|own| own.checked_mul(count).filter(|&all| all < isize::MAX as usize));
        let ((rows, cols), len) =
            rows.zip(cols).zip(len).ok_or_else(|| Error::Shape(format!("{count} copies are too many")))?;
        let offsets = cx.map(Dtype::index_for(len.max(cols)), rows + 1, |f, line| {
            let (copy, own) = line.div_rem(pattern.rows);
            (copy * values.len() + f.input(pattern.offsets).at(own)).min(len)
        })?;
        let indices = cx.map(Dtype::index_for(cols), len, |f, entry| {
            let (copy, own) = entry.div_rem(values.len());
            copy * pattern.cols + f.input(pattern.indices).at(own)
        })?;
        let csr = Csr::<Held<'_>>::new(
            rows,
            cols,
            offsets,
            indices,
            cx.gather(values, len, |_, entry| entry.div_rem(values.len()).1)?,
        );
        self.result(cx, Lines { csr, by_columns: lines.by_columns, sortedness: Sortedness::Canonical })
    }

    /// The number of entries in each row or column. Repeats count once.
    pub fn counts(&self, cx: &Context, axis: Axis) -> Result<Array> {
        let lines = self.lines(cx)?;
        let Csr { pattern, values } = lines.view();
        match (axis == Axis::Columns) == lines.by_columns {
            true => {
                cx.map(Dtype::index_for(values.len()), pattern.rows, |f, line| f.input(pattern.offsets).run(line).1)
            }
            false => cx.tally(pattern.cols, values.len(), |f, entry| f.input(pattern.indices).at(entry)),
        }
    }

    /// Whether no entry is infinite or NaN.
    pub fn is_finite(&self, cx: &Context) -> Result<bool> {
        let values = self.source(cx)?.read(cx, false)?.csr.values;
        let exponent: i64 = match values.dtype().real() {
            Dtype::F16 => 0x7c00,
            Dtype::Bf16 => 0x7f80,
            Dtype::F32 => 0x7f80_0000,
            Dtype::F64 => 0x7ff << 52,
            _ => return Ok(true),
        };
        Ok(cx
            .first(values.len() * values.dtype().parts(), |f, word| {
                (f.input(&values).at(word) & exponent).equals(exponent)
            })?
            .is_none())
    }

    /// The matrix times `factor`, in its own format and with its entries as they are stored.
    pub fn scale(&self, cx: &Context, factor: impl Into<Number>) -> Result<Matrix> {
        let (a, factor) = (self.validated(cx)?, factor.into());
        one(cx, a.dtype(), factor)?;
        if a.pattern.structure.symmetry.conjugates() && factor.complex().im != 0.0 {
            return a.sum_repeats(cx)?.view().scale(cx, factor);
        }
        let mut values = cx.allocate(a.dtype(), a.nnz())?;
        cx.combine(
            Combination::plain(a.nnz(), a.dtype().accumulator()),
            Operands::new(a.values, &mut values).scaled(factor, 0),
        )?;
        Matrix::from_pattern(cx, a.pattern, values)
    }

    /// The matrix with each row or column times its own factor, of a type that the values hold.
    pub fn scale_by(&self, cx: &Context, axis: Axis, factors: View<'_>) -> Result<Matrix> {
        let (count, dtype) =
            (Op::new(axis == Axis::Columns, false).shape(self.shape().0, self.shape().1).0, self.dtype());
        if factors.len() != count {
            return Err(Error::Shape(format!(
                "{count} {} need as many factors, not {}",
                if axis == Axis::Rows { "rows" } else { "columns" },
                factors.len()
            )));
        }
        if !factors.dtype().fits(dtype) {
            return Err(Error::Type(format!("the factors are {}, which {dtype} cannot hold", factors.dtype())));
        }
        let mut lines = self.lines(cx)?;
        let len = lines.csr.values.len();
        let from =
            cx.map(Dtype::index_for(count), len, |f, entry| <[_; 2]>::from(lines.place(f, entry))[axis as usize])?;
        let how = Combination {
            from: Some(from.view()),
            weights: Some(lines.csr.values.view()),
            ..Combination::plain(len, dtype.accumulator())
        };
        let mut values = cx.allocate(dtype, len)?;
        cx.combine(how, Operands::new(factors, &mut values))?;
        lines.csr.values = values.into();
        self.result(cx, lines)
    }

    /// The matrix with these rows, counted from zero, replaced by those of the identity: Dirichlet conditions.
    pub fn with_identity_rows(&self, cx: &Context, chosen: View<'_>) -> Result<Matrix> {
        let (rows, cols) = self.shape();
        cx.check_below("rows", chosen, rows.min(cols))?;
        let lines = self.source(cx)?.read(cx, false)?.turned(cx, false)?.canonical(cx)?;
        let (a, times) = (lines.view(), cx.tally(rows, chosen.len(), |f, number| f.input(chosen).at(number))?);
        let (offsets, len) =
            cx.offsets(rows, |f, row| f.input(&times).at(row).choose(1, f.input(a.pattern.offsets).run(row).1))?;
        let (mut indices, mut values) = (cx.allocate(a.pattern.indices.dtype(), len)?, cx.allocate(self.dtype(), len)?);
        let one = one(cx, self.dtype(), 1.into())?;
        cx.each(len, |f, entry| {
            let (offsets, values) = (f.input(&offsets), f.output(&mut values));
            let row = offsets.owner(entry);
            let (is_chosen, old) =
                (f.input(&times).at(row), f.input(a.pattern.offsets).at(row) + entry - offsets.at(row));
            f.output(&mut indices).store(entry, is_chosen.choose(row, f.input(a.pattern.indices).at(old)));
            f.copy_to((a.values, old), (values, entry.when(!is_chosen)), None);
            f.copy_to((&one, f.number(0)), (values, entry.when(is_chosen)), None);
        })?;
        let csr = Csr::<Held<'_>>::new(rows, cols, offsets, indices, values);
        self.result(cx, Lines { csr, by_columns: false, sortedness: Sortedness::Canonical })
    }
}

impl Matrix {
    /// Sets the diagonal of the last block, where it lies past the shape, so that the block can be factorised.
    ///
    /// The matrix must be square and canonical, with square blocks, and have that block.
    pub fn pad_diagonal(&mut self, cx: &Context, value: impl Into<Number>) -> Result<()> {
        let (a, (rows, cols)) = (self.view(), self.shape());
        let (Layout::Bsr { block, offsets, indices } | Layout::Bsc { block, offsets, indices }) =
            a.pattern.structure.layout
        else {
            return Err(Error::Argument(format!("{:?} has no blocks to pad", a.format())));
        };
        if rows != cols || block.height != block.width || a.pattern.sortedness != Sortedness::Canonical {
            return Err(Error::Argument("only a square, canonical matrix of square blocks can be padded".into()));
        }
        let (size, value, last) = (block.height, one(cx, a.dtype(), value.into())?, offsets.len() - 1);
        if rows.is_multiple_of(size) {
            return Ok(());
        }
        let is_empty = cx.element(offsets, last)? == cx.element(offsets, last - 1)?;
        if is_empty || cx.element(indices, indices.len() - 1)? != (last + a.pattern.structure.base as usize) as i64 - 1
        {
            return Err(Error::Argument("the last diagonal block is not stored".into()));
        }
        let first = a.nnz() - block.area() + rows % size * (size + 1);
        cx.each(size - rows % size, |f, step| {
            f.copy((&value, f.number(0)), (self.values_mut(), step * (size + 1) + first), None)
        })
    }
}
