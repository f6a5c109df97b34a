//! Choosing how to pack a matrix, from its structure alone.

use spargo_core::{
    Number, Result, Storage,
    spmv::{PlanOptions, Strategy, percent},
};

use super::{
    pieces::{LinesArgs, Pieces},
    profile::Profile,
    survey::{DIAGONAL_SLICES, LEFTOVER_ENTRIES, Limits, Survey},
};
use crate::{
    Span, Stream,
    cube::{bits::BitsArgs, rows::RowsArgs},
};

/// The most that a packed copy may take, in sixteenths of the CSR arrays.
const SIZE_LIMIT: usize = 19;
/// An allowance that no slice exceeds.
const ANY_COST: usize = 1 << 12;

/// Slices, and the lines that they hold where those are not the rows in order.
pub(super) struct Choice {
    pub survey: Survey,
    pub pieces: Option<Pieces>,
}

impl Choice {
    pub fn describe(&self, entries: usize) -> (Strategy, String) {
        let Survey { totals, slices, lane_bits, .. } = self.survey;
        let (lanes, diagonal) = (1 << lane_bits, totals[DIAGONAL_SLICES]);
        if let Some(Pieces { pieces, joins, .. }) = &self.pieces {
            let cut = joins.len() / 4;
            let mut reason = String::from("rows differ in length, so they are sorted");
            if cut > 0 {
                reason += &format!(", and the longest {cut} are cut into {pieces} pieces");
            }
            return (Strategy::SortedSlices, reason);
        }
        let reason = format!(
            "rows are of like length, with {lanes} of the lanes each; {} of {slices} slices are diagonal; {} of the entries are \
             left to tiles",
            percent(diagonal, slices),
            percent(totals[LEFTOVER_ENTRIES], entries),
        );
        (if 2 * diagonal > slices { Strategy::Diagonals } else { Strategy::Slices }, reason)
    }
}

/// A valid matrix that is to be packed.
struct Candidate<'a> {
    stream: &'a Stream,
    pattern: RowsArgs<'a>,
    values: BitsArgs<'a>,
    limits: Limits,
    csr_bytes: usize,
}

impl Candidate<'_> {
    fn survey(&self, pieces: Option<Pieces>, limits: Limits) -> Result<Choice> {
        let lines = LinesArgs::new(&self.pattern, pieces.as_ref().and_then(|pieces| pieces.bounds.as_ref()));
        Ok(Choice { survey: Survey::new(self.stream, self.pattern, lines, self.values, limits)?, pieces })
    }

    fn is_small_enough(&self, Choice { survey, pieces }: &Choice) -> bool {
        let value_size = self.limits.value_size;
        let tiles = survey.totals[LEFTOVER_ENTRIES] * (value_size + self.pattern.indices.dtype().size());
        let lines =
            pieces.as_ref().map_or(4 * survey.leftover_rows, |pieces| pieces.targets.size() + pieces.joins.size());
        (survey.size(value_size) + tiles + lines) * 16 <= self.csr_bytes * SIZE_LIMIT
    }

    fn is_cached(&self) -> bool {
        self.csr_bytes < self.stream.hardware().cache
    }

    /// Slices of the rows in order, with tiles for those that would cost too much.
    fn in_order(&self) -> Result<Option<Choice>> {
        // Padding costs little while the matrix stays in cache, and one layout is quicker there than two.
        let choice = self.survey(None, Limits { allowance: if self.is_cached() { 64 } else { 17 }, ..self.limits })?;
        let is_good = 2 * choice.survey.totals[LEFTOVER_ENTRIES] <= self.pattern.room && self.is_small_enough(&choice);
        Ok(is_good.then_some(choice))
    }

    /// Slices of rows that are sorted by length, and cut if any is long.
    fn sorted(&self, Profile { longest, cuts, .. }: Profile) -> Result<Choice> {
        let limits = Limits { diagonals: false, ..self.limits };
        if longest <= limits.max_steps << limits.lane_bits {
            return self.survey(Some(Pieces::new(self.stream, self.pattern, None)?), limits);
        }
        let limits = Limits { lane_bits: piece_lane_bits(&self.pattern), max_steps: cuts.piece, ..limits };
        self.survey(Some(Pieces::new(self.stream, self.pattern, Some(cuts))?), limits)
    }

    fn choose(&self, profile: Profile, strategy: Option<Strategy>) -> Result<Option<Choice>> {
        let (RowsArgs { rows, room: entries, .. }, limits) = (self.pattern, self.limits);
        let can_sort = i32::try_from(rows + entries).is_ok();
        match strategy {
            Some(Strategy::Tiles | Strategy::NarrowTiles) => return Ok(None),
            Some(Strategy::SortedSlices) if can_sort => return self.sorted(profile).map(Some),
            Some(Strategy::Diagonals) => return self.survey(None, Limits { lane_bits: 0, ..limits }).map(Some),
            Some(_) => return self.survey(None, Limits { diagonals: false, ..limits }).map(Some),
            None => {}
        }
        let (padded, sliced) = (profile.steps * self.stream.hardware().plane, entries - profile.overlong);
        let is_regular = 8 * profile.overlong <= entries
            && match self.is_cached() {
                true => padded <= 2 * sliced && padded * (limits.value_size + 2) * 16 <= self.csr_bytes * SIZE_LIMIT,
                false => 8 * padded <= 9 * sliced,
            };
        // One cube adds up all the pieces of a row, and must not outlast the rest of the product.
        let can_sort = can_sort && profile.longest / profile.cuts.piece <= (entries / 2048).max(4096);
        let may_slice = 2 * profile.overlong <= entries;
        if may_slice
            && (is_regular || !can_sort)
            && let Some(choice) = self.in_order()?
        {
            return Ok(Some(choice));
        }
        Ok(can_sort.then(|| self.sorted(profile)).transpose()?.filter(|choice| self.is_small_enough(choice)))
    }
}

