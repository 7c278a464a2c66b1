//! Decimal text, placed exactly among the integers.

use std::cmp::Ordering;

use arrow::datatypes::i256;

/// No column holds a number of more digits.
const MAX_DIGITS: i64 = 76;

/// Where a value lies among ordinals: at `floor`, or between it and the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct OrdinalPosition {
    pub floor: i256,
    pub exact: bool,
}

impl OrdinalPosition {
    // Just inside the ends of the type, so that a step either way does not overflow.
    pub const BELOW_ALL: Self = Self { floor: i256::MIN, exact: false };
    pub const ABOVE_ALL: Self = Self { floor: i256::MAX.wrapping_sub(i256::ONE), exact: false };

    pub fn at(ordinal: i256) -> Self {
        Self { floor: ordinal, exact: true }
    }

    /// The position of `text` times ten to the power `scale`, or `None` if it is no number.
    pub fn of_text(text: &str, scale: i8) -> Option<Self> {
        let Decimal { negative, digits, point } = Decimal::parse(text)?;
        let whole_digits = if digits.is_empty() { 0 } else { point + i64::from(scale) };
        if whole_digits > MAX_DIGITS {
            return Some(if negative { Self::BELOW_ALL } else { Self::ABOVE_ALL });
        }
        let whole_digits = usize::try_from(whole_digits).unwrap_or(0);
        let padded = digits.iter().chain(std::iter::repeat(&0)).take(whole_digits);
        let size = padded.fold(i256::ZERO, |size, &digit| size * i256::from(10) + i256::from(i32::from(digit)));
        let exact = digits.len() <= whole_digits;
        Some(Self { floor: if negative { -size - i256::from(i32::from(!exact)) } else { size }, exact })
    }
}

/// Orders two numbers given as text.
pub(crate) fn compare_numbers(left: &str, right: &str) -> Option<Ordering> {
    let left = Decimal::parse(left)?;
    let right = Decimal::parse(right)?;
    let sign = |number: &Decimal| i8::from(!number.digits.is_empty()) * if number.negative { -1 } else { 1 };
    let by_size = (left.point, &left.digits).cmp(&(right.point, &right.digits));
    Some(sign(&left).cmp(&sign(&right)).then(match sign(&left) {
        0 => Ordering::Equal,
        1 => by_size,
        _ => by_size.reverse(),
    }))
}

/// `0.digits` times ten to the power `point`, with no zero at either end of the digits.
struct Decimal {
    negative: bool,
    digits: Vec<u8>,
    point: i64,
}

impl Decimal {
    fn parse(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let all = || whole.bytes().chain(fraction.bytes());
        if all().next().is_none() || !all().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let mut digits: Vec<u8> = all().map(|byte| byte - b'0').skip_while(|&digit| digit == 0).collect();
        let point = i64::try_from(digits.len()).ok()? - i64::try_from(fraction.len()).ok()?;
        while digits.pop_if(|digit| *digit == 0).is_some() {}
        Some(Self {
            negative: mantissa.starts_with('-'),
            digits,
            point: point + i64::from(exponent.parse::<i32>().ok()?),
        })
    }
}
