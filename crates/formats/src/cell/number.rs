//! Numbers in text. Where a type is being inferred, text is a number only if reading it loses no digit.

use std::str::FromStr;

use arrow::datatypes::{ArrowNativeTypeOp, ArrowPrimitiveType, Float16Type, i256};
use tatami_runtime::{Error, Result};

use crate::word;

/// What stands before a number's fraction. The other mark may group its thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

impl FromStr for DecimalMark {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_ascii_lowercase().as_str() {
            "point" | "." => Ok(Self::Point),
            "comma" | "," => Ok(Self::Comma),
            _ => Err(Error::usage(format_args!("the decimal mark is \"point\" or \"comma\", not {name:?}"))),
        }
    }
}

/// A plus sign before more digits than this starts a telephone number.
const MAX_DIGITS_AFTER_PLUS: usize = 6;
/// Every decimal of this many digits survives a 64-bit float.
const SAFE_DIGITS: usize = 15;
/// Programs print a 64-bit float in up to this many digits.
const PRINTED_DIGITS: usize = 17;
/// With a whole part this long, the last digits are cents or microseconds rather than noise.
const LONG_WHOLE_DIGITS: usize = 10;

fn split_sign(text: &[u8]) -> (Option<u8>, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (Some(*sign), rest),
        _ => (None, text),
    }
}

#[inline]
pub(crate) fn leading_digits(text: &[u8]) -> usize {
    word::find(text, word::non_digits)
}

/// Whether the whole part is spelled as codes are, not numbers: `007`, or `+4930123456`.
fn is_code(sign: Option<u8>, whole: &[u8]) -> bool {
    matches!(whole, [b'0', _, ..]) || (sign == Some(b'+') && whole.len() > MAX_DIGITS_AFTER_PLUS)
}

/// Whether a number is spelled as codes are.
pub(crate) fn is_spelled_as_code(text: &[u8]) -> bool {
    let (sign, unsigned) = split_sign(text);
    is_code(sign, &unsigned[..leading_digits(unsigned)])
}

/// Whether `text` is an integer as it is printed: no plus sign, no leading zero, and no `-0`.
pub(crate) fn is_printed_integer(text: &[u8]) -> bool {
    !matches!(text, [b'+', ..] | b"-0") && integer(text).is_some()
}

/// Whether `text` is a float as it is printed: `1.1`, and not `1.10` or `11e-1`.
pub(crate) fn is_printed_fraction(text: &[u8]) -> bool {
    float(text).is_some_and(|value| zmij::Buffer::new().format(value).replace('+', "").as_bytes() == text)
}

/// A short cut for up to eight digits with no sign, which has no branch that depends on how many there are.
#[inline(always)]
pub(crate) fn short_integer(text: &[u8]) -> Option<u32> {
    if !(1..=8).contains(&text.len()) || is_code(None, text) {
        return None;
    }
    word::digits(word::load(text), text.len())
}

/// The same for such digits around a point. Both sides of the division are exact, so it rounds as a parser does.
#[inline(always)]
fn short_fraction(text: &[u8]) -> Option<f64> {
    const POWERS: [f64; 8] = [1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7];
    let word = (3..=8).contains(&text.len()).then(|| word::load(text))?;
    let point = word::equal(word, b'.').trailing_zeros() as usize / 8;
    if point == 0 || point >= text.len() || is_code(None, &text[..point]) {
        return None;
    }
    let before = (1 << (8 * point)) - 1;
    let digits = word::digits((word & before) | (word >> 8 & !before), text.len() - 1)?;
    Some(f64::from(digits) / POWERS[text.len() - 1 - point])
}

/// An integer of any 64-bit type, with no leading zero.
#[inline]
pub(crate) fn integer(text: &[u8]) -> Option<i128> {
    short_integer(text).map(i128::from).or_else(|| any_integer(text))
}

fn any_integer(text: &[u8]) -> Option<i128> {
    let (sign, digits) = split_sign(text);
    if digits.is_empty() || digits.len() > 20 || is_code(sign, digits) {
        return None;
    }
    let (head, last) = digits.split_at(digits.len().min(19));
    let digit = |byte: u8| byte.is_ascii_digit().then(|| u64::from(byte - b'0'));
    let mut size = head.iter().try_fold(0, |size, &byte| Some(size * 10 + digit(byte)?))?;
    if let [byte] = *last {
        size = size.checked_mul(10)?.checked_add(digit(byte)?)?;
    }
    Some(if sign == Some(b'-') { -i128::from(size) } else { size.into() })
}

