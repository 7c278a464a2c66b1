//! An Arrow column built from text, one value at a time. A half-read record can be taken back.

use std::mem;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::timezone::Tz;
use arrow::array::*;
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{
    ArrowNativeType, DataType, IntervalDayTime, IntervalDayTimeType, IntervalMonthDayNano, IntervalUnit,
    IntervalYearMonthType, TimeUnit, i256,
};
use base64::Engine;
use chrono::{DateTime, Offset, TimeZone};
use tatami_runtime::{Error, Result};

use super::number::{self, DecimalMark, FloatWidth};
use super::time::{self, DateOrder, ParsedDateTime};

/// How a column's values are written.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Spelling {
    /// `None` for numbers as programs write them.
    pub decimal: Option<DecimalMark>,
    pub order: Option<DateOrder>,
    /// The user chose the type, so any spelling of one of its values will do: `007` is 7.
    pub declared: bool,
    /// A number may be written as an amount, such as `$5` or `(5)`.
    pub amounts: bool,
    /// The type is that of the table which the rows will join, so any spelling that loses nothing will do: `3.0` is 3.
    pub expected: bool,
    /// The column is a key, so `7` and `007` must stay different: a value is taken only if it prints back as it is written.
    pub is_key: bool,
    /// Nothing has shown yet whether a point starts a fraction or groups thousands, so no number may have one.
    pub is_mark_unknown: bool,
}

impl Spelling {
    /// Whether the type was given, and not inferred from the values.
    fn is_given(self) -> bool {
        self.declared || self.expected
    }
}

/// Builds an Arrow array of a type that is not nested.
pub(crate) struct ColumnBuilder {
    data_type: DataType,
    spelling: Spelling,
    nulls: NullBufferBuilder,
    values: TypedValues,
    /// Whether its values are 64-bit floats as programs write them.
    has_usual_floats: bool,
    respelled: Vec<u8>,
}

/// The values so far, in a vector of their type.
///
/// The enum's tag is a byte of its own, which is quicker to match on than one hidden in a vector's capacity.
#[repr(u8)]
pub(crate) enum TypedValues {
    Null,
    Boolean(Vec<bool>),
    Integer(Vec<i64>, RangeInclusive<i64>),
    Unsigned(Vec<u64>),
    Float(Vec<f64>, FloatWidth),
    Decimal {
        values: Vec<i128>,
        precision: u8,
        scale: i8,
    },
    WideDecimal {
        values: Vec<i256>,
        precision: u8,
        scale: i8,
    },
    Date(Vec<i32>),
    Duration(Vec<i64>, TimeUnit),
    Interval(Vec<IntervalMonthDayNano>),
    Time(Vec<i64>, TimeUnit),
    Timestamp(Vec<i64>, TimeUnit, Option<Tz>),
    Text(TextBuffer),
    Binary(TextBuffer),
    /// With the number of bytes in each.
    FixedBinary(TextBuffer, usize),
}

/// Evaluates `$body` with `$values` bound to the vector of a fixed-width column.
macro_rules! with_vector {
    ($column:expr, $values:ident => $body:expr, $buffer:ident => $of_buffer:expr) => {
        match $column {
            TypedValues::Null => {}
            TypedValues::Boolean($values) => $body,
            TypedValues::Integer($values, _) | TypedValues::Time($values, _) | TypedValues::Timestamp($values, ..) => {
                $body
            }
            TypedValues::Duration($values, _) => $body,
            TypedValues::Interval($values) => $body,
            TypedValues::WideDecimal { values: $values, .. } => $body,
            TypedValues::Unsigned($values) => $body,
            TypedValues::Float($values, _) => $body,
            TypedValues::Decimal { values: $values, .. } => $body,
            TypedValues::Date($values) => $body,
            TypedValues::Text($buffer) | TypedValues::Binary($buffer) | TypedValues::FixedBinary($buffer, _) => {
                $of_buffer
            }
        }
    };
}

impl ColumnBuilder {
    pub fn new(data_type: &DataType, spelling: Spelling) -> Result<Self> {
        let nulls = NullBufferBuilder::new(0);
        let values = TypedValues::new(data_type)?;
        let is_usual =
            spelling.decimal.is_none() && !spelling.declared && !spelling.is_key && !spelling.is_mark_unknown;
        let has_usual_floats = is_usual && matches!(values, TypedValues::Float(_, FloatWidth::Double));
        Ok(Self { data_type: data_type.clone(), spelling, nulls, values, has_usual_floats, respelled: Vec::new() })
    }

