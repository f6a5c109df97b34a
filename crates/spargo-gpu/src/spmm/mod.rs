//! Products with dense matrices on a GPU.

mod cuts;
mod entries;
mod gather;
mod panels;
mod sample;
mod terms;
mod totals;
mod walk;

use std::ops::RangeInclusive;

use spargo_core::{
    Number, Op, Pattern, Result, Storage, Structure,
    bands::{ALL_DIAGONALS, Bands, Geometry, Triplets, mirrored},
    spmm::{self, Batch, Dense, Factors, Reduction},
};

pub use self::cuts::Cuts;
use self::{gather::Shares, terms::TermsArgs};
use crate::{
    Span, Stream, Workspace, WorkspaceSize,
    spmv::{ValuesArgs, as_rows, staging},
};

/// The dense operands of a product, in device memory.
pub type Operands<'a> = spmm::Operands<Span<'a>, Span<'a>>;

/// Where a sparse matrix's entries lie. In a batch it is the first member, and the others' arrays follow its own.
#[derive(Clone, Copy)]
pub enum Entries<'a> {
    /// By rows.
    Bands(Bands<Span<'a>>),
    /// As listed. In SpMM, all members must share them, and their values too unless they are grouped by rows.
    Triplets(Triplets<Span<'a>>),
}

/// A sparse matrix or a batch of them, as a product reads it. If it is invalid, `C` is meaningless but nothing else is
/// harmed.
#[derive(Clone)]
pub struct Sparse<'a> {
    /// Where its entries lie.
    pub entries: Entries<'a>,
    /// The diagonals that count.
    pub diagonals: RangeInclusive<i64>,
    /// Its values.
    pub values: Span<'a>,
    /// What is done to it. Only a sum may transpose.
    pub op: Op,
    /// Its members.
    pub batch: Batch,
    /// Its long rows, if they are known. They must be those of its pattern, which all members then share.
    pub cuts: Option<Cuts<Span<'a>>>,
}

fn rows(pattern: Pattern<Span<'_>>) -> Entries<'_> {
    Entries::Bands(Structure::from(pattern).bands(|offsets| offsets).expect("CSR has bands"))
}

/// The product with a matrix that has no entries, which only applies β.
fn nothing(c: &Dense<Span<'_>>, batch: Batch) -> Sparse<'static> {
    let entries = Entries::Bands(Bands {
        geometry: Geometry::scalar((c.rows, 0), Default::default()),
        bounds: None,
        indices: None,
        mask: None,
    });
    Sparse {
        entries,
        diagonals: ALL_DIAGONALS,
        values: Span::UNUSED,
        op: Op::None,
        batch: Batch::sharing(batch.count),
        cuts: Some(Cuts::NONE),
    }
}

/// The workspace that [`multiply`] needs. No array is read.
pub fn workspace(stream: &Stream, a: &Sparse<'_>, reduction: Reduction, operands: &Operands<'_>) -> WorkspaceSize {
    match a.entries {
        Entries::Triplets(triplets) => {
            let (op, pattern, arrays) = staging(stream, a.op, triplets, a.values.dtype());
            workspace(stream, &Sparse { entries: rows(pattern), op, ..a.clone() }, reduction, operands).inside(&arrays)
        }
        Entries::Bands(_) if a.op.transposes() => WorkspaceSize::default(),
        Entries::Bands(bands) => {
            let terms = TermsArgs::new(bands, &a.diagonals, a.batch);
            Shares::new(stream, (terms, a.values.dtype(), a.batch.count), a.cuts, reduction, operands).needs()
        }
    }
}

/// Queues `C = α·op(A)·B + β·C`, with `reduction` in place of the sum.
///
/// For an extreme, `winners` gets the position among its member's values of each element's term, or −1, row by row.
///
/// # Safety
/// The layout and the operands must have passed their checks, and nothing else may use the outputs. If the op
/// transposes, `C` must be of an accumulating type.
pub unsafe fn multiply(
    stream: &Stream,
    workspace: &mut Workspace,
    a: Sparse<'_>,
    (reduction, winners): (Reduction, Option<Span<'_>>),
    operands: Operands<'_>,
) -> Result<()> {
    let (Operands { beta, c, .. }, members) = (operands, a.batch.count);
    if c.reach(members).is_empty() {
        return Ok(());
    }
    // SAFETY: as the caller promises.
    unsafe {
        let bands = match a.entries {
            Entries::Bands(bands) => bands,
            Entries::Triplets(triplets) => {
                let (op, csr, workspace) = as_rows(stream, workspace, a.op, triplets, a.values)?;
                let diagonals = if op == a.op { a.diagonals } else { mirrored(a.diagonals) };
                return multiply(
                    stream,
                    workspace,
                    Sparse { entries: rows(csr.pattern), diagonals, values: csr.values, op, ..a },
                    (reduction, winners),
                    operands,
                );
            }
        };
        let terms = TermsArgs::new(bands, &a.diagonals, a.batch);
        let matrix = (terms, ValuesArgs::direct(a.values, a.op.conjugates(), c.data.dtype()), members);
        if !a.op.transposes() {
            let shares = Shares::new(stream, (terms, a.values.dtype(), members), a.cuts, reduction, &operands);
            return shares.launch(stream, workspace, matrix.1, (reduction, winners), operands);
        }
        if beta != Number::Int(1) {
            // An input like the output has the lanes lie as suits that.
            let b = Dense { rows: 0, ..c };
            multiply(
                stream,
                workspace,
                nothing(&c, a.batch),
                (Reduction::Sum, None),
                Operands::new(b, c).scaled(1, beta),
            )?;
        }
        entries::scatter(stream, matrix, Operands { beta: Number::Int(1), ..operands })
    }
}

/// Queues `α·U·V + β·A` on the pattern of `A`, whose values are `values`. Padding is left alone.
///
/// # Safety
/// The layout and the factors must have passed their checks, and nothing else may use `values`.
pub unsafe fn sddmm(
    stream: &Stream,
    a: Entries<'_>,
    batch: Batch,
    values: Span<'_>,
    factors: Factors<Span<'_>>,
) -> Result<()> {
    let terms = match a {
        Entries::Bands(bands) => TermsArgs::new(bands, &ALL_DIAGONALS, batch),
        Entries::Triplets(triplets) => TermsArgs::listed(triplets, batch),
    };
    // SAFETY: as the caller promises.
    unsafe { sample::launch(stream, (terms, batch.count), values, factors) }
}