/// Whether a 64-bit float holds this integer, and all smaller ones.
pub(crate) fn fits_float(integer: i128) -> bool {
    integer.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS
}

/// Any float, rounded if need be. Finite text that overflows is none.
pub(crate) fn rounded_float(text: &[u8]) -> Option<f64> {
    let value: f64 = fast_float2::parse(text).ok()?;
    (value.is_finite() || !text.iter().any(u8::is_ascii_digit)).then_some(value)
}

/// A float that keeps the digits of its text.
#[inline(always)]
pub(crate) fn float(text: &[u8]) -> Option<f64> {
    short_fraction(text).or_else(|| short_integer(text).map(f64::from)).or_else(|| any_float(text))
}

fn any_float(text: &[u8]) -> Option<f64> {
    let value: f64 = fast_float2::parse(text).ok()?;
    let (sign, unsigned) = split_sign(text);
    let whole = &unsigned[..leading_digits(unsigned)];
    if is_code(sign, whole) {
        return None;
    }
    (unsigned.len() <= SAFE_DIGITS && value.is_normal() || keeps_digits(unsigned, whole.len(), value)).then_some(value)
}

fn keeps_digits(unsigned: &[u8], whole_digits: usize, value: f64) -> bool {
    if whole_digits == unsigned.len() {
        return integer(unsigned).is_some_and(fits_float);
    }
    let mantissa = unsigned.split(|byte| matches!(byte, b'e' | b'E')).next().unwrap_or_default();
    let is_significant = |byte: &u8| matches!(byte, b'1'..=b'9');
    let (Some(first), Some(last)) =
        (mantissa.iter().position(is_significant), mantissa.iter().rposition(is_significant))
    else {
        // Zero, NaN or infinity.
        return true;
    };
    let significant = &mantissa[first..=last];
    let count = significant.len() - usize::from((first..last).contains(&whole_digits));
    if !value.is_finite() || value == 0.0 {
        return false;
    }
    if count <= SAFE_DIGITS || (count <= PRINTED_DIGITS && whole_digits < LONG_WHOLE_DIGITS) {
        return true;
    }
    let spells_it = |printed: String| {
        let digits = printed.bytes().take_while(|&byte| byte != b'e').filter(u8::is_ascii_digit);
        digits.eq(significant.iter().copied().filter(u8::is_ascii_digit))
    };
    spells_it(format!("{value:e}")) || (count < 800 && spells_it(format!("{value:.*e}", count - 1)))
}

/// How many bits a float has.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FloatWidth {
    Half,
    Single,
    Double,
}

impl FloatWidth {
    /// The largest number that does not round to infinity, or nearly.
    pub fn max(self) -> f64 {
        match self {
            Self::Half => 65_504.0,
            // The shortest text of the largest float is above it.
            Self::Single => 3.402_823_5e38,
            Self::Double => f64::MAX,
        }
    }

    /// The float of this width that keeps the digits of `text`: rounded to as many, it gives them back.
    pub fn read(self, text: &[u8]) -> Option<f64> {
        let value = float(text)?;
        let narrow = match self {
            Self::Double => return Some(value),
            Self::Single => f64::from(fast_float2::parse::<f32, _>(text).ok()?),
            Self::Half => <Float16Type as ArrowPrimitiveType>::Native::from_f64(value).to_f64(),
        };
        if narrow == value || value.is_nan() {
            return Some(narrow);
        }
        let last_digit = 10f64.powi(-Digits::of(text)?.scale());
        // At a power of two, the shortest text of a float may be more than half a digit from it.
        let is_shortest = || {
            let printed =
                fast_float2::parse::<f32, _>(text).map(|single| float(zmij::Buffer::new().format(single).as_bytes()));
            self == Self::Single && printed.is_ok_and(|printed| printed == Some(value))
        };
        // `70000` is not a rounded 70016.
        let is_near = (narrow - value).abs() <= last_digit.min(1.0) / 2.0;
        (is_near || is_shortest()).then_some(narrow)
    }
}

/// The parts of a finite number in decimal notation.
pub(crate) struct Digits<'a> {
    is_negative: bool,
    whole: &'a [u8],
    fraction: &'a [u8],
    exponent: i16,
}

