//! Seeded patterns that between them reach every layout.

use fastrand::Rng;

/// A pattern as the columns of each row, which may be unsorted and may repeat.
#[derive(Clone, Debug)]
pub(crate) struct Rows {
    pub cols: usize,
    pub rows: Vec<Vec<usize>>,
}

impl Rows {
    pub fn new(rows: usize, cols: usize, row: impl FnMut(usize) -> Vec<usize>) -> Self {
        Self { cols, rows: (0..rows).map(row).collect() }
    }

    pub fn full(rows: usize, cols: usize) -> Self {
        Self::new(rows, cols, |_| (0..cols).collect())
    }

    pub fn entries(&self) -> usize {
        self.rows.iter().map(Vec::len).sum()
    }

    fn scattered(rng: &mut Rng, rows: usize, cols: usize, mut len: impl FnMut(&mut Rng) -> usize) -> Self {
        Self::new(rows, cols, |_| (0..if cols == 0 { 0 } else { len(rng) }).map(|_| rng.usize(..cols)).collect())
    }

    /// A few diagonals, with an entry missing here and there.
    fn banded(rng: &mut Rng, rows: usize, cols: usize) -> Self {
        let mut diagonals: Vec<isize> =
            (0..rng.choice([1, 3, 7, 40]).unwrap_or(1)).map(|_| rng.isize(-50..50)).collect();
        diagonals.sort_unstable();
        Self::new(rows, cols, |row| {
            let columns = diagonals.iter().filter_map(|diagonal| row.checked_add_signed(*diagonal));
            columns.filter(|col| *col < cols && rng.u32(..20) > 0).collect()
        })
    }

    /// Groups of rows that share runs of columns.
    fn blocked(rng: &mut Rng, rows: usize, cols: usize) -> Self {
        let (block, mut shared) = (rng.usize(2..13), Vec::new());
        Self::new(rows, cols, |row| {
            if row % block == 0 {
                let starts = (0..rng.usize(1..5)).map(|_| rng.usize(..cols));
                shared = starts.flat_map(|start| start..cols.min(start + block)).collect();
            }
            shared.clone()
        })
    }

    /// Mostly short or empty rows, with a few that are long enough to be cut.
    fn skewed(rng: &mut Rng, rows: usize, cols: usize) -> Self {
        Self::scattered(rng, rows, cols, |rng| ((rng.f64() + 2e-4).powf(-1.1) - 1.0) as usize)
    }

    /// Diagonals, blocks, scattered and empty rows, and rows that span many tiles, one after another.
    pub fn mixed(rng: &mut Rng, cols: usize) -> Self {
        let mut rows = Self::banded(rng, 200, cols).rows;
        rows.push((0..cols.min(40_000)).collect());
        rows.extend(Self::blocked(rng, 100, cols).rows);
        rows.extend(Self::scattered(rng, 2, cols, |_| 2500).rows);
        rows.extend(Self::scattered(rng, 100, cols, |rng| rng.usize(..9)).rows);
        rows.extend(vec![Vec::new(); 70]);
        Self { cols, rows }
    }

    /// Any of the kinds, in any shape. More than 2¹⁶ columns defeat narrow indices.
    pub fn any(rng: &mut Rng) -> Self {
        let mut size = |large| {
            let limit = rng.choice([2, 10, 70, 700, large]).unwrap_or(large);
            rng.usize(limit / 2..=limit)
        };
        let (rows, cols) = (size(3000), size(150_000));
        match rng.u32(..8) {
            0 => Self::scattered(rng, rows, cols, |rng| rng.usize(..4)),
            1 => Self::scattered(rng, rows.min(300), cols, |rng| rng.usize(20..150)),
            2 | 3 => Self::banded(rng, rows, cols),
            4 => Self::blocked(rng, rows, cols),
            5 => Self::skewed(rng, rows, cols),
            6 => Self::scattered(rng, 20 * rows, cols, |rng| usize::from(rng.u32(..500) == 0) * rng.usize(..600)),
            _ => Self::mixed(rng, cols),
        }
    }
}