    pub fn spelling(&self) -> Spelling {
        self.spelling
    }

    pub fn len(&self) -> usize {
        self.nulls.len()
    }

    pub fn data_type(&self) -> &DataType {
        &self.data_type
    }

    pub fn values(&self) -> &TypedValues {
        &self.values
    }

    pub fn is_text(&self) -> bool {
        matches!(self.values, TypedValues::Text(_))
    }

    /// Whether white space around a value, and a value that is empty, mean something.
    pub fn is_verbatim(&self) -> bool {
        self.is_text()
            || self.spelling.is_key
            || (self.spelling.expected && matches!(self.values, TypedValues::Binary(_)))
    }

    pub fn is_declared(&self) -> bool {
        self.spelling.declared
    }

    #[inline]
    pub fn push_null(&mut self) {
        self.nulls.append_null();
        with_vector!(&mut self.values, values => values.push(Default::default()), buffer => buffer.push(b""));
    }

    /// Appends the value that the UTF-8 `text` spells. `None`, with nothing appended, if the type has no such value.
    #[inline(always)]
    pub fn push(&mut self, text: &[u8]) -> Option<()> {
        if self.push_usual(text) { Some(()) } else { self.push_any(text) }
    }

    /// The inlined fast path of [`Self::push`], for text, short integers, plain floats and ISO dates. `false` leaves the
    /// value to the slow path.
    #[inline(always)]
    pub fn push_usual(&mut self, text: &[u8]) -> bool {
        match &mut self.values {
            TypedValues::Text(buffer) => buffer.push(text),
            TypedValues::Integer(values, range) => match number::short_integer(text).map(i64::from) {
                Some(value) if value <= *range.end() => values.push(value),
                _ => return false,
            },
            TypedValues::Float(values, _) if self.has_usual_floats => {
                let Some(value) = number::float(text) else { return false };
                values.push(value);
            }
            TypedValues::Date(values) if let Some(days) = time::iso_date(text) => values.push(days),
            _ => return false,
        }
        self.nulls.append_non_null();
        true
    }

    #[inline(never)]
    fn push_any(&mut self, text: &[u8]) -> Option<()> {
        let Spelling { decimal, declared, amounts, expected, is_key, is_mark_unknown, .. } = self.spelling;
        if (is_key && !self.values.prints_as(text)) || (is_mark_unknown && text.contains(&b'.')) {
            return None;
        }
        let is_given = self.spelling.is_given();
        let is_bare = || text.first().zip(text.last()).is_some_and(|(a, b)| a.is_ascii_digit() && b.is_ascii_digit());
        let bare = if amounts && !is_bare() { number::bare_amount(text) } else { None };
        let mut text = bare.as_deref().unwrap_or(text);
        if let Some(mark) = decimal {
            number::ungroup(text, mark, &mut self.respelled)?;
            text = &self.respelled;
        }
        let any_spelling = || declared || (expected && !number::is_spelled_as_code(text));
        let integer = || number::integer(text).or_else(|| any_spelling().then(|| number::scaled(text, 0))?);
        match &mut self.values {
            TypedValues::Null => return None,
            TypedValues::Text(buffer) => buffer.push(text),
            TypedValues::Binary(buffer) => buffer.push(&base64::prelude::BASE64_STANDARD.decode(text).ok()?),
            TypedValues::Integer(values, range) => {
                values.push(integer()?.try_into().ok().filter(|n| range.contains(n))?)
            }
            TypedValues::Unsigned(values) => values.push(integer()?.try_into().ok()?),
            TypedValues::FixedBinary(buffer, size) => {
                let bytes = uuid(text).or_else(|| base64::prelude::BASE64_STANDARD.decode(text).ok());
                buffer.push(&bytes.filter(|bytes| bytes.len() == *size)?);
            }
            TypedValues::Float(values, width) if declared => {
                values.push(
                    number::rounded_float(text).filter(|value| value.abs() <= width.max() || !value.is_finite())?,
                );
            }
            TypedValues::Float(values, width) => values.push(width.read(text)?),
            TypedValues::Decimal { .. } | TypedValues::WideDecimal { .. } if !any_spelling() => return None,
            TypedValues::Decimal { values, precision, scale } => {
                values.push(number::scaled(text, *scale).filter(|n| n.abs() < 10i128.pow((*precision).into()))?);
            }
            TypedValues::WideDecimal { values, precision, scale } => {
                let limit = i256::from(10).checked_pow((*precision).into())?;
                values.push(number::wide_scaled(text, *scale).filter(|n| n.wrapping_abs() < limit)?);
            }
            TypedValues::Duration(values, unit) => {
                let ticks = || number::integer(text).filter(|_| declared)?.try_into().ok();
                values.push(time::duration(text, *unit).or_else(ticks)?);
            }
            TypedValues::Interval(values) => {
                values.push(time::interval(text).filter(|it| holds_interval(&self.data_type, it))?)
            }
            TypedValues::Boolean(values) => {
                values.push(number::boolean(text).or_else(|| declared.then(|| yes_or_no(text))?)?)
            }
            TypedValues::Date(values) => {
                let is_date = |moment: &ParsedDateTime| moment.time.is_none() || (is_given && moment.time == Some(0));
                let is_local = |moment: &ParsedDateTime| declared || moment.offset.is_none();
                values.push(moment(text, self.spelling).filter(is_local).filter(is_date)?.days);
            }
            TypedValues::Time(values, unit) => values.push(time::nanos_as(time::time_of_day(text, is_given)?, *unit)?),
            TypedValues::Timestamp(values, unit, zone) => values.push(timestamp(text, *unit, *zone, self.spelling)?),
        }
        self.nulls.append_non_null();
        Some(())
    }