/// Several lanes to a piece read `x` more densely, but would waste most of themselves on short rows.
fn piece_lane_bits(pattern: &RowsArgs<'_>) -> usize {
    if pattern.room > 256 * pattern.rows { 2 } else { 0 }
}

/// The one value of a matrix whose values need not be stored, and the slices that are worth having.
///
/// `pattern` must be valid, and its entry `i` must have the value `values[order[i]]`.
pub(super) fn choose(
    stream: &Stream,
    pattern: RowsArgs<'_>,
    (values, order): (Span<'_>, Option<Span<'_>>),
    csr_bytes: usize,
    options: PlanOptions,
) -> Result<(Option<Number>, Option<Choice>)> {
    let (hardware, RowsArgs { rows, cols, room: entries, .. }) = (stream.hardware(), pattern);
    // Each row gets enough lanes to keep its steps few, and more if the device would otherwise idle.
    let wants_more = |&bits: &usize| {
        let steps = entries / (rows.max(1) << bits);
        steps > 32 || steps > 4 && rows << bits < hardware.units / 2
    };
    let lane_bits = (0..hardware.plane.ilog2() as usize).take_while(wants_more).count();
    // The longest slice must not outlast the rest of the product.
    let max_steps = (entries / (hardware.units / 8)).clamp(24, 512);
    let piece = (2 * entries / hardware.units).next_multiple_of(8).clamp(8, 32) << piece_lane_bits(&pattern);
    let compared = values.slice(0..if options.updatable { 0 } else { values.len() });
    let profile = Profile::new(stream, pattern, compared, piece, (lane_bits, max_steps))?;
    let constant = profile.constant;
    if rows == 0 || i32::try_from(cols).is_err() {
        return Ok((constant, None));
    }
    let value_size = if constant.is_some() { 0 } else { values.dtype().size() };
    let shares_values = !options.updatable && value_size > 0;
    let limits = Limits { lane_bits, max_steps, allowance: ANY_COST, diagonals: true, shares_values, value_size };
    let candidate = Candidate { stream, pattern, values: BitsArgs::new(values, order), limits, csr_bytes };
    Ok((constant, candidate.choose(profile, options.strategy)?))
}
