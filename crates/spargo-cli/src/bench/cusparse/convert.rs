//! cuSPARSE's conversions. Each makes a new matrix, so what a routine leaves alone or sorts in place is copied.

use std::{ffi::c_int, ptr};

use anyhow::{Result, bail, ensure};
use spargo::{Array, Block, Context, Dtype, Format, Layout, MatrixRef, Order, Parts, Pattern, Storage, View};

use super::{BASE_ZERO, BY_ROWS, Cusparse, Handle, ROW_MAJOR, data_type, index_type, named};
use crate::bench::peer::{Cleanup, call, pointer};

const DEFAULT: c_int = 0;
const NUMERIC: c_int = 1;
const CSR2CSC_ALG1: c_int = 1;

/// Calls a routine with the handle and these arguments.
macro_rules! routine {
    ($self:ident, $name:expr, $($argument:expr),*) => {
        // SAFETY: the signature is the header's, and each array is live and as large as the routine's manual asks.
        unsafe { call!($self.peer.library, $name, $self.peer.handle, $($argument),*) }?
    };
}

pub(super) struct Converter<'a> {
    pub peer: &'a Cusparse,
    pub cx: &'a Context,
    pub a: MatrixRef<'a>,
}

impl Converter<'_> {
    /// The rows, the columns and the entries.
    fn sizes(&self) -> [c_int; 3] {
        [self.a.shape().0, self.a.shape().1, self.a.nnz()].map(|count| count as c_int)
    }

    fn new_array(&self, dtype: Dtype, len: usize) -> Result<(Array, Handle)> {
        let array = self.cx.allocate(dtype, len)?;
        Ok(pointer(&array).map(|pointer| (array, pointer))?)
    }

    /// New offsets, indices and values, and their addresses.
    fn new_lines(&self, lines: c_int, indices: usize, values: usize) -> Result<([Array; 3], [Handle; 3])> {
        let [a, b, c] = [(Dtype::I32, lines as usize + 1), (Dtype::I32, indices), (self.a.dtype(), values)]
            .map(|(dtype, len)| self.new_array(dtype, len));
        let (a, b, c) = (a?, b?, c?);
        Ok(([a.0, b.0, c.0], [a.1, b.1, c.1]))
    }

    fn copy(&self, array: View<'_>) -> Result<Array> {
        Ok(self.cx.cast(array, array.dtype())?)
    }

    /// The values in the order that `sort` leaves in a permutation, given that and a buffer of `bytes`.
    fn sorted_values(&self, bytes: usize, sort: impl FnOnce(Handle, Handle) -> Result<()>) -> Result<Array> {
        let (len, dtype, mut sparse) = (self.a.nnz(), self.a.dtype(), ptr::null_mut());
        let (order, (_buffer, buffer), (values, into)) =
            (self.cx.sequence(Dtype::I32, len)?, self.new_array(Dtype::I8, bytes)?, self.new_array(dtype, len)?);
        sort(pointer(&order)?, buffer)?;
        // SAFETY: the signature is the header's, and the arrays outlive the descriptor.
        unsafe {
            call!(
                self.peer.library,
                "cusparseCreateSpVec",
                &mut sparse,
                len as i64,
                len as i64,
                pointer(&order)?,
                into,
                index_type(&order),
                BASE_ZERO,
                data_type(dtype)
            )
        }?;
        let (_sparse, (dense, _dense)) =
            (self.peer.owning("cusparseDestroySpVec", sparse), self.peer.vector(self.a.parts().values)?);
        routine!(self, "cusparseGather", dense, sparse);
        Ok(values)
    }

    fn of_triplets(&self, rows: View<'_>, cols: View<'_>, is_shuffled: bool, to: Format) -> Result<Parts<Array>> {
        let ([m, n, len], cols, mut bytes) = (self.sizes(), self.copy(cols)?, 0usize);
        let sorted = is_shuffled.then(|| self.copy(rows)).transpose()?;
        let (row_pointer, col_pointer) = (pointer(sorted.as_ref().map_or(rows, Array::view))?, pointer(&cols)?);
        let values = if is_shuffled {
            routine!(self, "cusparseXcoosort_bufferSizeExt", m, n, len, row_pointer, col_pointer, &mut bytes);
            self.sorted_values(bytes, |order, buffer| {
                Ok(routine!(self, "cusparseXcoosortByRow", m, n, len, row_pointer, col_pointer, order, buffer))
            })?
        } else {
            self.copy(self.a.parts().values)?
        };
        match (sorted, to) {
            (Some(rows), Format::Coo) => Ok(Parts::coo(self.a.shape(), rows, cols, values)),
            (_rows, _) => {
                let (offsets, into) = self.new_array(Dtype::I32, m as usize + 1)?;
                routine!(self, "cusparseXcoo2csr", row_pointer, len, m, into, BASE_ZERO);
                Ok(Parts::csr(self.a.shape(), offsets, cols, values))
            }
        }
    }

    fn dense(&self, values: View<'_>) -> Result<(Handle, Cleanup<impl FnMut() + use<'_>>)> {
        let (mut dense, (rows, cols)) = (ptr::null_mut(), self.a.shape());
        // SAFETY: the signature is the header's, and `dense` is a live output.
        unsafe {
            call!(
                self.peer.library,
                "cusparseCreateDnMat",
                &mut dense,
                rows as i64,
                cols as i64,
                cols as i64,
                pointer(values)?,
                data_type(values.dtype()),
                ROW_MAJOR
            )
        }?;
        Ok((dense, self.peer.owning("cusparseDestroyDnMat", dense)))
    }

    fn of_dense(&self) -> Result<Parts<Array>> {
        let ((rows, cols), values) = (self.a.shape(), self.a.parts().values);
        let ((offsets, to_offsets), (dense, _dense)) = (self.new_array(Dtype::I32, rows + 1)?, self.dense(values)?);
        let sparse = self
            .peer
            .csr(Pattern::new(rows, cols, offsets.view(), offsets.view().slice(0..0)?), values.slice(0..0)?)?;
        let (_sparse, mut bytes, mut sizes) = (self.peer.owning("cusparseDestroySpMat", sparse), 0usize, [0i64; 3]);
        routine!(self, "cusparseDenseToSparse_bufferSize", dense, sparse, DEFAULT, &mut bytes);
        let ((_buffer, buffer), [m, n, len]) = (self.new_array(Dtype::I8, bytes)?, sizes.each_mut());
        routine!(self, "cusparseDenseToSparse_analysis", dense, sparse, DEFAULT, buffer);
        // SAFETY: the signature is the header's, and the outputs are live.
        unsafe { call!(self.peer.library, "cusparseSpMatGetSize", sparse, m, n, len) }?;
        let ((indices, to_indices), (values, to_values)) =
            (self.new_array(Dtype::I32, sizes[2] as usize)?, self.new_array(self.a.dtype(), sizes[2] as usize)?);
        // SAFETY: the signature is the header's, and the arrays outlive the descriptor.
        unsafe { call!(self.peer.library, "cusparseCsrSetPointers", sparse, to_offsets, to_indices, to_values) }?;
        routine!(self, "cusparseDenseToSparse_convert", dense, sparse, DEFAULT, buffer);
        Ok(Parts::csr((rows, cols), offsets, indices, values))
    }

    fn group_blocks(
        &self,
        [offsets, indices, values]: [Handle; 3],
        block: Block,
        is_square: bool,
    ) -> Result<Parts<Array>> {
        let ([m, n, _], size, general, dtype) =
            (self.sizes(), block.height as c_int, self.peer.general, self.a.dtype());
        let ((new_offsets, to_offsets), mut bytes, mut blocks) =
            (self.new_array(Dtype::I32, (m / size) as usize + 1)?, 0 as c_int, 0 as c_int);
        if !is_square {
            routine!(
                self,
                &named(dtype, "csr2gebsr_bufferSize"),
                BY_ROWS,
                m,
                n,
                general,
                values,
                offsets,
                indices,
                size,
                size,
                &mut bytes
            );
        }
        let (_buffer, buffer) = self.new_array(Dtype::I8, bytes as usize)?;
        match is_square {
            true => routine!(
                self,
                "cusparseXcsr2bsrNnz",
                BY_ROWS,
                m,
                n,
                general,
                offsets,
                indices,
                size,
                general,
                to_offsets,
                &mut blocks
            ),
            false => routine!(
                self,
                "cusparseXcsr2gebsrNnz",
                BY_ROWS,
                m,
                n,
                general,
                offsets,
                indices,
                general,
                to_offsets,
                size,
                size,
                &mut blocks,
                buffer
            ),
        }
        let ((new_indices, to_indices), (new_values, to_values)) =
            (self.new_array(Dtype::I32, blocks as usize)?, self.new_array(dtype, blocks as usize * block.area())?);
        match is_square {
            true => routine!(
                self,
                &named(dtype, "csr2bsr"),
                BY_ROWS,
                m,
                n,
                general,
                values,
                offsets,
                indices,
                size,
                general,
                to_values,
                to_offsets,
                to_indices
            ),
            false => routine!(
                self,
                &named(dtype, "csr2gebsr"),
                BY_ROWS,
                m,
                n,
                general,
                values,
                offsets,
                indices,
                general,
                to_values,
                to_offsets,
                to_indices,
                size,
                size,
                buffer
            ),
        }
        Ok(Parts::new(self.a.shape(), Layout::Bsr { block, offsets: new_offsets, indices: new_indices }, new_values))
    }

    fn of_rows(&self, pattern: Pattern<View<'_>>, to: Format, is_square: bool) -> Result<Parts<Array>> {
        let ([m, n, len], shape, from, mut bytes) = (self.sizes(), self.a.shape(), self.a.parts().values, 0usize);
        let (offsets, indices, values) = (pointer(pattern.offsets)?, pointer(pattern.indices)?, pointer(from)?);
        Ok(match to {
            Format::Csc => {
                let ([a, b, c], [to_offsets, to_indices, to_values]) = self.new_lines(n, from.len(), from.len())?;
                let step = |name, last: Handle| -> Result<()> {
                    routine!(
                        self,
                        name,
                        m,
                        n,
                        len,
                        values,
                        offsets,
                        indices,
                        to_values,
                        to_offsets,
                        to_indices,
                        data_type(from.dtype()),
                        NUMERIC,
                        BASE_ZERO,
                        CSR2CSC_ALG1,
                        last
                    );
                    Ok(())
                };
                step("cusparseCsr2cscEx2_bufferSize", ptr::from_mut(&mut bytes).cast())?;
                let (_buffer, buffer) = self.new_array(Dtype::I8, bytes)?;
                step("cusparseCsr2cscEx2", buffer).map(|()| Parts::csc(shape, a, b, c))?
            }
            Format::Csr => {
                let sorted = self.copy(pattern.indices)?;
                routine!(self, "cusparseXcsrsort_bufferSizeExt", m, n, len, offsets, indices, &mut bytes);
                let values = self.sorted_values(bytes, |order, buffer| {
                    Ok(routine!(
                        self,
                        "cusparseXcsrsort",
                        m,
                        n,
                        len,
                        self.peer.general,
                        offsets,
                        pointer(&sorted)?,
                        order,
                        buffer
                    ))
                })?;
                Parts::csr(shape, self.copy(pattern.offsets)?, sorted, values)
            }
            Format::Coo => {
                let (rows, into) = self.new_array(Dtype::I32, from.len())?;
                routine!(self, "cusparseXcsr2coo", offsets, len, m, into, BASE_ZERO);
                Parts::coo(shape, rows, self.copy(pattern.indices)?, self.copy(from)?)
            }
            Format::Bsr(block) => self.group_blocks([offsets, indices, values], block, is_square)?,
            _ => {
                let (elements, sparse) =
                    (self.cx.allocate(from.dtype(), shape.0 * shape.1)?, self.peer.csr(pattern, from)?);
                let (_sparse, (dense, _dense)) =
                    (self.peer.owning("cusparseDestroySpMat", sparse), self.dense(elements.view())?);
                routine!(self, "cusparseSparseToDense_bufferSize", sparse, dense, DEFAULT, &mut bytes);
                let (_buffer, buffer) = self.new_array(Dtype::I8, bytes)?;
                routine!(self, "cusparseSparseToDense", sparse, dense, DEFAULT, buffer);
                Parts::dense(shape, Order::RowMajor, elements)
            }
        })
    }

    fn of_blocks(&self, pattern: Pattern<View<'_>>, block: Block, to: Format, is_square: bool) -> Result<Parts<Array>> {
        let [m, n, blocks, size] =
            [pattern.rows, pattern.cols, pattern.indices.len(), block.height].map(|count| count as c_int);
        let (offsets, indices, values) =
            (pointer(pattern.offsets)?, pointer(pattern.indices)?, pointer(self.a.parts().values)?);
        let (len, dtype, general, mut bytes) = (self.a.nnz(), self.a.dtype(), self.peer.general, 0 as c_int);
        if to == Format::Csr {
            let ([a, b, c], [to_offsets, to_indices, to_values]) = self.new_lines(m * size, len, len)?;
            match is_square {
                true => routine!(
                    self,
                    &named(dtype, "bsr2csr"),
                    BY_ROWS,
                    m,
                    n,
                    general,
                    values,
                    offsets,
                    indices,
                    size,
                    general,
                    to_values,
                    to_offsets,
                    to_indices
                ),
                false => routine!(
                    self,
                    &named(dtype, "gebsr2csr"),
                    BY_ROWS,
                    m,
                    n,
                    general,
                    values,
                    offsets,
                    indices,
                    size,
                    size,
                    general,
                    to_values,
                    to_offsets,
                    to_indices
                ),
            }
            return Ok(Parts::csr(self.a.shape(), a, b, c));
        }
        let ([a, b, c], [to_offsets, to_indices, to_values]) = self.new_lines(n, blocks as usize, len)?;
        routine!(
            self,
            &named(dtype, "gebsr2gebsc_bufferSize"),
            m,
            n,
            blocks,
            values,
            offsets,
            indices,
            size,
            size,
            &mut bytes
        );
        let (_buffer, buffer) = self.new_array(Dtype::I8, bytes as usize)?;
        routine!(
            self,
            &named(dtype, "gebsr2gebsc"),
            m,
            n,
            blocks,
            values,
            offsets,
            indices,
            size,
            size,
            to_values,
            to_indices,
            to_offsets,
            NUMERIC,
            BASE_ZERO,
            buffer
        );
        Ok(Parts::new(self.a.shape(), Layout::Bsc { block, offsets: a, indices: b }, c))
    }

    /// One of the benchmark's conversions.
    pub fn convert(&self, is_shuffled: bool, to: Format, is_square: bool) -> Result<Parts<Array>> {
        let structure = self.a.parts().structure;
        ensure!(
            structure.index_types().0 == Dtype::I32 && c_int::try_from(self.a.nnz()).is_ok(),
            "the matrix needs 64-bit offsets"
        );
        match (structure.layout, structure.compressed()) {
            (Layout::Coo { rows, cols }, _) => self.of_triplets(rows, cols, is_shuffled, to),
            (Layout::Csr { .. }, Some((pattern, ..))) => self.of_rows(pattern, to, is_square),
            (Layout::Bsr { block, .. }, Some((pattern, ..))) => self.of_blocks(pattern, block, to, is_square),
            (Layout::Dense { .. }, _) => self.of_dense(),
            _ => bail!("no conversion from {:?} is timed", self.a.format()),
        }
    }
}