    /// Makes room for `times` as much again, and a little more, since growing would copy it all.
    pub fn reserve_times(&mut self, times: usize) {
        let times = times + times / 16;
        with_vector!(&mut self.values, values => values.reserve_exact(values.len() * times), buffer => {
            buffer.offsets.reserve_exact(buffer.offsets.len() * times);
            buffer.bytes.reserve_exact(buffer.bytes.len() * times);
        });
    }

    pub fn truncate(&mut self, rows: usize) {
        self.nulls.truncate(rows);
        with_vector!(&mut self.values, values => values.truncate(rows), buffer => buffer.truncate(rows));
    }

    pub fn finish(mut self) -> Result<ArrayRef> {
        let rows = self.nulls.len();
        let nulls = self.nulls.finish();
        let array: ArrayRef = match self.values {
            TypedValues::Null => Arc::new(NullArray::new(rows)),
            TypedValues::Boolean(values) => Arc::new(BooleanArray::new(values.into(), nulls)),
            TypedValues::Time(values, TimeUnit::Second | TimeUnit::Millisecond) => {
                cast_exactly(&Int64Array::new(values.into(), nulls), &DataType::Int32)?
            }
            TypedValues::Integer(values, _)
            | TypedValues::Time(values, _)
            | TypedValues::Timestamp(values, ..)
            | TypedValues::Duration(values, _) => Arc::new(Int64Array::new(values.into(), nulls)),
            TypedValues::Interval(values) => {
                intervals(IntervalMonthDayNanoArray::new(values.into(), nulls), &self.data_type)
            }
            TypedValues::WideDecimal { values, precision, scale } => {
                Arc::new(Decimal256Array::new(values.into(), nulls).with_precision_and_scale(precision, scale)?)
            }
            TypedValues::Unsigned(values) => Arc::new(UInt64Array::new(values.into(), nulls)),
            TypedValues::Float(values, _) => Arc::new(Float64Array::new(values.into(), nulls)),
            TypedValues::Decimal { values, precision, scale } => {
                Arc::new(Decimal128Array::new(values.into(), nulls).with_precision_and_scale(precision, scale)?)
            }
            TypedValues::Date(values) => Arc::new(Date32Array::new(values.into(), nulls)),
            TypedValues::Text(mut buffer) => Arc::new(buffer.take_text(nulls)?),
            TypedValues::Binary(mut buffer) | TypedValues::FixedBinary(mut buffer, _) => {
                Arc::new(buffer.take_binary(nulls)?)
            }
        };
        if *array.data_type() == self.data_type { Ok(array) } else { cast_exactly(&array, &self.data_type) }
    }
}