impl<'a> Digits<'a> {
    pub fn of(text: &'a [u8]) -> Option<Self> {
        let (sign, unsigned) = split_sign(text);
        let (whole, rest) = unsigned.split_at(leading_digits(unsigned));
        let (fraction, rest) = match rest {
            [b'.', rest @ ..] => rest.split_at(leading_digits(rest)),
            _ => (&[][..], rest),
        };
        let exponent = match rest {
            _ if whole.is_empty() && fraction.is_empty() => return None,
            [] => 0,
            [b'e' | b'E', exponent @ ..] => str::from_utf8(exponent).ok()?.parse().ok()?,
            _ => return None,
        };
        Some(Self { is_negative: sign == Some(b'-'), whole, fraction, exponent })
    }

    /// How many places after the point the last digit that matters is. It is negative for `1e3`.
    pub fn scale(&self) -> i32 {
        let significant = self.fraction.iter().rposition(|&digit| digit != b'0').map_or(0, |last| last + 1);
        i32::try_from(significant).unwrap_or(i32::MAX / 2) - i32::from(self.exponent)
    }

    /// How many digits come before the point, at most.
    pub fn whole_digits(&self) -> i32 {
        let written = if self.whole == b"0" { 0 } else { self.whole.len() };
        i32::try_from(written).unwrap_or(i32::MAX / 2) + i32::from(self.exponent)
    }

    fn scaled<T: ArrowNativeTypeOp + From<i8>>(&self, scale: i8) -> Option<T> {
        let kept = i64::try_from(self.whole.len()).ok()? + i64::from(self.exponent) + i64::from(scale);
        let mut digits = self.whole.iter().chain(self.fraction).map(|byte| (byte - b'0').cast_signed());
        let mut size = T::ZERO;
        for _ in 0..kept {
            size = size.mul_checked(T::from(10)).ok()?.add_checked(T::from(digits.next().unwrap_or(0))).ok()?;
        }
        digits.all(|digit| digit == 0).then_some(if self.is_negative { size.neg_wrapping() } else { size })
    }
}

/// The number times ten to the `scale`, if that is a whole number. Any spelling will do: `007`, `3.0`, `1e3`.
pub(crate) fn scaled(text: &[u8], scale: i8) -> Option<i128> {
    Digits::of(text)?.scaled(scale)
}

/// Like [`scaled`], for decimals of over 38 digits.
pub(crate) fn wide_scaled(text: &[u8], scale: i8) -> Option<i256> {
    Digits::of(text)?.scaled(scale)
}

/// Respells a number that may have grouped thousands and another decimal mark, as programs write it.
pub(crate) fn ungroup(text: &[u8], mark: DecimalMark, plain: &mut Vec<u8>) -> Option<()> {
    let (point, other): (u8, &[u8]) = if mark == DecimalMark::Point { (b'.', b",") } else { (b',', b".") };
    let separators = [other, b" ", b"'", "\u{a0}".as_bytes(), "\u{202f}".as_bytes(), "’".as_bytes()];
    let (sign, unsigned) =
        text.strip_prefix("−".as_bytes()).map_or_else(|| split_sign(text), |rest| (Some(b'-'), rest));
    let (first, mut rest) = unsigned.split_at(leading_digits(unsigned));
    plain.clear();
    plain.extend(sign.iter().chain(first));
    if let Some(separator) = separators.into_iter().find(|separator| rest.starts_with(separator)) {
        if !matches!(first, [b'1'..=b'9', ..]) || first.len() > 3 || sign == Some(b'+') {
            return None;
        }
        while let Some(after) = rest.strip_prefix(separator) {
            let group;
            (group, rest) = after.split_at(leading_digits(after));
            plain.extend_from_slice((group.len() == 3).then_some(group)?);
        }
    }
    if let [first, after @ ..] = rest {
        plain.push(if *first == point { b'.' } else { first.is_ascii_alphabetic().then_some(*first)? });
        plain.extend_from_slice(after);
    }
    Some(())
}

