//! The usual numbers of a file, read eight digits at a time. Whatever is left goes to a general parser.

use std::hint::select_unpredictable;

/// The bytes that [`decimal`] looks at.
const WINDOW: usize = 48;
/// The most digits that always fit in 64 bits.
const MAX_DIGITS: usize = 19;

const TENS: [u64; MAX_DIGITS + 1] = {
    let (mut tens, mut power) = ([1; MAX_DIGITS + 1], 1);
    while power <= MAX_DIGITS {
        tens[power] = 10 * tens[power - 1];
        power += 1;
    }
    tens
};

/// The value and the number of the digits with which these bytes start.
#[inline(always)]
pub(super) fn leading_digits(bytes: &[u8; 8]) -> (u64, usize) {
    const EACH: u64 = u64::MAX / 255;
    let digits = u64::from_le_bytes(*bytes) ^ (EACH * u64::from(b'0'));
    let others = (digits | digits.wrapping_add(EACH * 0x76)) & (EACH * 0x80);
    let len = others.trailing_zeros() as usize / 8;
    // Neighbours join into pairs, fours and the eight, with zeros shifted in for those that are missing.
    let digits = digits.unbounded_shl(64 - 8 * len as u32);
    let pairs = digits.wrapping_mul(1 + (10 << 8)) >> 8 & 0x00ff_00ff_00ff_00ff;
    let fours = pairs.wrapping_mul(1 + (100 << 16)) >> 16 & 0x0000_ffff_0000_ffff;
    (fours.wrapping_mul(1 + (10_000 << 32)) >> 32, len)
}

/// For each power of ten that may divide a number: `2^shift / 10^power` rounded down, which has 64 bits, and `shift`.
const RECIPROCALS: [(u64, i32); 64] = {
    let (mut table, mut power) = ([(0, 0); 64], 1);
    // The fraction is kept to 124 bits or more, so that all the divisions together cannot reach its leading 64.
    let (mut fraction, mut shift) = (1u128 << 127, 127);
    table[0] = (1 << 63, 63);
    while power < table.len() {
        fraction /= 10;
        shift += fraction.leading_zeros() as i32;
        fraction <<= fraction.leading_zeros();
        table[power] = ((fraction >> 64) as u64, shift - 64);
        power += 1;
    }
    table
};

/// The double nearest to `digits / 10^power`, unless it lies too near the middle between two to tell this way.
#[inline(always)]
fn quotient(digits: u64, power: usize) -> Option<f64> {
    let (&(reciprocal, shift), zeros) = (RECIPROCALS.get(power)?, digits.leading_zeros());
    if digits == 0 {
        return Some(0.0);
    }
    // The leading 64 bits of the product are short of the truth by less than three, and by twice that once shifted.
    let product = ((u128::from(digits << zeros) * u128::from(reciprocal)) >> 64) as u64;
    let spare = (!product >> 63) as u32;
    let bits = product << spare;
    let exponent = (1023 + 126 - shift - (zeros + spare) as i32) as u64;
    // The leading bit adds one to the exponent, as does a carry out of the rounding.
    (!(0x3f8..=0x400).contains(&(bits & 0x7ff)))
        .then(|| f64::from_bits((exponent << 52) + (bits >> 11) + (bits >> 10 & 1)))
}

/// The number with which these bytes start and its length, if it has few enough digits and no large exponent.
#[inline(always)]
pub(super) fn decimal(bytes: &[u8; WINDOW]) -> Option<(f64, usize)> {
    let eight = |at: usize| bytes[at..].first_chunk().map(leading_digits);
    let is_negative = bytes[0] == b'-';
    let (mut digits, whole) = eight(usize::from(is_negative)).filter(|(_, len)| (1..8).contains(len))?;
    let (mut end, mut power) = (usize::from(is_negative) + whole, 0);
    if bytes[end] == b'.' {
        // All three runs are read, so that no branch depends on the length.
        let (first, second, third) = (eight(end + 1)?, eight(end + 9)?, eight(end + 17)?);
        let second = select_unpredictable(first.1 == 8, second, (0, 0));
        let third = select_unpredictable(second.1 == 8, third, (0, 0));
        power = first.1 + second.1 + third.1;
        if power + if digits == 0 { 0 } else { whole } > MAX_DIGITS {
            return None;
        }
        digits = digits * TENS[power] + (first.0 * TENS[second.1] + second.0) * TENS[third.1] + third.0;
        end += 1 + power;
    }
    if matches!(bytes[end] | 0x20, b'e' | b'd') {
        let first = end + 1 + usize::from(matches!(bytes[end + 1], b'-' | b'+'));
        let (exponent, len) = eight(first).filter(|(_, len)| (1..4).contains(len))?;
        power =
            if bytes[end + 1] == b'-' { power + exponent as usize } else { power.checked_sub(exponent as usize)? };
        end = first + len;
    }
    quotient(digits, power).map(|value| (f64::from_bits(value.to_bits() | u64::from(is_negative) << 63), end))
}
