//! Dense matrices as the kernels read and write them.

use spargo_core::{HostSlice, HostSliceMut, Number, Result, Storage, Strided, spmm::Dense, with_type, zeroed};

use crate::{
    Cpu,
    arena::LINE,
    dense::{Output, convert},
    lanes::{LANES, Sum},
};

/// The most columns that are copied at a time. Few keep the copy in the cache.
const COPIED: usize = 4 * LANES;

/// A larger `C` would only push `B` out of the cache.
const CACHED: usize = 12 << 20;

/// Sets `into` to the elements of the first member's rows from `first` on, one row after another.
pub(super) fn copy_rows<T: Sum>(matrix: &Dense<HostSlice<'_>>, first: usize, into: &mut [T]) {
    let (down, across) = matrix.strides;
    with_type!(matrix.data.dtype(), X => {
            let data: &[X] = bytemuck::cast_slice(matrix.data.bytes());
            if across == 1 && (down == matrix.cols as isize || into.len() == matrix.cols) {
    into.iter_mut().zip(&data[matrix.position(0, first, 0)..]).for_each(|(to, element)| *to = convert(*element));
    } else if down == 1 && into.len() > matrix.cols {
                for col in 0..matrix.cols {
                    let column = &data[matrix.position(0, first, col)..];
                    into.chunks_exact_mut(matrix.cols).zip(column).for_each(|(row, element)| row[col] = convert(*element));
                }
            } else {
                for (row, into) in (first..).zip(into.chunks_mut(matrix.cols.max(1))) {
                    let start = matrix.position(0, row, 0);
                    (0isize..).zip(into).for_each(|(col, to)| *to = convert(data[start.wrapping_add_signed(col * across)]));
                }
            }
        });
    if matrix.conjugates {
        into.iter_mut().for_each(|element| *element = element.conjugate());
    }
}

/// Whether each row is adjacent elements of `T`.
pub(super) fn is_ready<T: Sum>(matrix: &Dense<HostSlice<'_>>) -> bool {
    (matrix.strides.1 == 1 || matrix.cols <= 1)
        && matrix.data.dtype() == T::DTYPE
        && !(matrix.conjugates && T::DTYPE.is_complex())
}

/// Some columns of `B`, with each row as adjacent elements of `T`. At least a pack can be read from the start of each.
pub(super) struct Panel<'a, T> {
    pub data: &'a [T],
    pub first: usize,
    pub stride: usize,
    pub rows: usize,
    pub cols: usize,
}

impl<'a, T: Sum> Panel<'a, T> {
    /// The columns that one panel takes: all, unless they have to be copied, which may take `room` bytes.
    pub fn width(b: &Dense<HostSlice<'_>>, room: usize) -> usize {
        if is_ready::<T>(b) { b.cols } else { (room / size_of::<T>() / b.rows.max(1)).clamp(1, COPIED) }
    }

    /// `b` itself if it is ready, and otherwise its copy in `copy`.
    pub fn new(cpu: &Cpu, b: Dense<HostSlice<'a>>, copy: &'a mut Vec<T>) -> Result<Self> {
        // The rows that are turned at a time, which stay in the nearest cache, and how many of those a thread takes.
        const TILE: usize = 1 << 7;
        const TILES: usize = 16;
        if is_ready::<T>(&b)
            && (Dense { cols: b.cols.max(LANES), strides: (b.strides.0, 1), ..b }).check_bounds("B", 1).is_ok()
        {
            return Ok(Self {
                data: b.data.typed()?,
                first: b.first,
                stride: b.strides.0 as usize,
                rows: b.rows,
                cols: b.cols,
            });
        }
        if copy.len() < b.rows * b.cols + LANES {
            *copy = zeroed(b.rows * b.cols + LANES)?;
        }
        let shares = copy[..b.rows * b.cols].chunks_mut(TILES * TILE * b.cols).enumerate().collect();
        cpu.team.each(shares, |(share, rows): (usize, &mut [T])| {
            (TILES * share..)
                .zip(rows.chunks_mut(TILE * b.cols))
                .for_each(|(part, into)| copy_rows(&b, part * TILE, into));
        });
        Ok(Self { data: copy, first: 0, stride: b.cols, rows: b.rows, cols: b.cols })
    }
}

/// `C`, of which several threads write different rows.
pub(super) struct Target<'a, T> {
    shape: Dense<()>,
    /// All of its array.
    output: Output<'a, T>,
}

impl<'a, T: Sum> Target<'a, T> {
    pub fn new(c: Dense<HostSliceMut<'a>>, alpha: Number, beta: Number) -> Result<Self> {
        c.check_output("C", 1)?;
        Ok(Self { shape: c.with(()), output: Output::new(Strided::whole(c.data), alpha, beta)? })
    }

    /// Where column `col` starts and the two strides, if sums can be written there as they are.
    pub fn direct(&self, col: usize) -> Option<(*mut T, usize, usize)> {
        let (down, across) = self.shape.strides;
        Some((self.output.direct()?.wrapping_add(self.shape.position(0, 0, col)), down as usize, across as usize))
    }

    /// Whether `width` columns from `col` on are all of a `C` that is too large for the cache, and aligned for streaming.
    pub fn streams(&self, col: usize, width: usize) -> bool {
        self.direct(col).is_some_and(|(start, down, across)| start.addr() % 16 == 0 && (down, across) == (width, 1))
            && width * size_of::<T>() >= 2 * LINE
            && self.shape.rows * width * size_of::<T>() > CACHED
    }

    /// Sets the elements of `row` from `col` on to `α·sums + β·old`.
    ///
    /// # Safety
    /// They must be elements of `C`, and no other thread may use them.
    #[inline(always)]
    pub unsafe fn put(&self, row: usize, col: usize, sums: &[T]) {
        let first = self.shape.position(0, row, col);
        // SAFETY: as the caller promises; `new` has checked that no two elements are one.
        unsafe {
            if self.shape.strides.1 != 1 {
                return self.output.put_apart(first, self.shape.strides.1, sums);
            }
            match self.output.rows(first, sums.len()).filter(|_| self.output.is_plain()) {
                Some(elements) => elements.copy_from_slice(sums),
                None => self.output.put(first, sums),
            }
        }
    }
}