/// The number in an amount as accounts write it: `$5`, `5 €`, `-£5`, `(5)` or `5-`. `None` if it is not written so.
pub(crate) fn bare_amount(text: &[u8]) -> Option<Vec<u8>> {
    const CURRENCIES: [char; 8] = ['$', '€', '£', '¥', '₹', '₩', '₽', '₺'];
    fn bare(text: &str) -> &str {
        text.trim().trim_matches(CURRENCIES).trim()
    }
    let written = str::from_utf8(text).ok()?;
    let amount = bare(written);
    let bracketed = amount.strip_prefix('(').and_then(|inner| inner.strip_suffix(')'));
    let negative = bracketed.or(amount.strip_prefix('-')).or(amount.strip_suffix('-')).map(bare);
    let size = negative.unwrap_or(amount);
    let number = format!("{}{size}", if negative.is_some() { "-" } else { "" });
    (size.starts_with(|first: char| first.is_ascii_digit()) && number != written).then(|| number.into_bytes())
}

pub(crate) fn boolean(text: &[u8]) -> Option<bool> {
    let value = text.eq_ignore_ascii_case(b"true");
    (value || text.eq_ignore_ascii_case(b"false")).then_some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_are_not_numbers() {
        for code in ["007", "-01", "+4930123456", "18446744073709551616", "1_000", "", "-", "0x10"] {
            assert_eq!((integer(code.as_bytes()), float(code.as_bytes())), (None, None), "{code}");
        }
        assert_eq!(integer(b"18446744073709551615"), Some(u64::MAX.into()));
        assert_eq!(integer(b"+5"), Some(5));
    }

    #[test]
    fn a_float_is_one_only_if_its_digits_survive() {
        for kept in ["0.30000000000000004", "0.10000000000000001", "1.000000000000000056e-01", "5e-324", "-0.0", "inf"]
        {
            assert_eq!(float(kept.as_bytes()), kept.parse().ok(), "{kept}");
        }
        for lost in ["9007199254740993", "123456789012345678.25", "3.14159265358979323846264", "1e999", "1e-999"] {
            assert_eq!(float(lost.as_bytes()), None, "{lost}");
        }
    }

    #[test]
    fn every_printed_float_is_read_back() {
        let mut random = fastrand::Rng::with_seed(2);
        for value in (0..20_000).map(|_| f64::from_bits(random.u64(..))).filter(|value| value.is_finite()) {
            assert_eq!(float(zmij::Buffer::new().format(value).as_bytes()), Some(value));
        }
    }

    #[test]
    fn a_narrow_float_takes_its_own_text_and_no_finer() {
        let mut random = fastrand::Rng::with_seed(4);
        let powers_of_two = (1..255).map(|exponent| exponent << 23);
        for bits in (0..20_000).map(|_| random.u32(..)).chain(powers_of_two) {
            let value = f32::from_bits(bits);
            let wide = f64::from(value);
            for text in [zmij::Buffer::new().format(value), &format!("{wide:e}")] {
                assert!(!value.is_finite() || FloatWidth::Single.read(text.as_bytes()) == Some(wide), "{text}");
            }
        }
        assert_eq!(FloatWidth::Single.read(b"0.100000001"), Some(0.1f32.into()));
        for finer in ["0.123456789012", "16777217", "1e39", "1e-50"] {
            assert_eq!(FloatWidth::Single.read(finer.as_bytes()), None, "{finer}");
        }
    }

    #[test]
    fn the_short_cuts_change_no_number() {
        let mut random = fastrand::Rng::with_seed(12);
        for _ in 0..100_000 {
            let text: Vec<u8> = (0..random.usize(..11)).map(|_| b"001234567899..-/:\xb9"[random.usize(..18)]).collect();
            assert_eq!((integer(&text), float(&text)), (any_integer(&text), any_float(&text)), "{text:?}");
        }
    }

    #[test]
    fn scaling_never_rounds() {
        assert_eq!(scaled(b"-012.50", 1), Some(-125));
        assert_eq!(scaled(b"1.5e3", 0), Some(1500));
        assert_eq!(scaled(b"12.55", 1), None);
        assert_eq!(scaled(b"1e40", 0), None);
    }

    #[test]
    fn thousands_come_in_threes() {
        let read = |text: &str, mark| {
            let mut plain = Vec::new();
            ungroup(text.as_bytes(), mark, &mut plain).and_then(|()| float(&plain))
        };
        assert_eq!(read("-1.234.567,5", DecimalMark::Comma), Some(-1_234_567.5));
        assert_eq!(read("1\u{a0}234.5", DecimalMark::Point), Some(1234.5));
        for text in ["1,23", "0,123", "1,234,5", "1234,567", "1,234 567"] {
            assert_eq!(read(text, DecimalMark::Point), None, "{text}");
        }
        assert_eq!(read("1 234.5", DecimalMark::Comma), None);
    }
}
