//! The text of a value of any Arrow type. Every text format spells values this way.

use std::ops::Range;

use arrow::array::timezone::Tz;
use arrow::array::{
    Array, ArrayAccessor, AsArray, FixedSizeBinaryArray, RecordBatch, StringArray, downcast_integer_array,
    downcast_run_array,
};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::datatypes::*;
use base64::Engine;
use chrono::{DateTime, Offset, TimeZone};
use parquet_variant_compute::{VariantArray, unshred_variant, variant_to_json};
use tatami_runtime::{Error, Place, Result};

use super::json::write_string;
use crate::calendar::{self, NANOS_PER_SECOND, SECONDS_PER_DAY};
use crate::guard::without_panics;
use crate::{json_text, logical};

/// Appends the value in a row.
pub(super) type Encode<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + Send + Sync + 'a>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    Json,
    /// Nothing is quoted, null is nothing, and a zero fraction of a second is left off. Nested values are JSON.
    Plain,
}

/// An array's values as plain text: what a CSV cell holds, before quoting.
pub struct TextValues<'a>(Encode<'a>);

impl<'a> TextValues<'a> {
    /// Prepares to write the values of `array`.
    pub fn new(array: &'a dyn Array) -> Result<Self> {
        encoder(array, Style::Plain).map(Self)
    }

    /// The same for a column of a table, whose `field` may say that its bytes are UUIDs.
    pub fn of_field(field: &Field, array: &'a dyn Array) -> Result<Self> {
        field_encoder(field, array, Style::Plain).map(Self)
    }

    pub(super) fn of_batch(batch: &'a RecordBatch) -> Result<Vec<(Self, Option<NullBuffer>)>> {
        let columns = batch.schema_ref().fields().iter().zip(batch.columns());
        columns.map(|(field, column)| Ok((Self::of_field(field, column)?, column.logical_nulls()))).collect()
    }

    /// Appends the value in `row` as UTF-8; nothing if it is null.
    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        self.0(row, out);
    }

    /// The value in `row`; empty if it is null.
    pub fn get(&self, row: usize) -> String {
        let mut text = Vec::new();
        self.write(row, &mut text);
        String::from_utf8(text).unwrap_or_default()
    }
}

/// Like [`encoder`], for an array whose field may have a logical type.
pub(super) fn field_encoder<'a>(field: &Field, array: &'a dyn Array, style: Style) -> Result<Encode<'a>> {
    let present = if style == Style::Json && json_text::is_json(field) {
        embedded_json(encoder_of_present(array, Style::Plain)?)
    } else if logical::is_variant(field) && array.as_struct_opt().is_some() {
        let json = variants_as_json(array).map_err(|error| error.at(Place::column(field.name())))?;
        embedded_json(Box::new(move |row, out| out.extend_from_slice(json.value(row).as_bytes())))
    } else if logical::is_utc_time(field) {
        let time = temporal(array, style)?;
        let in_utc: Encode<'a> = Box::new(move |row, out| {
            time(row, out);
            calendar::write_offset(0, out);
        });
        quoted(in_utc, style)
    } else if logical::is_uuid(field)
        && let Some(bytes) = array.as_fixed_size_binary_opt().filter(|bytes| bytes.value_length() == 16)
    {
        quoted(uuids(bytes), style)
    } else {
        encoder_of_present(array, style)?
    };
    Ok(with_nulls(array, present, style))
}

/// Text that is JSON as it stands, and any other as a string.
fn embedded_json(text: Encode<'_>) -> Encode<'_> {
    Box::new(move |row, out| {
        let mut json = Vec::new();
        text(row, &mut json);
        json_text::embed(&json, out).unwrap_or_else(|| write_string(&json, out));
    })
}

fn variants_as_json(array: &dyn Array) -> Result<StringArray> {
    without_panics(|| {
        let variants = unshred_variant(&VariantArray::try_new(array)?)?;
        // The conversion trusts its input, and would follow any depth of nesting.
        for row in (0..variants.len()).filter(|&row| variants.is_valid(row)) {
            variants.try_value(row)?.with_full_validation()?;
        }
        Ok(variant_to_json(&variants.into())?)
    })
}

fn uuids(array: &FixedSizeBinaryArray) -> Encode<'_> {
    Box::new(move |row, out| {
        for (place, &byte) in array.value(row).iter().enumerate() {
            out.extend(matches!(place, 4 | 6 | 8 | 10).then_some(b'-'));
            out.extend(hex(byte));
        }
    })
}

