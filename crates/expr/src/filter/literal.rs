//! Constants in a filter.

use arrow::array::Array;
use arrow::datatypes::{DataType, i256};
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, SecondsFormat, TimeZone};
use tatami_runtime::{Error, Result};

use crate::Keys;
use crate::value::{Domain, NANOS_PER_SECOND, Type, TypeClass, decode_ordinal, float_of_ordinal};

/// A constant. It takes its type from the column that it is compared with.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Literal {
    /// `NULL`
    Null,
    /// `TRUE` or `FALSE`
    Boolean(bool),
    /// A whole number.
    Integer(i128),
    /// Any other number, as written: `2.5`, `-1e-3`.
    Number(String),
    /// Quoted text, which is read as the column's type.
    Text(String),
    /// `X'c0ffee'`
    Bytes(Vec<u8>),
}

impl Literal {
    /// The number that `text` spells.
    pub fn number(text: String) -> Self {
        text.parse().map_or(Self::Number(text), Self::Integer)
    }

    /// Literals that equal the values of `array`.
    pub fn from_array(array: &dyn Array) -> Result<Vec<Self>> {
        let keys = Keys::of(array)?;
        let of = Type::ordered(array.data_type())?;
        (0..keys.len()).map(|row| keys.get(row).map_or(Ok(Self::Null), |key| Self::from_key(key, &of))).collect()
    }

    fn from_key(key: &[u8], of: &Type) -> Result<Self> {
        let beyond = || Error::input(format_args!("a value of type {} is out of range", of.data_type));
        let ordinal = || decode_ordinal(key).ok_or_else(beyond);
        let nanos = || Ok::<_, Error>(ordinal()?.as_i128() * i128::from(of.nanos_per_unit()));
        let instant = |nanos: i128| {
            let seconds = nanos.div_euclid(NANOS_PER_SECOND);
            let rest = nanos.rem_euclid(NANOS_PER_SECOND);
            DateTime::from_timestamp(seconds.try_into().ok()?, rest.try_into().ok()?)
        };
        Ok(match (of.kind, of.domain) {
            (TypeClass::Text, _) => String::from_utf8_lossy(key).into_owned().into(),
            (TypeClass::Binary | TypeClass::Null, _) => key.into(),
            (TypeClass::Boolean, _) => Self::Boolean(ordinal()? != i256::ZERO),
            (TypeClass::Number, Domain::Scaled(0)) if let Some(whole) = ordinal()?.to_i128() => Self::Integer(whole),
            (TypeClass::Number, Domain::Scaled(scale)) => Self::Number(format!("{}e{}", ordinal()?, -i32::from(scale))),
            (TypeClass::Number, _) => float_of_ordinal(ordinal()?).into(),
            (TypeClass::Instant, _) => {
                let instant = instant(nanos()?).ok_or_else(beyond)?;
                match of.data_type {
                    DataType::Timestamp(_, Some(_)) => instant.into(),
                    DataType::Date32 => instant.date_naive().into(),
                    _ => instant.naive_utc().into(),
                }
            }
            (TypeClass::Time, _) => {
                let same_day = instant(nanos()?).filter(|instant| instant.date_naive() == NaiveDate::default());
                same_day.ok_or_else(beyond)?.time().into()
            }
            (TypeClass::Duration, _) => {
                let sign = if nanos()? < 0 { "-" } else { "" };
                let size = nanos()?.abs();
                format!("{sign}PT{}.{:09}S", size / NANOS_PER_SECOND, size % NANOS_PER_SECOND).into()
            }
        })
    }
}

macro_rules! literal_from {
    ($($source:ty),+ => |$value:ident| $literal:expr) => {$(
        impl From<$source> for Literal {
            fn from($value: $source) -> Self {
                $literal
            }
        }
    )+};
}

literal_from!(bool => |value| Self::Boolean(value));
literal_from!(i8, i16, i32, i64, i128, u8, u16, u32, u64, usize => |value| Self::Integer(value as i128));
literal_from!(&str, &String => |value| Self::Text(value.into()));
literal_from!(String => |value| Self::Text(value));
literal_from!(&[u8] => |value| Self::Bytes(value.into()));
literal_from!(Vec<u8> => |value| Self::Bytes(value));
literal_from!(NaiveDate, NaiveTime, NaiveDateTime => |value| Self::Text(format!("{value:?}")));
literal_from!(f32 => |value| f64::from(value).into());
literal_from!(f64 => |value| match value {
    f64::INFINITY => "Infinity".into(),
    f64::NEG_INFINITY => "-Infinity".into(),
    _ if value.is_nan() => "NaN".into(),
    // The shortest text of a large float is another integer than the float itself.
    _ if value.fract() == 0.0 && value.abs() < 1e38 => Self::Number(format!("{value:.1}")),
    _ => Self::Number(format!("{value:?}")),
});

impl<Zone: TimeZone> From<DateTime<Zone>> for Literal {
    fn from(value: DateTime<Zone>) -> Self {
        Self::Text(value.to_utc().to_rfc3339_opts(SecondsFormat::AutoSi, true))
    }
}

impl<T: Into<Literal>> From<Option<T>> for Literal {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
