//! How a structure becomes stored bytes: postcard, in a zstd frame.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{DeserializeOwned, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, de};
use tatami_file::record::{RecordOwner, compress, decompress};
use tatami_runtime::Result;

pub(crate) use tatami_file::record::{decode, encode};

pub(crate) fn pack(value: &impl Serialize) -> Result<Vec<u8>> {
    compress(&encode(value)?, RecordOwner::Collection)
}

pub(crate) fn unpack<T: DeserializeOwned>(packed: &[u8]) -> Result<T> {
    decode(&decompress(packed)?)
}

/// A whole record, and a field after it that earlier releases did not write. There, that field has its default.
#[derive(Serialize)]
pub(crate) struct WithLater<T, Later>(pub T, pub Later);

impl<'a, T: Deserialize<'a>, Later: Deserialize<'a> + Default> Deserialize<'a> for WithLater<T, Later> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_tuple(2, WithLaterVisitor(PhantomData))
    }
}

struct WithLaterVisitor<T, Later>(PhantomData<(T, Later)>);

impl<'a, T: Deserialize<'a>, Later: Deserialize<'a> + Default> Visitor<'a> for WithLaterVisitor<T, Later> {
    type Value = WithLater<T, Later>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a record")
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
        let first = fields.next_element()?.ok_or_else(|| de::Error::invalid_length(0, &self))?;
        Ok(WithLater(first, fields.next_element().ok().flatten().unwrap_or_default()))
    }
}
