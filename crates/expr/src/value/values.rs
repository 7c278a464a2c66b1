//! Arrays by their physical layout, so that a kernel is written once for all types that share one.

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, BinaryViewArray, BooleanArray, FixedSizeBinaryArray, LargeBinaryArray,
    downcast_primitive_array,
};
use arrow::buffer::{BooleanBuffer, Buffer};
use arrow::compute::{cast, filter, take};
use arrow::datatypes::DataType;
use tatami_runtime::{Error, Result};

use super::value_type;

/// The value slots of an array of an ordered type. Those of null rows hold anything.
pub(crate) enum ValueSlots {
    Numbers(NumberSlots),
    Bytes(ByteValues),
}

pub(crate) struct NumberSlots {
    pub data_type: DataType,
    pub buffer: Buffer,
}

pub(crate) enum ByteValues {
    Short(BinaryArray),
    Long(LargeBinaryArray),
    Views(BinaryViewArray),
    Fixed(FixedSizeBinaryArray),
}

/// Evaluates `$body` with `$native` naming the Rust type in which a fixed-width `$data_type` is stored.
macro_rules! each_native {
    ($data_type:expr, $native:ident => $body:expr) => {{
        use arrow::datatypes::DataType as D;
        macro_rules! with {
            ($stored:ty) => {{
                type $native = $stored;
                $body
            }};
        }
        match $data_type {
            D::Int8 => with!(i8),
            D::Int16 => with!(i16),
            D::Int32 | D::Date32 | D::Time32(_) | D::Decimal32(..) => with!(i32),
            D::Boolean | D::UInt8 => with!(u8),
            D::UInt16 => with!(u16),
            D::UInt32 => with!(u32),
            D::UInt64 => with!(u64),
            D::Decimal128(..) => with!(i128),
            D::Decimal256(..) => with!(arrow::datatypes::i256),
            D::Float16 => with!(half::f16),
            D::Float32 => with!(f32),
            D::Float64 => with!(f64),
            _ => with!(i64),
        }
    }};
}
pub(crate) use each_native;

impl ValueSlots {
    /// `array` is neither dictionary nor run-end encoded.
    pub fn of(array: &dyn Array) -> Result<Self> {
        let data_type = array.data_type();
        let numbers = |buffer| Ok(Self::Numbers(NumberSlots { data_type: data_type.clone(), buffer }));
        let unordered = || Err(Error::usage(format_args!("values of type {data_type} cannot be compared")));
        Ok(Self::Bytes(match data_type {
            DataType::Null => ByteValues::Short(BinaryArray::new_null(array.len())),
            DataType::Utf8 => ByteValues::Short(array.as_string::<i32>().clone().into()),
            DataType::LargeUtf8 => ByteValues::Long(array.as_string::<i64>().clone().into()),
            DataType::Utf8View => ByteValues::Views(array.as_string_view().clone().to_binary_view()),
            DataType::Binary => ByteValues::Short(array.as_binary().clone()),
            DataType::LargeBinary => ByteValues::Long(array.as_binary().clone()),
            DataType::BinaryView => ByteValues::Views(array.as_binary_view().clone()),
            DataType::FixedSizeBinary(_) => ByteValues::Fixed(array.as_fixed_size_binary().clone()),
            DataType::Boolean => {
                return numbers(Buffer::from_vec(array.as_boolean().values().iter().map(u8::from).collect()));
            }
            DataType::Interval(_) => return unordered(),
            _ => return downcast_primitive_array!(array => numbers(array.values().inner().clone()), _ => unordered()),
        }))
    }
}

impl ByteValues {
    #[inline]
    pub fn get(&self, row: usize) -> &[u8] {
        match self {
            Self::Short(values) => values.value(row),
            Self::Long(values) => values.value(row),
            Self::Views(values) => values.value(row),
            Self::Fixed(values) => values.value(row),
        }
    }

    /// Tests every slot, with the layout chosen outside the loop.
    #[inline]
    pub fn test(&self, passes: impl Fn(&[u8]) -> bool) -> BooleanBuffer {
        match self {
            Self::Short(values) => BooleanBuffer::collect_bool(values.len(), |row| passes(values.value(row))),
            Self::Long(values) => BooleanBuffer::collect_bool(values.len(), |row| passes(values.value(row))),
            Self::Views(values) => BooleanBuffer::collect_bool(values.len(), |row| passes(values.value(row))),
            Self::Fixed(values) => BooleanBuffer::collect_bool(values.len(), |row| passes(values.value(row))),
        }
    }
}

/// The array with any dictionary or run-end encoding undone.
pub(crate) fn plain(array: &dyn Array) -> Result<ArrayRef> {
    match array.as_any_dictionary_opt() {
        Some(dictionary) => plain(&take(dictionary.values(), dictionary.keys(), None)?),
        None if matches!(array.data_type(), DataType::RunEndEncoded(..)) => {
            Ok(cast(array, value_type(array.data_type()))?)
        }
        None => Ok(array.slice(0, array.len())),
    }
}

/// A plain array with the same set of non-null values: for a dictionary, the entries that some row uses.
pub(crate) fn in_use(array: &dyn Array) -> Result<ArrayRef> {
    let Some(dictionary) = array.as_any_dictionary_opt() else { return plain(array) };
    let entries = dictionary.values();
    if entries.is_empty() || entries.len() > array.len() {
        return plain(array);
    }
    let mut used = vec![false; entries.len()];
    let nulls = dictionary.keys().nulls();
    for (row, code) in dictionary.normalized_keys().into_iter().enumerate() {
        used[code] |= nulls.is_none_or(|nulls| nulls.is_valid(row));
    }
    plain(&filter(entries, &BooleanArray::from(used))?)
}