pub(super) fn hex(byte: u8) -> [u8; 2] {
    [byte >> 4, byte & 15].map(|half| b"0123456789abcdef"[usize::from(half)])
}

pub(super) fn encoder(array: &dyn Array, style: Style) -> Result<Encode<'_>> {
    Ok(with_nulls(array, encoder_of_present(array, style)?, style))
}

fn with_nulls<'a>(array: &dyn Array, present: Encode<'a>, style: Style) -> Encode<'a> {
    let Some(nulls) = array.logical_nulls().filter(|nulls| nulls.null_count() > 0) else { return present };
    let null: &[u8] = if style == Style::Json { b"null" } else { b"" };
    Box::new(move |row, out| if nulls.is_null(row) { out.extend_from_slice(null) } else { present(row, out) })
}

fn encoder_of_present(array: &dyn Array, style: Style) -> Result<Encode<'_>> {
    Ok(downcast_integer_array!(
        array => Box::new(move |row, out| write_integer(array.value(row), out)),
        DataType::Null => Box::new(|_, _| {}),
        DataType::Boolean => {
            let array = array.as_boolean();
            Box::new(move |row, out| out.extend_from_slice(if array.value(row) { b"true" } else { b"false" }))
        }
        DataType::Float16 => floats::<Float16Type, _>(array, style, |value| value.to_f32()),
        DataType::Float32 => floats::<Float32Type, _>(array, style, |value| value),
        DataType::Float64 => floats::<Float64Type, _>(array, style, |value| value),
        DataType::Decimal32(..) => decimals::<Decimal32Type>(array),
        DataType::Decimal64(..) => decimals::<Decimal64Type>(array),
        DataType::Decimal128(..) => decimals::<Decimal128Type>(array),
        DataType::Decimal256(..) => decimals::<Decimal256Type>(array),
        DataType::Utf8 => texts(array.as_string::<i32>(), style),
        DataType::LargeUtf8 => texts(array.as_string::<i64>(), style),
        DataType::Utf8View => texts(array.as_string_view(), style),
        DataType::Binary => quoted(binaries(array.as_binary::<i32>()), style),
        DataType::LargeBinary => quoted(binaries(array.as_binary::<i64>()), style),
        DataType::BinaryView => quoted(binaries(array.as_binary_view()), style),
        DataType::FixedSizeBinary(_) => quoted(binaries(array.as_fixed_size_binary()), style),
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let keys = dictionary.keys();
            let value = encoder(dictionary.values(), style)?;
            downcast_integer_array!(
                keys => Box::new(move |row, out| value(keys.value(row).as_usize(), out)),
                other => return Err(unsupported(other)),
            )
        }
        DataType::RunEndEncoded(..) => downcast_run_array!(
            array => {
                let value = encoder(array.values(), style)?;
                Box::new(move |row, out| value(array.get_physical_index(row), out))
            },
            other => return Err(unsupported(other)),
        ),
        other if other.is_temporal() => quoted(temporal(array, style)?, style),
        _ => nested(array)?,
    ))
}

fn unsupported(data_type: &DataType) -> Error {
    Error::input(format_args!("values of type {data_type} cannot be written as text"))
}

fn write_integer(value: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// Quotes text that is known to need no escapes.
fn quoted(encode: Encode<'_>, style: Style) -> Encode<'_> {
    match style {
        Style::Plain => encode,
        Style::Json => Box::new(move |row, out| {
            out.push(b'"');
            encode(row, out);
            out.push(b'"');
        }),
    }
}

fn floats<T: ArrowPrimitiveType, F: zmij::Float + Into<f64> + 'static>(
    array: &dyn Array,
    style: Style,
    widen: fn(T::Native) -> F,
) -> Encode<'_> {
    let array = array.as_primitive::<T>();
    Box::new(move |row, out| {
        let value = widen(array.value(row));
        let name = match value.into() {
            wide if wide.is_finite() => {
                let mut buffer = zmij::Buffer::new();
                let text = buffer.format_finite(value).as_bytes();
                // Large values have an exponent, which is written with no plus sign.
                return if wide.abs() < 1e12 {
                    out.extend_from_slice(text)
                } else {
                    out.extend(text.iter().filter(|&&byte| byte != b'+'))
                };
            }
            f64::INFINITY => "Infinity",
            f64::NEG_INFINITY => "-Infinity",
            _ => "NaN",
        };
        write_text(name, style, out);
    })
}

