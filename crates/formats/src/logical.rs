//! Parquet's logical types that no Arrow type stands for, kept in a field's metadata and restored from it.
//!
//! Where Arrow has a canonical extension type, that is the mark. The others get keys that start with `PARQUET:`.

use arrow::array::{Array, ArrayRef, AsArray, FixedSizeBinaryArray, IntervalMonthDayNanoArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit};
use parquet::basic::{ConvertedType, LogicalType};
use parquet::schema::types::BasicTypeInfo;
use tatami_runtime::{Error, Result};

use crate::plural::counted;

const EXTENSION_NAME: &str = "ARROW:extension:name";
const EXTENSION_METADATA: &str = "ARROW:extension:metadata";
const UUID: &str = "arrow.uuid";
const JSON: &str = "arrow.json";
const VARIANT: &str = "arrow.parquet.variant";
/// The `parquet` crate's own mark of a time of day in UTC.
const ADJUSTED_TO_UTC: &str = "adjusted_to_utc";
const LOGICAL_TYPE: &str = "PARQUET:logical_type";
const CRS: &str = "PARQUET:crs";
const EDGES: &str = "PARQUET:edges";
const VARIANT_VERSION: i8 = 1;

/// Months, days and milliseconds, each an unsigned 32-bit integer.
pub(crate) const INTERVAL_BYTES: i32 = 12;
const NANOS_PER_MILLI: i64 = 1_000_000;

pub(crate) fn is_uuid(field: &Field) -> bool {
    field.extension_type_name() == Some(UUID)
}

pub(crate) fn is_variant(field: &Field) -> bool {
    field.extension_type_name() == Some(VARIANT) && matches!(field.data_type(), DataType::Struct(_))
}

pub(crate) fn is_utc_time(field: &Field) -> bool {
    field.metadata().contains_key(ADJUSTED_TO_UTC)
        && matches!(field.data_type(), DataType::Time32(_) | DataType::Time64(_))
}

/// Marks a time of day as being in UTC.
pub(crate) fn in_utc(mut field: Field) -> Field {
    field.metadata_mut().insert(ADJUSTED_TO_UTC, "");
    field
}

/// Marks `field` with the logical type of the Parquet column or group that it is read from.
pub(crate) fn marked(mut field: Field, stored: &BasicTypeInfo) -> Field {
    let mut marks = Vec::new();
    let extension = |name: &str| [(EXTENSION_NAME, name.to_owned()), (EXTENSION_METADATA, String::new())];
    match (stored.logical_type_ref(), stored.converted_type()) {
        (Some(LogicalType::Uuid), _) => marks.extend(extension(UUID)),
        (Some(LogicalType::Json), _) | (_, ConvertedType::JSON) => marks.extend(extension(JSON)),
        (Some(LogicalType::Variant(_)), _) => marks.extend(extension(VARIANT)),
        (Some(LogicalType::Enum), _) | (_, ConvertedType::ENUM) => marks.push((LOGICAL_TYPE, "ENUM".to_owned())),
        (Some(LogicalType::Bson), _) | (_, ConvertedType::BSON) => marks.push((LOGICAL_TYPE, "BSON".to_owned())),
        (Some(LogicalType::File), _) => marks.push((LOGICAL_TYPE, "FILE".to_owned())),
        (Some(LogicalType::Geometry(geometry)), _) => {
            marks.push((LOGICAL_TYPE, "GEOMETRY".to_owned()));
            marks.extend(geometry.crs.clone().map(|crs| (CRS, crs)));
        }
        (Some(LogicalType::Geography(geography)), _) => {
            marks.push((LOGICAL_TYPE, "GEOGRAPHY".to_owned()));
            marks.extend(geography.crs.clone().map(|crs| (CRS, crs)));
            marks.extend(geography.algorithm.map(|edges| (EDGES, edges.to_string())));
        }
        _ => {}
    }
    for (key, value) in marks {
        // What the writer put in its own Arrow schema stands.
        if !field.metadata().contains_key(key) {
            field.metadata_mut().insert(key, value);
        }
    }
    field
}

/// The logical type that `field` is marked with. A mark that no longer suits the field's type is ignored.
pub(crate) fn logical_type(field: &Field) -> Option<LogicalType> {
    let metadata = field.metadata();
    let mark = metadata.get(LOGICAL_TYPE).map(String::as_str).or(field.extension_type_name())?;
    let values = match field.data_type() {
        DataType::Dictionary(_, values) => values,
        other => other,
    };
    let is_bytes = matches!(values, DataType::Binary | DataType::LargeBinary | DataType::BinaryView);
    let is_struct = matches!(values, DataType::Struct(_));
    let crs = metadata.get(CRS).cloned();
    match mark {
        UUID if *values == DataType::FixedSizeBinary(16) => Some(LogicalType::Uuid),
        JSON if values.is_string() => Some(LogicalType::Json),
        VARIANT if is_struct => Some(LogicalType::variant(Some(VARIANT_VERSION))),
        "ENUM" if values.is_string() => Some(LogicalType::Enum),
        "BSON" if is_bytes => Some(LogicalType::Bson),
        "FILE" if is_struct => Some(LogicalType::File),
        "GEOMETRY" if is_bytes => Some(LogicalType::geometry(crs)),
        "GEOGRAPHY" if is_bytes => {
            Some(LogicalType::geography(crs, metadata.get(EDGES).and_then(|edges| edges.parse().ok())))
        }
        _ => None,
    }
}

/// Reads Parquet's intervals. The library would keep either their months or the rest.
pub(crate) fn intervals_from_bytes(stored: &FixedSizeBinaryArray) -> IntervalMonthDayNanoArray {
    IntervalMonthDayNanoArray::from_unary(stored, |bytes| match *bytes.as_chunks().0 {
        [months, days, millis] => {
            let nanos = i64::from(u32::from_le_bytes(millis)) * NANOS_PER_MILLI;
            IntervalMonthDayNano::new(i32::from_le_bytes(months), i32::from_le_bytes(days), nanos)
        }
        _ => IntervalMonthDayNano::ZERO,
    })
}

/// Intervals of any unit as Parquet stores them. One that it cannot hold is an error.
pub(crate) fn intervals_to_bytes(intervals: &ArrayRef) -> Result<FixedSizeBinaryArray> {
    let intervals = cast(intervals, &DataType::Interval(IntervalUnit::MonthDayNano))?;
    let mut bytes = Vec::with_capacity(intervals.len() * INTERVAL_BYTES as usize);
    for interval in intervals.as_primitive::<IntervalMonthDayNanoType>() {
        let IntervalMonthDayNano { months, days, nanoseconds } = interval.unwrap_or_default();
        for part in [months.into(), days.into(), nanoseconds / NANOS_PER_MILLI] {
            let Some(part) = u32::try_from(part).ok().filter(|_| nanoseconds % NANOS_PER_MILLI == 0) else {
                let interval = format!(
                    "{}, {} and {}",
                    counted(months, "month"),
                    counted(days, "day"),
                    counted(nanoseconds, "nanosecond")
                );
                return Err(Error::input(format_args!("Parquet cannot hold the interval of {interval}")).with_hint(
                    "its intervals have no negative part, and a time in whole milliseconds of under 49 days; \
                     write .arrow or .tatami, which hold any",
                ));
            };
            bytes.extend(part.to_le_bytes());
        }
    }
    Ok(FixedSizeBinaryArray::try_new(INTERVAL_BYTES, bytes.into(), intervals.nulls().cloned())?)
}
