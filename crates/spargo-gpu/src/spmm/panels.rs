//! Dense matrices as the kernels read and write them: a run of columns to a lane, in one load where they allow it.

use cubecl::prelude::*;
use spargo_core::{Dtype, Number, Storage, spmm::Dense};

use crate::{
    cube::{
        memory::{Reuse, load_if, store_once},
        number::{self, Sum},
    },
    runtime::{Span, params},
};

define_scalar!(pub(super) SourcePart);
define_size!(pub(super) SourceLanes);
define_scalar!(pub(super) TargetPart);
define_size!(pub(super) TargetLanes);

/// Whether the elements of a row lie closer together than those of a column.
pub(super) fn is_across(matrix: &Dense<Span<'_>>) -> bool {
    matrix.strides.1.unsigned_abs() <= matrix.strides.0.unsigned_abs()
}

/// The most elements of `matrix` that one load can take, in every row and member.
pub(super) fn widest_pack(matrix: &Dense<Span<'_>>) -> usize {
    let dtype = matrix.data.dtype();
    let sizes = [matrix.cols, matrix.first, matrix.strides.0.unsigned_abs(), matrix.step.unsigned_abs()];
    let fits = |&pack: &usize| {
        pack * dtype.parts() <= 4
            && pack * dtype.size() <= 16
            && sizes.iter().all(|size| size.is_multiple_of(pack))
            && matrix.data.packed(pack).is_some()
    };
    [4, 2].into_iter().find(fits).filter(|_| matrix.strides.1 == 1).unwrap_or(1)
}

params! {
    /// Its positions count packs.
    pub(super) struct Source(SourceArgs) {
        data: Box<[Vector<SourcePart, SourceLanes>]>,
        first: usize,
        row_stride: usize,
        col_stride: usize,
        step: usize,
        cols: usize,
        conjugate: bool,
    }
    comptime {
        dtype: Dtype,
        pack: usize,
    }
}

impl<'a> SourceArgs<'a> {
    /// For lanes that take `depth` columns each. They do so in one load if `pack` is at least that.
    pub fn new(matrix: Dense<Span<'a>>, depth: usize, pack: usize) -> Self {
        let pack = if pack >= depth { depth } else { 1 };
        let in_packs = |distance: isize| (distance / pack as isize) as usize;
        Self {
            data: matrix.data.packed(pack).unwrap_or(matrix.data),
            first: matrix.first / pack,
            row_stride: in_packs(matrix.strides.0),
            col_stride: matrix.strides.1 as usize,
            step: in_packs(matrix.step),
            cols: matrix.cols,
            conjugate: matrix.conjugates,
            dtype: matrix.data.dtype(),
            pack,
        }
    }
}

/// Stands for the start of a row of zeros.
#[cube]
pub(super) fn nowhere() -> usize {
    !0usize.runtime()
}

#[cube]
impl Source {
    pub fn start(&self, member: usize, row: usize) -> usize {
        self.first + member * self.step + row * self.row_stride
    }

    /// Sets `depth` elements of `into`, from `at` on, to those of the row at `start` from `col` on. Past the last column
    /// they repeat it.
    pub fn load(
        &self,
        start: usize,
        col: usize,
        into: &mut Array<Sum>,
        #[comptime] at: usize,
        #[comptime] depth: usize,
    ) {
        let live = start != nowhere();
        if comptime![self.pack > 1] {
            let position = start + min(col, self.cols - 1) / comptime![self.pack];
            let pack = load_if(&self.data, position, 0usize, live, Reuse::Likely);
            #[unroll]
            for index in 0..depth {
                into[at + index] = number::unpack(pack, index, self.dtype);
            }
        } else {
            #[unroll]
            for index in 0..depth {
                let position = start + min(col + index, self.cols - 1) * self.col_stride;
                into[at + index] = number::load(&self.data, position, 0usize, live, self.dtype, Reuse::Likely);
            }
        }
    }

    pub fn oriented(&self, element: Sum) -> Sum {
        number::conjugate_if(element, self.conjugate)
    }
}

params! {
    /// A matrix that becomes `α·sums + β·old`.
    pub(super) struct Target(TargetArgs) {
        data: Box<[Vector<TargetPart, TargetLanes>]>,
        first: usize,
        row_stride: usize,
        col_stride: usize,
        step: usize,
        cols: usize,
        alpha: Sum,
        beta: Sum,
        scales: bool,
        reads_old: bool,
    }
    comptime {
        dtype: Dtype,
        pack: usize,
    }
}

impl<'a> TargetArgs<'a> {
    pub fn new(matrix: Dense<Span<'a>>, depth: usize, alpha: Number, beta: Number) -> Self {
        let SourceArgs { data, first, row_stride, col_stride, step, cols, dtype, pack, .. } =
            SourceArgs::new(matrix, depth, widest_pack(&matrix));
        let (scales, reads_old, sum) = (alpha != Number::Int(1), beta != Number::Int(0), dtype.accumulator());
        Self {
            data,
            first,
            row_stride,
            col_stride,
            step,
            cols,
            alpha: (alpha, sum),
            beta: (beta, sum),
            scales,
            reads_old,
            dtype,
            pack,
        }
    }
}

#[cube]
impl Target {
    fn combine(&self, sum: Sum, old: Sum) -> Sum {
        number::mul_add_if(self.reads_old, self.beta, old, select(self.scales, number::mul(self.alpha, sum), sum))
    }

    /// Writes `depth` sums to `row` from `col` on, as far as it goes. The row must exist, even if not `live`.
    pub fn put(
        &mut self,
        member: usize,
        row: usize,
        col: usize,
        sums: &Array<Sum>,
        live: bool,
        #[comptime] depth: usize,
    ) {
        let start = self.first + member * self.step + row * self.row_stride;
        if comptime![self.pack > 1] {
            let position = start + min(col, self.cols - 1) / comptime![self.pack];
            if live && col < self.cols {
                let mut pack = Vector::<TargetPart, TargetLanes>::cast_from(0u32);
                if self.reads_old {
                    pack = self.data[position];
                }
                #[unroll]
                for index in 0..depth {
                    let result = self.combine(sums[index], number::unpack(pack, index, self.dtype));
                    number::insert(&mut pack, index, result, self.dtype);
                }
                store_once(&mut self.data, position, pack);
            }
        } else {
            #[unroll]
            for index in 0..depth {
                let position = start + min(col + index, self.cols - 1) * self.col_stride;
                if live && col + index < self.cols {
                    let old = number::load(&self.data, position, 0usize, self.reads_old, self.dtype, Reuse::Likely);
                    let result = self.combine(sums[index], old);
                    number::store(&mut self.data, position, result, self.dtype);
                }
            }
        }
    }
}