impl TypedValues {
    fn new(data_type: &DataType) -> Result<Self> {
        let integer = |min: i64, max: i64| Self::Integer(Vec::new(), min..=max);
        Ok(match *data_type {
            DataType::Null => Self::Null,
            DataType::Boolean => Self::Boolean(Vec::new()),
            DataType::Int8 => integer(i8::MIN.into(), i8::MAX.into()),
            DataType::Int16 => integer(i16::MIN.into(), i16::MAX.into()),
            DataType::Int32 => integer(i32::MIN.into(), i32::MAX.into()),
            DataType::Int64 => integer(i64::MIN, i64::MAX),
            DataType::Duration(unit) => Self::Duration(Vec::new(), unit),
            DataType::Interval(_) => Self::Interval(Vec::new()),
            DataType::UInt8 => integer(0, u8::MAX.into()),
            DataType::UInt16 => integer(0, u16::MAX.into()),
            DataType::UInt32 => integer(0, u32::MAX.into()),
            DataType::UInt64 => Self::Unsigned(Vec::new()),
            DataType::Float16 => Self::Float(Vec::new(), FloatWidth::Half),
            DataType::Float32 => Self::Float(Vec::new(), FloatWidth::Single),
            DataType::Float64 => Self::Float(Vec::new(), FloatWidth::Double),
            DataType::Decimal256(precision, scale) => Self::WideDecimal { values: Vec::new(), precision, scale },
            DataType::Decimal32(precision, scale)
            | DataType::Decimal64(precision, scale)
            | DataType::Decimal128(precision @ ..=38, scale) => Self::Decimal { values: Vec::new(), precision, scale },
            DataType::Date32 | DataType::Date64 => Self::Date(Vec::new()),
            DataType::Time32(unit) | DataType::Time64(unit) => Self::Time(Vec::new(), unit),
            DataType::Timestamp(unit, ref zone) => {
                Self::Timestamp(Vec::new(), unit, zone.as_deref().map(str::parse).transpose()?)
            }
            DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => Self::Text(TextBuffer::default()),
            DataType::Binary | DataType::LargeBinary | DataType::BinaryView => Self::Binary(TextBuffer::default()),
            DataType::FixedSizeBinary(size) => Self::FixedBinary(TextBuffer::default(), size.as_usize()),
            DataType::Dictionary(_, ref values) => Self::new(values)?,
            DataType::RunEndEncoded(_, ref values) => Self::new(values.data_type())?,
            _ => return Err(Error::usage(format_args!("text cannot be read as {data_type}"))),
        })
    }

    /// False if `text` is one of several spellings of a value, and not the one that is printed.
    fn prints_as(&self, text: &[u8]) -> bool {
        match self {
            Self::Integer(..) | Self::Unsigned(_) => number::is_printed_integer(text),
            Self::Float(..) => number::is_printed_integer(text) || number::is_printed_fraction(text),
            Self::Boolean(_) => matches!(text, b"true" | b"false"),
            Self::Date(_) => matches!(text, [_, _, _, _, b'-', _, _, b'-', _, _]),
            _ => true,
        }
    }
}

/// The bytes of a UUID such as `123e4567-e89b-12d3-a456-426614174000`.
fn uuid(text: &[u8]) -> Option<Vec<u8>> {
    if !text.split(|&byte| byte == b'-').map(<[u8]>::len).eq([8, 4, 4, 4, 12]) {
        return None;
    }
    let mut digits = text.iter().filter(|&&byte| byte != b'-');
    let number =
        digits.try_fold(0, |number: u128, &digit| Some(number << 4 | u128::from(char::from(digit).to_digit(16)?)));
    Some(number?.to_be_bytes().to_vec())
}

const NANOS_PER_MILLISECOND: i64 = 1_000_000;

/// Two of the three interval types lack some of the parts.
fn holds_interval(data_type: &DataType, interval: &IntervalMonthDayNano) -> bool {
    let IntervalMonthDayNano { months, days, nanoseconds } = *interval;
    let is_milliseconds =
        nanoseconds % NANOS_PER_MILLISECOND == 0 && i32::try_from(nanoseconds / NANOS_PER_MILLISECOND).is_ok();
    match data_type {
        DataType::Interval(IntervalUnit::YearMonth) => days == 0 && nanoseconds == 0,
        DataType::Interval(IntervalUnit::DayTime) => months == 0 && is_milliseconds,
        _ => true,
    }
}

/// Intervals that [`holds_interval`] has passed, in that type. Arrow has no such cast.
fn intervals(array: IntervalMonthDayNanoArray, data_type: &DataType) -> ArrayRef {
    let day_time = |interval: IntervalMonthDayNano| {
        let milliseconds = (interval.nanoseconds / NANOS_PER_MILLISECOND).try_into().unwrap_or_default();
        IntervalDayTime::new(interval.days, milliseconds)
    };
    match data_type {
        DataType::Interval(IntervalUnit::YearMonth) => {
            Arc::new(array.unary::<_, IntervalYearMonthType>(|interval| interval.months))
        }
        DataType::Interval(IntervalUnit::DayTime) => Arc::new(array.unary::<_, IntervalDayTimeType>(day_time)),
        _ => Arc::new(array),
    }
}

