//! Ordinals of fixed-width values, and their order-preserving bytes.

use arrow::datatypes::{ArrowNativeType, i256};
use half::f16;

/// One past infinity: every NaN is the same value, and the greatest.
const NAN_RANK: i64 = f64::INFINITY.to_bits().cast_signed() + 1;

/// A fixed-width value as Arrow stores it.
pub(crate) trait Native: ArrowNativeType {
    /// The narrowest integer that holds the ordinal.
    type Rank: Copy + Ord + Default;
    const LEAST: Self::Rank;
    const GREATEST: Self::Rank;

    fn rank(self) -> Self::Rank;
    fn ordinal_of_rank(rank: Self::Rank) -> i256;
    fn rank_of_ordinal(ordinal: i256) -> Option<Self::Rank>;
    /// The value with this ordinal, or else one next to it.
    fn nearest(ordinal: i256) -> Self;

    /// The value with this ordinal, if the type has one.
    #[inline]
    fn narrow(ordinal: i256) -> Option<Self> {
        Some(Self::nearest(ordinal)).filter(|value| value.ordinal() == ordinal)
    }

    #[inline]
    fn ordinal(self) -> i256 {
        Self::ordinal_of_rank(self.rank())
    }
}

macro_rules! integers {
    ($($native:ty),+) => {$(
        impl Native for $native {
            type Rank = Self;
            const LEAST: Self = Self::MIN;
            const GREATEST: Self = Self::MAX;

            #[inline]
            fn rank(self) -> Self {
                self
            }

            #[inline]
            fn ordinal_of_rank(rank: Self) -> i256 {
                i256::from_i128(rank as i128)
            }

            fn rank_of_ordinal(ordinal: i256) -> Option<Self> {
                Self::try_from(ordinal.to_i128()?).ok()
            }

            #[inline]
            fn nearest(ordinal: i256) -> Self {
                Self::rank_of_ordinal(ordinal).unwrap_or(if ordinal.is_negative() { Self::MIN } else { Self::MAX })
            }
        }
    )+};
}

integers!(i8, i16, i32, i64, i128, u8, u16, u32, u64);

impl Native for i256 {
    type Rank = Self;
    const LEAST: Self = Self::MIN;
    const GREATEST: Self = Self::MAX;

    fn rank(self) -> Self {
        self
    }

    fn ordinal_of_rank(rank: Self) -> Self {
        rank
    }

    fn rank_of_ordinal(ordinal: Self) -> Option<Self> {
        Some(ordinal)
    }

    fn nearest(ordinal: Self) -> Self {
        ordinal
    }
}

macro_rules! floats {
    ($($native:ty: $nearest:expr),+) => {$(
        impl Native for $native {
            type Rank = i64;
            const LEAST: i64 = 1 - NAN_RANK;
            const GREATEST: i64 = NAN_RANK;

            #[inline]
            fn rank(self) -> i64 {
                let bits = f64::from(self).to_bits().cast_signed();
                let size = bits & i64::MAX;
                if size >= NAN_RANK { NAN_RANK } else if bits < 0 { -size } else { size }
            }

            #[inline]
            fn ordinal_of_rank(rank: i64) -> i256 {
                rank.into()
            }

            fn rank_of_ordinal(ordinal: i256) -> Option<i64> {
                i64::narrow(ordinal)
            }

            fn nearest(ordinal: i256) -> Self {
                $nearest(float_of_ordinal(ordinal))
            }
        }
    )+};
}

#[expect(clippy::cast_possible_truncation, reason = "rounding is the purpose")]
fn nearest_f32(value: f64) -> f32 {
    value as f32
}

floats!(f16: f16::from_f64, f32: nearest_f32, f64: std::convert::identity);

pub(crate) fn float_of_ordinal(ordinal: i256) -> f64 {
    match i64::narrow(ordinal) {
        Some(rank) if rank.unsigned_abs() < NAN_RANK.unsigned_abs() => {
            f64::from_bits(rank.unsigned_abs() | (u64::from(rank < 0) << 63))
        }
        _ => f64::NAN,
    }
}

/// Appends a byte for the sign and length, then the ordinal's big-endian bytes less those that only repeat its sign.
/// So a value has the same key in every width.
#[inline]
#[expect(clippy::cast_possible_truncation, reason = "a length is at most 32")]
pub(crate) fn encode_ordinal(ordinal: i256, key: &mut Vec<u8>) {
    let negative = ordinal.is_negative();
    let length = 32 - ((if negative { !ordinal } else { ordinal }).leading_zeros() / 8) as u8;
    key.push(if negative { 0x7f - length } else { 0x80 + length });
    key.extend_from_slice(&ordinal.to_be_bytes()[32 - usize::from(length)..]);
}

/// `None` for bytes that are no ordinal's key.
pub(crate) fn decode_ordinal(key: &[u8]) -> Option<i256> {
    let (&head, digits) = key.split_first()?;
    let (length, fill) = if head < 0x80 { (0x7f - head, 0xff) } else { (head - 0x80, 0) };
    let mut bytes = [fill; 32];
    if usize::from(length) != digits.len() {
        return None;
    }
    bytes[32_usize.checked_sub(digits.len())?..].copy_from_slice(digits);
    Some(i256::from_be_bytes(bytes))
}
