//! What comparing needs to know of an Arrow type.

use arrow::datatypes::{DataType, TimeUnit, i256};
use serde::{Deserialize, Serialize};
use tatami_runtime::{Error, Result};

use super::Native;

pub(crate) const NANOS_PER_SECOND: i128 = 1_000_000_000;

/// Values of one kind can be compared with each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TypeClass {
    Null,
    Boolean,
    Number,
    /// Dates and timestamps.
    Instant,
    Time,
    Duration,
    Text,
    Binary,
}

/// What a type's keys mean. Types of one domain share their keys.
// Files and manifests store a variant by its place here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Domain {
    Bytes,
    /// The ordinal counts the 64-bit floats from zero.
    Float,
    /// The ordinal is the value times ten to this power. Times are in seconds, but for 32-bit dates, in days.
    Scaled(i8),
}

impl Domain {
    /// The ordinal in `wider` of the same value, if widening leads there.
    pub fn widen(self, ordinal: i256, wider: Self) -> Option<i256> {
        match (self, wider) {
            _ if self == wider => Some(ordinal),
            (Self::Scaled(0), Self::Float) => {
                let as_float = || i32::narrow(ordinal).map(f64::from).or_else(|| u32::narrow(ordinal).map(f64::from));
                as_float().map(Native::ordinal)
            }
            (Self::Scaled(from), Self::Scaled(to)) => {
                let digits = u32::try_from(i32::from(to) - i32::from(from)).ok()?;
                ordinal.checked_mul(i256::from(10).checked_pow(digits)?)
            }
            _ => None,
        }
    }
}

/// A type whose values have an order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Type<'a> {
    /// With any dictionary or run-end encoding taken off.
    pub data_type: &'a DataType,
    pub kind: TypeClass,
    pub domain: Domain,
}

impl<'a> Type<'a> {
    pub fn of(data_type: &'a DataType) -> Option<Self> {
        use DataType as D;
        let in_seconds = |unit: &TimeUnit| match unit {
            TimeUnit::Second => Domain::Scaled(0),
            TimeUnit::Millisecond => Domain::Scaled(3),
            TimeUnit::Microsecond => Domain::Scaled(6),
            TimeUnit::Nanosecond => Domain::Scaled(9),
        };
        let data_type = value_type(data_type);
        let (kind, domain) = match data_type {
            D::Null => (TypeClass::Null, Domain::Bytes),
            D::Boolean => (TypeClass::Boolean, Domain::Scaled(0)),
            _ if data_type.is_integer() => (TypeClass::Number, Domain::Scaled(0)),
            _ if data_type.is_floating() => (TypeClass::Number, Domain::Float),
            D::Decimal32(_, scale) | D::Decimal64(_, scale) | D::Decimal128(_, scale) | D::Decimal256(_, scale) => {
                (TypeClass::Number, Domain::Scaled(*scale))
            }
            D::Date32 => (TypeClass::Instant, Domain::Scaled(0)),
            D::Date64 => (TypeClass::Instant, Domain::Scaled(3)),
            D::Timestamp(unit, _) => (TypeClass::Instant, in_seconds(unit)),
            D::Time32(unit) | D::Time64(unit) => (TypeClass::Time, in_seconds(unit)),
            D::Duration(unit) => (TypeClass::Duration, in_seconds(unit)),
            D::Utf8 | D::LargeUtf8 | D::Utf8View => (TypeClass::Text, Domain::Bytes),
            D::Binary | D::LargeBinary | D::BinaryView | D::FixedSizeBinary(_) => (TypeClass::Binary, Domain::Bytes),
            _ => return None,
        };
        Some(Self { data_type, kind, domain })
    }

    pub fn ordered(data_type: &'a DataType) -> Result<Self> {
        Self::of(data_type).ok_or_else(|| Error::usage(format_args!("values of type {data_type} cannot be compared")))
    }

    /// For dates, times and durations.
    pub fn nanos_per_unit(&self) -> i64 {
        match (self.data_type, self.domain) {
            (DataType::Date32, _) => 86_400_000_000_000,
            (_, Domain::Scaled(0)) => 1_000_000_000,
            (_, Domain::Scaled(3)) => 1_000_000,
            (_, Domain::Scaled(6)) => 1_000,
            _ => 1,
        }
    }
}

/// Whether values of this type can be compared, sorted and used as keys. Nested types and intervals cannot.
pub fn is_ordered(data_type: &DataType) -> bool {
    Type::of(data_type).is_some()
}

/// The type with any dictionary or run-end encoding taken off.
pub fn value_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => value_type(values),
        DataType::RunEndEncoded(_, values) => value_type(values.data_type()),
        _ => data_type,
    }
}
