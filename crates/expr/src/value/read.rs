//! Reads a literal as a value of a column's type.

use arrow::array::timezone::Tz;
use arrow::compute::kernels::cast_utils::{
    parse_interval_month_day_nano, string_to_datetime, string_to_time_nanoseconds,
};
use arrow::datatypes::{DataType, i256};
use half::f16;
use tatami_runtime::{Error, Result};

use super::{Domain, NANOS_PER_SECOND, Native, OrdinalPosition, Type, TypeClass};
use crate::Literal;

/// Where `literal`, which is not NULL, lies among the values of a fixed-width type.
pub(crate) fn read_ordinal(literal: &Literal, of: &Type) -> Result<OrdinalPosition> {
    let position = match (literal, of.kind) {
        (Literal::Boolean(value), TypeClass::Boolean) => Some(OrdinalPosition::at(u8::from(*value).ordinal())),
        (Literal::Integer(value @ (0 | 1)), TypeClass::Boolean) => Some(OrdinalPosition::at(value.ordinal())),
        (Literal::Text(text), TypeClass::Boolean) => {
            text.trim().to_lowercase().parse::<bool>().ok().map(|value| OrdinalPosition::at(u8::from(value).ordinal()))
        }
        (Literal::Integer(value), TypeClass::Number) if of.domain == Domain::Scaled(0) => {
            Some(OrdinalPosition::at(value.ordinal()))
        }
        (Literal::Integer(value), TypeClass::Number) => number(&value.to_string(), of),
        (Literal::Number(text) | Literal::Text(text), TypeClass::Number) => number(text.trim(), of),
        (Literal::Text(text), TypeClass::Instant) => {
            instant(text.trim(), of.data_type)?.map(|nanos| in_units(nanos, of))
        }
        (Literal::Text(text), TypeClass::Time) => {
            // A time in UTC is printed with a `Z`.
            string_to_time_nanoseconds(text.trim().trim_end_matches('Z')).ok().map(|nanos| in_units(nanos.into(), of))
        }
        (Literal::Text(text), TypeClass::Duration) => duration(text.trim()).map(|nanos| in_units(nanos, of)),
        _ => None,
    };
    position.ok_or_else(|| mismatch(literal, of))
}

/// The bytes that `literal`, which is not NULL, stands for in a text or binary type.
pub(crate) fn read_bytes(literal: &Literal, of: &Type) -> Result<Vec<u8>> {
    match literal {
        Literal::Text(text) => {
            let is_uuid = *of.data_type == DataType::FixedSizeBinary(16) && text.len() == 36;
            let uuid = is_uuid.then(|| decode_hex(&text.replace('-', ""))).flatten();
            Ok(uuid.unwrap_or_else(|| text.clone().into_bytes()))
        }
        Literal::Bytes(bytes) => Ok(bytes.clone()),
        _ => Err(mismatch(literal, of)),
    }
}

pub(crate) fn decode_hex(text: &str) -> Option<Vec<u8>> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let (pairs, odd) = text.as_bytes().as_chunks();
    let bytes = pairs.iter().map(|&[high, low]| u8::try_from(digit(high)? * 16 + digit(low)?).ok());
    odd.is_empty().then(|| bytes.collect()).flatten()
}

fn mismatch(literal: &Literal, of: &Type) -> Error {
    let example = match of.kind {
        TypeClass::Boolean | TypeClass::Null => "true or false",
        TypeClass::Number => "42, -2.5e3 or 'NaN'",
        TypeClass::Instant => "'2026-03-01', '2026-03-01 12:30:00' or '2026-03-01T12:30:00+01:00'",
        TypeClass::Time => "'12:30:00'",
        TypeClass::Duration => "'90 seconds' or 'PT90S'",
        TypeClass::Text => "'42', in single quotes",
        TypeClass::Binary => "'text' or X'c0ffee'",
    };
    Error::usage(format_args!("{:.80} is not a value of type {}", literal.to_string(), of.data_type))
        .with_hint(format_args!("such values are written like {example}"))
}

fn number(text: &str, of: &Type) -> Option<OrdinalPosition> {
    let Domain::Scaled(scale) = of.domain else { return float(text, of.data_type) };
    OrdinalPosition::of_text(text, scale).or_else(|| {
        let beyond = text.parse::<f64>().ok()?;
        Some(if beyond < 0.0 { OrdinalPosition::BELOW_ALL } else { OrdinalPosition::ABOVE_ALL })
    })
}

/// `0.1` means the float that prints so, in the column's precision. An integer means itself, even if no float does.
#[expect(clippy::cast_possible_truncation, reason = "the float is near an integer of 65 bits")]
fn float(text: &str, data_type: &DataType) -> Option<OrdinalPosition> {
    let wide: f64 = text.parse().ok()?;
    if let Ok(whole) = text.parse::<i128>()
        && whole.unsigned_abs() <= u64::MAX.into()
    {
        let is_above = i32::from(wide as i128 > whole);
        return Some(OrdinalPosition { floor: wide.ordinal() - i256::from(is_above), exact: wide as i128 == whole });
    }
    let nearest = match data_type {
        DataType::Float16 => f16::from_f64(wide).into(),
        DataType::Float32 => text.parse::<f32>().ok()?.into(),
        _ => wide,
    };
    // A number past the type's range is neither infinity nor zero.
    let beside = |limit: f64, is_below: bool| OrdinalPosition {
        floor: limit.ordinal() - u8::from(is_below).ordinal(),
        exact: false,
    };
    Some(match OrdinalPosition::of_text(text, 0) {
        Some(written) if nearest.is_infinite() => beside(nearest, !written.floor.is_negative()),
        Some(written) if nearest == 0.0 && !written.exact => beside(nearest, written.floor.is_negative()),
        _ => OrdinalPosition::at(nearest.ordinal()),
    })
}

fn in_units(nanos: i128, of: &Type) -> OrdinalPosition {
    let unit = of.nanos_per_unit().into();
    OrdinalPosition { floor: i256::from_i128(nanos.div_euclid(unit)), exact: nanos.rem_euclid(unit) == 0 }
}

/// Nanoseconds since 1970. A time with no offset is in the column's zone.
///
/// Arrow's parser is the one that SQL casts with, so a literal means the same there.
fn instant(text: &str, data_type: &DataType) -> Result<Option<i128>> {
    let zone: Tz = match data_type {
        DataType::Timestamp(_, Some(zone)) => zone.parse()?,
        _ => "+00:00".parse()?,
    };
    let parsed = string_to_datetime(&zone, text);
    Ok(parsed.ok().map(|at| i128::from(at.timestamp()) * NANOS_PER_SECOND + i128::from(at.timestamp_subsec_nanos())))
}

/// Nanoseconds, from the ISO 8601 form in which durations are printed, or from SQL's.
fn duration(text: &str) -> Option<i128> {
    let (sign, unsigned) = text.strip_prefix('-').map_or((1, text), |unsigned| (-1, unsigned));
    if unsigned == "P0D" {
        return Some(0);
    }
    if let Some(seconds) = unsigned.strip_prefix("PT").and_then(|rest| rest.strip_suffix('S')) {
        return OrdinalPosition::of_text(seconds, 9).filter(|nanos| nanos.exact)?.floor.to_i128()?.checked_mul(sign);
    }
    // A bare number parses as months, and a month has no fixed length.
    let interval = parse_interval_month_day_nano(text).ok().filter(|interval| interval.months == 0)?;
    Some(i128::from(interval.days) * 86_400 * NANOS_PER_SECOND + i128::from(interval.nanoseconds))
}
