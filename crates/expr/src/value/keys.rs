//! Values as bytes that sort as the values do, and back.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, FixedSizeBinaryArray, LargeBinaryArray, make_array, new_null_array,
};
use arrow::buffer::{Buffer, NullBuffer, OffsetBuffer};
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{DataType, i256};
use tatami_runtime::Result;

use super::{
    ByteValues, Domain, Native, Type, TypeClass, ValueSlots, decode_hex, decode_ordinal, each_native, encode_ordinal,
    plain, read_bytes, read_ordinal,
};
use crate::Literal;

/// The values of an array as keys: equal values have equal keys, and keys sort by their bytes as the values do.
///
/// NaN is the greatest float and -0.0 is 0.0. Text and binary values are their own keys, and are not copied. Integers
/// have the same keys in every width, and so have floats.
pub struct Keys {
    keys: ByteValues,
    /// For a dictionary, each row's place in `keys`.
    codes: Option<Vec<usize>>,
    nulls: Option<NullBuffer>,
    len: usize,
}

impl Keys {
    /// Fails for a type with no order.
    pub fn of(array: &dyn Array) -> Result<Self> {
        let (values, codes) = match array.as_any_dictionary_opt() {
            Some(dictionary) if (1..=array.len()).contains(&dictionary.values().len()) => {
                (plain(dictionary.values())?, Some(dictionary.normalized_keys()))
            }
            _ => (plain(array)?, None),
        };
        let keys = match ValueSlots::of(&values)? {
            ValueSlots::Bytes(bytes) => bytes,
            ValueSlots::Numbers(numbers) => {
                each_native!(numbers.data_type, T => encode::<T>(numbers.buffer.typed_data()))
            }
        };
        Ok(Self { keys, codes, nulls: array.logical_nulls(), len: array.len() })
    }

    /// How many rows there are.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The key of a row, or `None` if it is null.
    #[inline]
    pub fn get(&self, row: usize) -> Option<&[u8]> {
        let is_valid = self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        is_valid.then(|| self.keys.get(self.codes.as_ref().map_or(row, |codes| codes[row])))
    }
}

fn encode<T: Native>(values: &[T]) -> ByteValues {
    let mut bytes = Vec::with_capacity(values.len() * (1 + size_of::<T>().min(8)));
    let offsets = OffsetBuffer::from_lengths(values.iter().map(|value| {
        let start = bytes.len();
        encode_ordinal(value.ordinal(), &mut bytes);
        bytes.len() - start
    }));
    ByteValues::Long(LargeBinaryArray::new(offsets, Buffer::from_vec(bytes), None))
}

/// The sort order: by bytes, with nulls last.
#[inline]
pub fn compare_keys(left: Option<&[u8]>, right: Option<&[u8]>) -> Ordering {
    match (left, right) {
        (Some(left), Some(right)) => left.cmp(right),
        _ => left.is_none().cmp(&right.is_none()),
    }
}

/// The values that have these keys, as a plain array of `data_type` or of its dictionary's values.
/// A key that no value of the type has gives a null.
pub fn keys_to_array<K: AsRef<[u8]>>(
    keys: impl IntoIterator<Item = Option<K>>,
    data_type: &DataType,
) -> Result<ArrayRef> {
    let of = Type::ordered(data_type)?;
    let keys = keys.into_iter();
    match (of.data_type, of.kind) {
        (DataType::Null, _) => Ok(new_null_array(of.data_type, keys.count())),
        (&DataType::FixedSizeBinary(size), _) => {
            let fitting = keys.map(|key| key.filter(|key| Ok(key.as_ref().len()) == size.try_into()));
            Ok(Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(fitting, size)?))
        }
        (_, TypeClass::Binary | TypeClass::Text) => {
            let is_valid = |key: &K| of.kind == TypeClass::Binary || str::from_utf8(key.as_ref()).is_ok();
            let bytes: LargeBinaryArray = keys.map(|key| key.filter(is_valid)).collect();
            Ok(cast_with_options(&bytes, of.data_type, &CastOptions { safe: false, ..CastOptions::default() })?)
        }
        _ => {
            let ordinals: Vec<_> = keys.map(|key| decode_ordinal(key?.as_ref())).collect();
            let stored = if of.kind == TypeClass::Boolean { &DataType::UInt8 } else { of.data_type };
            Ok(cast(&each_native!(stored, T => from_ordinals::<T>(&ordinals, stored))?, of.data_type)?)
        }
    }
}

fn from_ordinals<T: Native>(ordinals: &[Option<i256>], data_type: &DataType) -> Result<ArrayRef> {
    let values = || ordinals.iter().map(|&ordinal| T::narrow(ordinal?));
    let data = ArrayData::builder(data_type.clone())
        .len(ordinals.len())
        .nulls(Some(values().map(|value| value.is_some()).collect()))
        .add_buffer(Buffer::from_vec(values().map(Option::unwrap_or_default).collect()));
    Ok(make_array(data.build()?))
}

/// Reads each text as a quoted literal is read against a column of `data_type`.
/// A value that the type cannot hold, such as 2.5 in an integer, gives a null: it equals no row.
/// A binary key can be written `X'c0ffee'`.
pub fn parse_keys(texts: &[&str], data_type: &DataType) -> Result<ArrayRef> {
    let of = Type::ordered(data_type)?;
    let key = |&text: &&str| {
        if of.domain == Domain::Bytes {
            let hex = text.strip_prefix("X'").and_then(|rest| rest.strip_suffix('\''));
            let bytes = hex.filter(|_| of.kind == TypeClass::Binary).and_then(decode_hex);
            return bytes.map_or_else(|| read_bytes(&Literal::from(text), &of), Ok).map(Some);
        }
        let position = read_ordinal(&text.into(), &of)?;
        let mut key = Vec::new();
        encode_ordinal(position.floor, &mut key);
        Ok(position.exact.then_some(key))
    };
    keys_to_array(texts.iter().map(key).collect::<Result<Vec<_>>>()?, data_type)
}

impl Literal {
    /// The value of `data_type` that is closest to this literal, which is not NULL, and how it compares with it.
    /// No value of the type lies between the two. It is null if a text or binary type cannot hold the literal.
    pub fn nearest(&self, data_type: &DataType) -> Result<(ArrayRef, Ordering)> {
        let of = Type::ordered(data_type)?;
        if of.domain == Domain::Bytes {
            return Ok((keys_to_array([Some(read_bytes(self, &of)?)], data_type)?, Ordering::Equal));
        }
        let position = read_ordinal(self, &of)?;
        let mut key = Vec::new();
        let within_precision = match *of.data_type {
            DataType::Decimal32(digits, _)
            | DataType::Decimal64(digits, _)
            | DataType::Decimal128(digits, _)
            | DataType::Decimal256(digits, _) => {
                let greatest = i256::from(10).wrapping_pow(digits.into()) - i256::ONE;
                position.floor.min(greatest).max(-greatest)
            }
            _ => position.floor,
        };
        let nearest = each_native!(of.data_type, T => T::nearest(within_precision).ordinal());
        encode_ordinal(nearest, &mut key);
        let order = nearest.cmp(&position.floor).then(if position.exact { Ordering::Equal } else { Ordering::Less });
        Ok((keys_to_array([Some(key)], data_type)?, order))
    }
}
