//! The one order of values.
//!
//! Text and binary values are ordered by their bytes. Every other ordered value maps to an integer, its *ordinal*, so
//! that one set of rules serves booleans, integers, decimals, floats and times.

mod keys;
mod number;
mod ordinal;
mod read;
mod types;
mod values;

pub use keys::{Keys, compare_keys, keys_to_array, parse_keys};
pub(crate) use number::{OrdinalPosition, compare_numbers};
pub(crate) use ordinal::{Native, decode_ordinal, encode_ordinal, float_of_ordinal};
pub(crate) use read::{decode_hex, read_bytes, read_ordinal};
pub(crate) use types::{Domain, NANOS_PER_SECOND, Type, TypeClass};
pub use types::{is_ordered, value_type};
pub(crate) use values::{ByteValues, NumberSlots, ValueSlots, each_native, in_use, plain};