fn decimals<T: DecimalType>(array: &dyn Array) -> Encode<'_> {
    let array = array.as_primitive::<T>();
    let digits = usize::from(array.scale().unsigned_abs());
    let unit = u32::try_from(array.scale()).ok().and_then(|scale| 10u64.checked_pow(scale));
    Box::new(move |row, out| match array.value(row) {
        // Arrow allocates twice for each value.
        value if let (Some(value), Some(unit)) = (value.to_i64(), unit) => {
            out.extend((value < 0).then_some(b'-'));
            write_integer(value.unsigned_abs() / unit, out);
            if digits > 0 {
                out.push(b'.');
                calendar::write_padded(value.unsigned_abs() % unit, digits, out);
            }
        }
        // A negative scale would pad it with zeros, which JSON forbids.
        zero if array.scale() < 0 && zero == T::Native::default() => out.push(b'0'),
        _ => out.extend_from_slice(array.value_as_string(row).as_bytes()),
    })
}

fn write_text(text: &str, style: Style, out: &mut Vec<u8>) {
    match style {
        Style::Json => write_string(text.as_bytes(), out),
        Style::Plain => out.extend_from_slice(text.as_bytes()),
    }
}

fn texts<'a>(array: impl ArrayAccessor<Item = &'a str> + 'a, style: Style) -> Encode<'a> {
    Box::new(move |row, out| write_text(array.value(row), style, out))
}

fn binaries<'a>(array: impl ArrayAccessor<Item = &'a [u8]> + 'a) -> Encode<'a> {
    Box::new(move |row, out| {
        out.extend_from_slice(base64::prelude::BASE64_STANDARD.encode(array.value(row)).as_bytes())
    })
}

/// The integers beneath a date, time, timestamp or duration array.
pub(super) fn ticks(array: &dyn Array) -> Result<ScalarBuffer<i64>> {
    Ok(arrow::compute::cast(array, &DataType::Int64)?.as_primitive::<Int64Type>().values().clone())
}

fn temporal(array: &dyn Array, style: Style) -> Result<Encode<'_>> {
    let write_fraction = move |ticks: u64, unit: TimeUnit, out: &mut Vec<u8>| {
        if unit != TimeUnit::Second && (ticks != 0 || style == Style::Json) {
            out.push(b'.');
            calendar::write_padded(ticks, calendar::fraction_digits(unit) as usize, out);
        }
    };
    if let DataType::Interval(_) = array.data_type() {
        return Ok(intervals(array));
    }
    let ticks = ticks(array)?;
    Ok(match *array.data_type() {
        DataType::Date32 => Box::new(move |row, out| calendar::write_date(ticks[row], out)),
        DataType::Date64 => Box::new(move |row, out| calendar::write_date(ticks[row].div_euclid(86_400_000), out)),
        DataType::Time32(unit) | DataType::Time64(unit) => Box::new(move |row, out| {
            let size = ticks[row].unsigned_abs();
            let per_second = calendar::ticks_per_second(unit).unsigned_abs();
            out.extend((ticks[row] < 0).then_some(b'-'));
            calendar::write_clock(size / per_second, out);
            write_fraction(size % per_second, unit, out);
        }),
        DataType::Duration(unit) => Box::new(move |row, out| {
            out.extend((ticks[row] < 0).then_some(b'-'));
            out.extend_from_slice(b"PT");
            let nanos_per_tick = NANOS_PER_SECOND / calendar::ticks_per_second(unit);
            write_seconds(i128::from(ticks[row]).abs() * i128::from(nanos_per_tick), out);
        }),
        DataType::Timestamp(unit, ref zone) => {
            // An instant is the same in UTC, so a zone that is not known loses nothing.
            let zone = zone.as_ref().map(|name| name.parse::<Tz>().ok());
            let per_second = calendar::ticks_per_second(unit);
            Box::new(move |row, out| {
                let utc = ticks[row].div_euclid(per_second);
                let offset = zone.map(|zone| zone.and_then(|zone| offset_at(zone, utc)).unwrap_or(0));
                let local = utc + i64::from(offset.unwrap_or(0));
                calendar::write_date(local.div_euclid(SECONDS_PER_DAY), out);
                out.push(b'T');
                calendar::write_clock(local.rem_euclid(SECONDS_PER_DAY).unsigned_abs(), out);
                write_fraction(ticks[row].rem_euclid(per_second).unsigned_abs(), unit, out);
                offset.into_iter().for_each(|offset| calendar::write_offset(offset, out));
            })
        }
        ref other => return Err(unsupported(other)),
    })
}

