//! Products with dense operands.

use std::sync::Arc;

use spargo::{
    Array, Block, Format, Layout, MatrixRef, Op, Parts, PatternRef, Storage, Structure, View,
    spmm::{self, Batch, Batched, Factors},
    spmv::{self, PlanOptions},
};

use crate::{Address, Cause, Data, Dense, Info, Result, Sparse, Work, info::ProductKey};

/// Puts `plan` in place of any other for its op.
fn keep<P>(plans: &mut Vec<(ProductKey, Arc<P>)>, key: ProductKey, plan: P) {
    plans.retain(|((a, op, _), _)| *a == key.0 && *op != key.1);
    plans.push((key, Arc::new(plan)));
}

fn kept<P>(plans: &[(ProductKey, Arc<P>)], key: ProductKey) -> Option<Arc<P>> {
    plans.iter().find(|(own, _)| *own == key).map(|(_, plan)| Arc::clone(plan))
}

fn product_key(a: Sparse, op: Op, workspace: Address) -> ProductKey {
    let key = a.key();
    // With one triangle for both, which one it is belongs to the pattern.
    (Sparse { descr: crate::Descr { triangle: a.descr.triangle, ..key.descr }, ..key }, op, workspace)
}

/// Whether each member of a batch takes all of its stride, as one launch needs it to.
fn has_no_gaps(a: Sparse) -> bool {
    let [_, indices, values] = a.lengths();
    a.block_order.is_none()
        && [(a.batch.indices, indices), (a.batch.values, values)].iter().all(|&(step, len)| step == 0 || step == len)
}

impl Sparse {
    /// Checks the shapes of a product with these dense operands. It reads no array.
    pub fn check_product(&self, [op, b_op]: [Op; 2], [b, c]: [Dense; 2]) -> Result {
        let ((rows, inner), b) = (op.shape(self.shape().0, self.shape().1), b_op.shape(b.rows, b.cols));
        Cause::Size.unless((b.0, c.rows, c.cols) == (inner, rows, b.1), "the shapes of the operands do not agree")
    }
}

impl Work {
    /// The structure of all members, and the number of their values.
    fn all_members(&self, a: Sparse) -> Result<(Structure<View<'static>>, usize)> {
        let ([major, indices, values], Batch { count, offsets, .. }) = (a.lengths(), a.batch);
        if count == 1 || indices == 0 {
            return Ok((self.structure(a)?, values));
        }
        let reach = |len: usize, step: usize| len.saturating_add((count - 1).saturating_mul(step));
        let major =
            if major == 0 { 0 } else { reach(major, if a.format == Format::Coo { a.batch.indices } else { offsets }) };
        let structure = a.structure(self.view(a.major, major)?, self.view(a.indices, reach(indices, a.batch.indices))?);
        Ok((structure, reach(values, a.batch.values)))
    }

    /// Blocked ELL whose blocks lie together, with its arrays put in Spargo's order.
    fn regrouped(&self, a: Sparse) -> Result<Option<Parts<Array>>> {
        let (Format::BlockedEll(size), Some(order)) = (a.format, a.block_order) else { return Ok(None) };
        let ([_, blocks, len], bands, width) = (a.lengths(), a.rows.div_ceil(size), a.extent / size);
        let (down, across) = Block { order, ..Block::new(size, size) }.strides();
        let indices = self.gather(self.view(a.indices, blocks)?, blocks, |_, slot| {
            let (band, step) = slot.div_rem(width);
            step * bands + band
        })?;
        let values = self.gather(self.values(a)?, len, |_, place| {
            let (row, col) = place.div_rem(width * size);
            let ((band, i), (step, j)) = (row.div_rem(size), col.div_rem(size));
            (step * bands + band) * (size * size) + i * down + j * across
        })?;
        Ok(Some(Parts::new(a.shape(), Layout::BlockedEll { size, width, indices }, values).in_base(a.descr.base)))
    }

