//! Puts entries in CSR order: a counting sort by row, then a sort of the rows that need one.

mod counting;
mod rows;

use spargo_core::{Arranged, Csr, Disorder, Dtype, HostSlice, HostVec, Index, Pattern, Result, Storage, with_type};

use crate::{Cpu, duplicate};

/// Evaluates `$body` with `$N` as the bytes in one element of `$dtype`, so that values move without their type.
macro_rules! with_size {
    ($dtype:expr, $N:ident => $body:expr) => {
        with_size!($dtype, $N => $body, 1, 2, 4, 8, 16)
    };
    ($dtype:expr, $N:ident => $body:expr, $($size:literal),*) => {
        match $dtype.size() {
            $($size => {
                const $N: usize = $size;
                $body
            })*
            size => unreachable!("no element has {size} bytes"),
        }
    };
}
pub(crate) use with_size;

fn positions(len: usize) -> Result<HostVec> {
    let mut array = HostVec::zeroed(Dtype::index_for(len), len)?;
    with_type!(array.dtype(), P in [i32, i64] => {
        array.view_mut().typed::<P>()?.iter_mut().enumerate().for_each(|(position, to)| *to = P::at(position));
    });
    Ok(array)
}

/// Arranges `entries`, with their `values` or else their positions.
///
/// A transpose comes out sorted, so if `ignores_repeats`, it is not read again to look for them.
pub fn arrange(
    cpu: &Cpu,
    entries: Disorder<HostSlice<'_>>,
    values: Option<HostSlice<'_>>,
    ignores_repeats: bool,
) -> Result<Arranged<HostVec>> {
    let (rows, cols, len) = entries.sizes();
    let own = values.is_none().then(|| positions(len)).transpose()?;
    let values = values.or(own.as_ref().map(HostVec::view)).expect("one of the two");
    let mut csr = match entries {
        Disorder::Rows(pattern) => Csr { pattern, values }.try_map(|array| duplicate(cpu, *array))?,
        Disorder::Transposed(pattern) => {
            // The new indices take the type of the old ones, so that must hold them.
            let wide = (!Dtype::index_for(cols).fits(pattern.indices.dtype()))
                .then(|| pattern.indices.cast(Dtype::I64))
                .transpose()?;
            let pattern = Pattern { indices: wide.as_ref().map_or(pattern.indices, HostVec::view), ..pattern };
            counting::group(cpu, (rows, cols), pattern.indices, counting::Columns::Owners(pattern), values)?
        }
        Disorder::Triplets(shape, rows, cols) => {
            counting::group(cpu, shape, rows, counting::Columns::Listed(cols), values)?
        }
    };
    let is_done = ignores_repeats && matches!(entries, Disorder::Transposed(_));
    Ok(Arranged { has_repeats: !is_done && rows::sort(cpu, &mut csr)?, csr })
}
