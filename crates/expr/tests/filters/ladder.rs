//! The oracle's values: for each kind, literals in rising order. A value's rung is all that a comparison needs.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType as D, Float64Type, TimeUnit};

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Ladder {
    Numbers,
    Instants,
    Times,
    Durations,
    Texts,
    Booleans,
}

const NUMBERS: &str = "-Infinity -9223372036854775809 -9223372036854775808 -2147483649 -129 -128 -2.5 -1 -0.25 0 0.5 1 2 \
    2.5 127 128 255 256 2049 65535 16777217 4294967295 9007199254740992 9007199254740993 9223372036854775807 \
    9223372036854775808 18446744073709551615 Infinity NaN";

/// With nanoseconds since 1970.
const INSTANTS: [(&str, i64); 7] = [
    ("1969-12-31T00:00:00Z", -86_400_000_000_000),
    ("1969-12-31T23:59:59.999999999Z", -1),
    ("1970-01-01T01:00:00+01:00", 0),
    ("1970-01-01T00:00:00.001Z", 1_000_000),
    ("1970-01-01T00:00:01Z", 1_000_000_000),
    ("2022-10-29T17:00:00-07:00", 1_667_088_000_000_000_000),
    ("2022-10-30T02:30:00+01:00", 1_667_093_400_000_000_000),
];
const TIMES: [(&str, i64); 4] =
    [("00:00:00", 0), ("00:00:00.000001", 1_000), ("00:00:01.5", 1_500_000_000), ("23:59:59", 86_399_000_000_000)];
const DURATIONS: [(&str, i64); 4] =
    [("-PT1.5S", -1_500_000_000), ("P0D", 0), ("PT0.000001S", 1_000), ("2 hours", 7_200_000_000_000)];

impl Ladder {
    pub fn rungs(self) -> Vec<String> {
        let long = |end: &str| format!("{}{end}", "k語".repeat(16));
        match self {
            Self::Numbers => NUMBERS.split(' ').map(String::from).collect(),
            Self::Booleans => vec!["false".into(), "true".into()],
            Self::Texts => {
                let short =
                    ["", "\0", "a", "a\0", "a%", "ab", "abc", "b_", "it's", "thirteen byte", "zz", "é", "\u{10ffff}"];
                let mut texts = short.map(String::from).to_vec();
                texts.extend([long(""), long("a"), long("b"), long("")[..61].into(), "\u{10ffff}".repeat(20)]);
                texts.sort();
                texts
            }
            _ => self.nanos().iter().map(|(text, _)| text.to_string()).collect(),
        }
    }

    fn nanos(self) -> &'static [(&'static str, i64)] {
        match self {
            Self::Instants => &INSTANTS,
            Self::Times => &TIMES,
            _ => &DURATIONS,
        }
    }

    pub fn types(self) -> Vec<D> {
        use TimeUnit::{Microsecond, Millisecond, Nanosecond, Second};
        let units = [Second, Millisecond, Microsecond, Nanosecond];
        match self {
            Self::Numbers => [
                &[D::Int8, D::Int16, D::Int32, D::Int64, D::UInt8, D::UInt16, D::UInt32, D::UInt64][..],
                &[D::Float16, D::Float32, D::Float64],
                &[D::Decimal32(9, 1), D::Decimal64(18, 2), D::Decimal128(38, 0), D::Decimal256(76, 50)],
            ]
            .concat(),
            Self::Instants => {
                let zones = [None, Some("Europe/Oslo".into())];
                let stamps = zones.iter().flat_map(|zone| units.map(|unit| D::Timestamp(unit, zone.clone())));
                stamps.chain([D::Date32, D::Date64]).collect()
            }
            Self::Times => {
                vec![D::Time32(Second), D::Time32(Millisecond), D::Time64(Microsecond), D::Time64(Nanosecond)]
            }
            Self::Durations => units.map(D::Duration).to_vec(),
            Self::Texts => vec![
                D::Utf8,
                D::LargeUtf8,
                D::Utf8View,
                D::Binary,
                D::LargeBinary,
                D::BinaryView,
                D::FixedSizeBinary(2),
            ],
            Self::Booleans => vec![D::Boolean],
        }
    }

    /// The rungs that the type holds exactly, each as a one-row array. Zero and NaN come with both signs.
    pub fn stored(self, data_type: &D) -> Vec<(usize, ArrayRef)> {
        let mut stored = Vec::new();
        for (rung, text) in self.rungs().iter().enumerate() {
            let Some(array) = self.store(rung, text, data_type).filter(|array| array.null_count() == 0) else {
                continue;
            };
            if data_type.is_floating() && (text == "0" || text == "NaN") {
                stored.push((rung, arrow::compute::kernels::numeric::neg(&array).unwrap()));
            }
            stored.push((rung, array));
        }
        stored
    }

    fn store(self, rung: usize, text: &str, data_type: &D) -> Option<ArrayRef> {
        let text_array: ArrayRef = Arc::new(StringArray::from(vec![text]));
        let via = |array: &dyn Array, middle: &D| cast(&cast(array, middle).ok()?, data_type).ok();
        let decimals = text.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i8);
        match (self, data_type) {
            (Self::Numbers, D::Float16 | D::Float32 | D::Float64) => via(&text_array, &D::Float64).filter(|array| {
                let value = cast(array, &D::Float64).unwrap().as_primitive::<Float64Type>().value(0);
                text.parse::<i128>().map_or(true, |whole| value as i128 == whole)
            }),
            (_, D::Decimal32(_, scale) | D::Decimal64(_, scale) | D::Decimal128(_, scale)) if decimals > *scale => None,
            (Self::Numbers | Self::Booleans, _) => via(&text_array, &D::Utf8),
            (Self::Texts, _) => via(&text_array, &D::Binary),
            _ => {
                let unit = match data_type {
                    D::Timestamp(unit, _) | D::Time32(unit) | D::Time64(unit) | D::Duration(unit) => {
                        1000_i64.pow(3 - *unit as u32)
                    }
                    D::Date64 => 1_000_000,
                    _ => 86_400_000_000_000,
                };
                let (nanos, width) = (self.nanos()[rung].1, data_type.primitive_width());
                via(&Int64Array::from(vec![nanos / unit]), if width == Some(4) { &D::Int32 } else { &D::Int64 })
                    .filter(|_| nanos % unit == 0)
            }
        }
    }
}

pub const LADDERS: [Ladder; 6] =
    [Ladder::Numbers, Ladder::Instants, Ladder::Times, Ladder::Durations, Ladder::Texts, Ladder::Booleans];