    /// The validated pattern, unless an analysis cannot be made now or would not be used.
    fn pattern_to_analyse(&self, a: Sparse) -> Result<Option<PatternRef<'static>>> {
        let structure = || Ok(PatternRef::new(self, self.structure(a)?)?);
        (a.batch.shares_pattern() && a.block_order.is_none() && !self.is_capturing()?).then(structure).transpose()
    }

    /// Studies the pattern for [`Work::spmv`] with this op, and with `workspace` if the vendor ties the analysis to that.
    pub fn analyse_spmv(&self, op: Op, a: Sparse, (info, workspace): (&Info, Address)) -> Result {
        let Some(pattern) = self.pattern_to_analyse(a.checked()?)? else { return info.forget_analyses() };
        let plan = spmv::Analysed::new(self, op, pattern, PlanOptions::default())?;
        keep(&mut info.open().get().spmv, product_key(a, op, workspace), plan);
        Ok(())
    }

    /// The same for [`Work::spmm`].
    pub fn analyse_spmm(&self, op: Op, a: Sparse, (info, workspace): (&Info, Address)) -> Result {
        // Blocks are read faster as they are than as rows.
        let has_blocks = matches!(a.format, Format::Bsr(_) | Format::BlockedEll(_)) && !op.transposes();
        let pattern = if has_blocks { None } else { self.pattern_to_analyse(a.checked()?)? };
        let Some(pattern) = pattern else { return info.forget_analyses() };
        let plan = spmm::Analysed::new(self, op, pattern)?;
        keep(&mut info.open().get().spmm, product_key(a, op, workspace), plan);
        Ok(())
    }

    /// Has [`Work::spmv`] with this op use a copy of the matrix in the fastest layout.
    pub fn pack(&self, op: Op, a: Sparse, info: &Info, updatable: bool) -> Result {
        let plan = spmv::Packed::new(self, op, self.matrix(a)?, PlanOptions { updatable, strategy: None })?;
        let mut opened = info.open();
        opened.get().packed.retain(|((_, own, _), ..)| *own != op);
        opened.get().packed.push((product_key(a, op, Address::NULL), updatable, Arc::new(plan)));
        Ok(())
    }

    /// Gives each packed copy the matrix's present values.
    pub fn repack(&self, a: Sparse, info: &Info) -> Result {
        for ((_, op, _), updatable, plan) in &mut info.open().get().packed {
            match Arc::get_mut(plan).filter(|_| *updatable) {
                Some(plan) => plan.update(self, self.values(a)?)?,
                None => {
                    *plan = spmv::Packed::new(
                        self,
                        *op,
                        self.matrix(a)?,
                        PlanOptions { updatable: *updatable, strategy: None },
                    )?
                    .into()
                }
            }
        }
        Ok(())
    }

    /// `y = α·op(A)·x + β·y`, with a plan if `plans` has one for exactly this.
    pub fn spmv(
        &mut self,
        op: Op,
        [alpha, beta]: [Data; 2],
        a: Sparse,
        plans: Option<(&Info, Address)>,
        [x, y]: [Dense; 2],
    ) -> Result {
        let (x, y, values) = (self.dense(x, 1)?.column(), self.dense_mut(y, 1)?, self.values(a)?);
        let (packed, analysed) = plans
            .and_then(|(info, workspace)| {
                info.find(|own| {
                    let packed = own.packed.iter().find(|(key, ..)| *key == product_key(a, op, Address::NULL));
                    Some((packed.map(|(.., plan)| Arc::clone(plan)), kept(&own.spmv, product_key(a, op, workspace))))
                })
            })
            .unwrap_or_default();
        let regrouped = self.regrouped(a)?;
        let matrix = match &regrouped {
            Some(parts) => MatrixRef::unvalidated(parts.map(Array::view))?,
            None => self.unvalidated(a)?,
        };
        self.scaled((alpha, Some(beta)), (y, 1), |cx, (alpha, beta), y| {
            let operands = spmv::Operands { alpha, x, beta, y: y.column() };
            match (packed, analysed) {
                (Some(plan), _) => plan.run(cx, operands),
                (_, Some(plan)) => plan.run(cx, values, operands),
                _ => spmv::one_shot(cx, op, matrix, operands),
            }
        })
    }

    /// As [`Work::spmv`], for a typed routine's vectors.
    pub fn typed_spmv(
        &mut self,
        op: Op,
        scalars: [Data; 2],
        a: Sparse,
        info: Option<&Info>,
        [x, y]: [Data; 2],
    ) -> Result {
        let (rows, cols) = op.shape(a.shape().0, a.shape().1);
        self.spmv(
            op,
            scalars,
            a,
            info.map(|info| (info, Address::NULL)),
            [Dense::vector(cols, x)?, Dense::vector(rows, y)?],
        )
    }

    /// As [`Work::typed_spmv`], for a matrix that the library owns.
    pub fn owned_spmv(&mut self, op: Op, [alpha, beta]: [Data; 2], owner: &Info, [x, y]: [Data; 2]) -> Result {
        let Some(a) = owner.find(|kept| kept.matrix.clone()) else { return Ok(()) };
        let (rows, cols) = op.shape(a.shape().0, a.shape().1);
        let (x, y) = (self.dense(Dense::vector(cols, x)?, 1)?.column(), self.dense_mut(Dense::vector(rows, y)?, 1)?);
        self.scaled((alpha, Some(beta)), (y, 1), |cx, (alpha, beta), y| {
            a.spmv(cx, op, spmv::Operands { alpha, x, beta, y: y.column() })
        })
    }

    /// The product in the block rows that `mask` names. `a` has a start for each block row, and `ends` an end.
    pub fn masked_spmv(
        &mut self,
        op: Op,
        scalars: [Data; 2],
        a: Sparse,
        (mask, count, ends): (Data, usize, Data),
        [x, y]: [Data; 2],
    ) -> Result {
        Cause::Unsupported.unless(op == Op::None, "a masked product takes no op")?;
        let (starts, ends) = (self.view(a.major, a.rows)?, self.view(ends, a.rows)?);
        let offsets = self.gather(starts, a.rows + 1, |_, row| row)?;
        let structure = a.structure(offsets.view(), self.view(a.indices, a.nnz)?);
        let matrix = MatrixRef::unvalidated(Parts { structure, values: self.values(a)? })?;
        let mask = self.matrix(a.descr.vector(a.rows, count, [mask; 2]))?.pattern(self)?;
        let operands = spmv::Operands::new(self.view(x, a.shape().1)?, self.view_mut(y, a.shape().0)?);
        let operands = operands.scaled(self.number(scalars[0])?, self.number(scalars[1])?);
        Ok(spmv::masked(self, matrix, mask, Some(ends), operands)?)
    }

    /// `y = α·op(A)·x + β·y` for a dense `A` and a sparse `x`, whose length is that of a row of `op(A)`.
    pub fn dense_by_sparse(&mut self, op: Op, [alpha, beta]: [Data; 2], a: Dense, x: Sparse, y: Data) -> Result {
        let (rows, cols) = op.shape(a.rows, a.cols);
        let (a, x) = (self.elements(a)?, self.unvalidated(Sparse { rows: cols, ..x })?);
        let y = self.dense_mut(Dense::vector(rows, y)?, 1)?;
        self.scaled((alpha, Some(beta)), (y, 1), |cx, scalars, y| {
            spmv::dense_by_sparse(cx, op, a, x, scalars, y.column())
        })
    }

    /// `C = α·op(A)·op(B) + β·C` for each member of `C`.
    pub fn spmm(
        &mut self,
        [op, b_op]: [Op; 2],
        [alpha, beta]: [Data; 2],
        a: Sparse,
        plans: Option<(&Info, Address)>,
        [b, c]: [Dense; 2],
    ) -> Result {
        let members = c.batch.0;
        Cause::Value.unless(a.batch.count == 1 || a.batch.count == members, "the batch counts differ")?;
        let (b, c) = (self.dense(b, members)?.op(b_op), self.dense_mut(c, members)?);
        let plan = plans.and_then(|(info, workspace)| info.find(|own| kept(&own.spmm, product_key(a, op, workspace))));
        let batch = if a.batch.count == 1 || a.nnz == 0 { Batch::sharing(members) } else { a.batch };
        let apart = if has_no_gaps(a) { 0 } else { batch.count };
        let regrouped = (0..apart)
            .map(|member| self.regrouped(Sparse { batch, ..a }.member(member)))
            .collect::<Result<Vec<_>>>()?;
        let singles = regrouped.iter().enumerate().map(|(member, parts)| match parts {
            Some(parts) => Ok(MatrixRef::unvalidated(parts.map(Array::view))?),
            None => self.unvalidated(Sparse { batch, ..a }.member(member)),
        });
        let singles = singles.collect::<Result<Vec<_>>>()?;
        let all = (apart == 0).then(|| {
            self.all_members(a).and_then(|(structure, len)| Ok(Parts { structure, values: self.view(a.values, len)? }))
        });
        let all = all.transpose()?;
        self.scaled((alpha, Some(beta)), (c, members), |cx, (alpha, beta), mut c| match (all, plan) {
            (Some(all), Some(plan)) => {
                plan.run_batch(cx, all.values, (members, batch.values), spmm::Operands { alpha, b, beta, c })
            }
            (Some(all), None) => {
                spmm::one_shot(cx, op, Batched::new(all, batch)?, spmm::Operands { alpha, b, beta, c })
            }
            (None, _) => singles.iter().enumerate().try_for_each(|(member, a)| {
                let c = c.with(()).part(member, 0..c.cols).with(c.data.reborrow());
                spmm::one_shot(cx, op, *a, spmm::Operands { alpha, b: b.part(member, 0..b.cols), beta, c })
            }),
        })
    }

    /// As [`Work::spmm`], for a typed routine's matrices of `width` columns, each with its leading dimension.
    pub fn typed_spmm(
        &mut self,
        ops: [Op; 2],
        scalars: [Data; 2],
        a: Sparse,
        width: usize,
        [b, c]: [(Data, usize); 2],
    ) -> Result {
        let (rows, inner) = ops[0].shape(a.shape().0, a.shape().1);
        let (b, c) = (
            Dense::by_columns(ops[1], (inner, width), b.1, b.0)?,
            Dense::by_columns(Op::None, (rows, width), c.1, c.0)?,
        );
        self.spmm(ops, scalars, a, None, [b, c])
    }

    /// Sets the values of each member of `a` to `α·op(U)·op(V) + β·old`.
    pub fn sddmm(&mut self, [u_op, v_op]: [Op; 2], [alpha, beta]: [Data; 2], [u, v]: [Dense; 2], a: Sparse) -> Result {
        let count = a.batch.count;
        let (u, v) = (self.dense(u, count)?.op(u_op), self.dense(v, count)?.op(v_op));
        let (calls, members) = if has_no_gaps(a) { (1, count) } else { (count, 1) };
        for first in 0..calls {
            let a = if calls > 1 { a.member(first) } else { a };
            let (mut all, len) = self.all_members(a)?;
            // A slot of ELL is a triplet once it has its row, and one that is padding has none.
            let rows = match all.layout {
                Layout::Ell { indices, .. } if members == 1 => Some((
                    self.map(indices.dtype(), len, |f, slot| {
                        (slot.div_rem(a.rows).1 + a.descr.base).when(f.input(indices).at(slot).above(-1))
                    })?,
                    indices,
                )),
                _ => None,
            };
            rows.iter().for_each(|(rows, cols)| all.layout = Layout::Coo { rows: rows.view(), cols: *cols });
            let values = self.dense_mut(Dense::vector(len, a.values)?, 1)?;
            let (u, v, batch) =
                (u.part(first, 0..u.cols), v.part(first, 0..v.cols), Batch { count: members, ..a.batch });
            self.scaled((alpha, Some(beta)), (values, 1), |cx, (alpha, beta), values| {
                spmm::sddmm_batch(cx, all, batch, values.data, Factors { alpha, u, v, beta })
            })?;
        }
        Ok(())
    }
}