/// `None` where ISO 8601 cannot spell the offset, as for the local mean times of old.
fn offset_at(zone: Tz, utc: i64) -> Option<i32> {
    let offset = zone.offset_from_utc_datetime(&DateTime::from_timestamp(utc, 0)?.naive_utc()).fix().local_minus_utc();
    (offset % 60 == 0).then_some(offset)
}

fn write_seconds(nanos: i128, out: &mut Vec<u8>) {
    let whole = nanos.unsigned_abs() / 1_000_000_000;
    let fraction = nanos.unsigned_abs() % 1_000_000_000;
    let text = format!("{}{whole}.{fraction:09}", if nanos < 0 { "-" } else { "" });
    out.extend_from_slice(text.trim_end_matches('0').trim_end_matches('.').as_bytes());
    out.push(b'S');
}

fn intervals(array: &dyn Array) -> Encode<'_> {
    Box::new(move |row, out| {
        let (months, days, nanos) = if let Some(array) = array.as_primitive_opt::<IntervalYearMonthType>() {
            (array.value(row), 0, 0)
        } else if let Some(array) = array.as_primitive_opt::<IntervalDayTimeType>() {
            (0, array.value(row).days, i64::from(array.value(row).milliseconds) * 1_000_000)
        } else {
            IntervalMonthDayNanoType::to_parts(array.as_primitive::<IntervalMonthDayNanoType>().value(row))
        };
        out.extend_from_slice(format!("P{months}M{days}DT").as_bytes());
        write_seconds(nanos.into(), out);
    })
}

fn nested(array: &dyn Array) -> Result<Encode<'_>> {
    fn span<O: ArrowNativeType>(offsets: &[O]) -> impl Fn(usize) -> Range<usize> {
        |row| offsets[row].as_usize()..offsets[row + 1].as_usize()
    }
    fn view<'a, O: ArrowNativeType>(starts: &'a [O], sizes: &'a [O]) -> impl Fn(usize) -> Range<usize> + 'a {
        |row| starts[row].as_usize()..starts[row].as_usize() + sizes[row].as_usize()
    }
    let json = |field, array| field_encoder(field, array, Style::Json);
    Ok(match array.data_type() {
        DataType::List(item) => {
            let list = array.as_list::<i32>();
            sequence(*b"[]", span(list.offsets()), json(item, list.values())?)
        }
        DataType::LargeList(item) => {
            let list = array.as_list::<i64>();
            sequence(*b"[]", span(list.offsets()), json(item, list.values())?)
        }
        DataType::ListView(item) => {
            let list = array.as_list_view::<i32>();
            sequence(*b"[]", view(list.offsets(), list.sizes()), json(item, list.values())?)
        }
        DataType::LargeListView(item) => {
            let list = array.as_list_view::<i64>();
            sequence(*b"[]", view(list.offsets(), list.sizes()), json(item, list.values())?)
        }
        DataType::FixedSizeList(item, width) => {
            let width = width.as_usize();
            sequence(
                *b"[]",
                move |row| row * width..(row + 1) * width,
                json(item, array.as_fixed_size_list().values())?,
            )
        }
        DataType::Map(..) => {
            let map = array.as_map();
            let (key_field, value_field) = map.entries_fields();
            let key = field_encoder(key_field, map.keys(), Style::Plain)?;
            let value = json(value_field, map.values())?;
            let entry: Encode<'_> = Box::new(move |entry, out| {
                let start = out.len();
                key(entry, out);
                write_string(&out.split_off(start), out);
                out.push(b':');
                value(entry, out);
            });
            sequence(*b"{}", span(map.offsets()), entry)
        }
        DataType::Struct(fields) => {
            let rows = super::JsonRows::of_columns(fields, array.as_struct().columns())?;
            Box::new(move |row, out| rows.write_row(row, out))
        }
        DataType::Union(fields, _) => {
            let union = array.as_union();
            let members =
                fields.iter().map(|(id, field)| Ok((id, json(field, union.child(id))?))).collect::<Result<Vec<_>>>()?;
            Box::new(move |row, out| {
                let chosen = members.iter().filter(|(id, _)| *id == union.type_id(row));
                chosen.for_each(|(_, member)| member(union.value_offset(row), out));
            })
        }
        other => return Err(unsupported(other)),
    })
}

fn sequence<'a>(
    [open, close]: [u8; 2],
    items: impl Fn(usize) -> Range<usize> + Send + Sync + 'a,
    item: Encode<'a>,
) -> Encode<'a> {
    Box::new(move |row, out| {
        out.push(open);
        for (place, index) in items(row).enumerate() {
            if place > 0 {
                out.push(b',');
            }
            item(index, out);
        }
        out.push(close);
    })
}