pub(super) fn moment(text: &[u8], spelling: Spelling) -> Option<ParsedDateTime> {
    ParsedDateTime::parse(text, spelling.order)
        .or_else(|| spelling.is_given().then(|| ParsedDateTime::parse_far(text))?)
}

fn yes_or_no(text: &[u8]) -> Option<bool> {
    match text.to_ascii_lowercase().as_slice() {
        b"1" | b"t" | b"y" | b"yes" => Some(true),
        b"0" | b"f" | b"n" | b"no" => Some(false),
        _ => None,
    }
}

fn timestamp(text: &[u8], unit: TimeUnit, zone: Option<Tz>, spelling: Spelling) -> Option<i64> {
    let Some(mut moment) = moment(text, spelling) else {
        return number::integer(text).filter(|_| spelling.declared)?.try_into().ok();
    };
    // A table whose dates have widened to timestamps in UTC goes on taking dates.
    let is_date = spelling.expected && moment.time.is_none();
    if !spelling.declared && !is_date && moment.offset.is_some() != zone.is_some() {
        return None;
    }
    if let (None, Some(zone)) = (moment.offset, zone) {
        let local = DateTime::from_timestamp(moment.local_seconds(), 0)?.naive_utc();
        moment.offset = Some(zone.offset_from_local_datetime(&local).single()?.fix().local_minus_utc());
    }
    moment.ticks(unit)
}

/// A cast in which a value that does not fit is an error, not a null.
pub(crate) fn cast_exactly(array: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })?)
}

/// Values of any length, end to end.
pub(crate) struct TextBuffer {
    offsets: Vec<i32>,
    bytes: Vec<u8>,
}

impl Default for TextBuffer {
    fn default() -> Self {
        Self { offsets: vec![0], bytes: Vec::new() }
    }
}

impl TextBuffer {
    #[inline]
    pub fn push(&mut self, value: &[u8]) {
        self.bytes.extend_from_slice(value);
        // Too many bytes are refused when the array is made.
        self.offsets.push(self.bytes.len().try_into().unwrap_or(i32::MAX));
    }

    pub fn truncate(&mut self, rows: usize) {
        self.offsets.truncate(rows + 1);
        self.bytes.truncate(self.offsets.last().map_or(0, |&end| end.cast_unsigned() as usize));
    }

    fn take_binary(&mut self, nulls: Option<NullBuffer>) -> Result<BinaryArray> {
        let Self { offsets, mut bytes } = mem::take(self);
        i32::try_from(bytes.len()).map_err(|_| Error::limit("a batch holds over 2 GiB of text"))?;
        bytes.shrink_to_fit();
        Ok(BinaryArray::try_new(OffsetBuffer::new(offsets.into()), bytes.into(), nulls)?)
    }

    /// Checks the text with SIMD. Arrow's own check is several times slower outside ASCII.
    pub fn take_text(&mut self, nulls: Option<NullBuffer>) -> Result<StringArray> {
        let (offsets, bytes, nulls) = self.take_binary(nulls)?.into_parts();
        simdutf8::basic::from_utf8(&bytes)
            .ok()
            .filter(|text| offsets.iter().all(|&offset| text.is_char_boundary(offset.cast_unsigned() as usize)))
            .ok_or_else(|| Error::input("the text is not UTF-8"))?;
        // SAFETY: the parts made a valid binary array, the bytes are UTF-8, and no offset splits a character.
        Ok(unsafe { StringArray::new_unchecked(offsets, bytes, nulls) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_accepted_exactly_when_arrow_accepts_it() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..5000 {
            let value = |random: &mut fastrand::Rng| random.choice([&b"a"[..], b"", b"\xc3", b"\xa9", b"\xc3\xa9"]);
            let values: Vec<&[u8]> = (0..3).filter_map(|_| value(&mut random)).collect();
            let mut buffer = TextBuffer::default();
            values.iter().for_each(|value| buffer.push(value));
            assert_eq!(buffer.take_text(None).ok(), StringArray::try_from_binary(BinaryArray::from_vec(values)).ok());
        }
    }
}
