//! How a structure becomes stored bytes: postcard, in a zstd frame.

use std::fmt;
use std::io::Read;
use std::marker::PhantomData;

use serde::de::{self, DeserializeOwned, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use tatami_runtime::{Error, Result};

/// A record unpacks to at most this many times its size, so that a small one cannot ask for much memory.
const MAX_RATIO: usize = 256;

pub(crate) fn pack(value: &impl Serialize) -> Result<Vec<u8>> {
    let bytes = encode(value)?;
    let mut packed = zstd::bulk::compress(&bytes, 1)?;
    packed.resize(packed.len().max(bytes.len().div_ceil(MAX_RATIO)), 0);
    Ok(packed)
}

pub(crate) fn unpack<T: DeserializeOwned>(packed: &[u8]) -> Result<T> {
    let (frame, mut bytes) = (zstd::Decoder::with_buffer(packed)?.single_frame(), Vec::new());
    frame.take((packed.len() * MAX_RATIO) as u64).read_to_end(&mut bytes).map_err(damaged)?;
    decode(&bytes)
}

pub(crate) fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(Error::internal)
}

/// Bytes after the last known field are passed over.
pub(crate) fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(damaged)
}

/// A whole record, and a field after it that earlier releases did not write. There, that field has its default.
#[derive(Serialize)]
pub(crate) struct WithLater<T, Later>(pub T, pub Later);

impl<'a, T: Deserialize<'a>, Later: Deserialize<'a> + Default> Deserialize<'a> for WithLater<T, Later> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_tuple(2, Fields(PhantomData))
    }
}

struct Fields<T, Later>(PhantomData<(T, Later)>);

impl<'a, T: Deserialize<'a>, Later: Deserialize<'a> + Default> Visitor<'a> for Fields<T, Later> {
    type Value = WithLater<T, Later>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a record")
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
        let first = fields.next_element()?.ok_or_else(|| de::Error::invalid_length(0, &self))?;
        Ok(WithLater(first, fields.next_element().ok().flatten().unwrap_or_default()))
    }
}

fn damaged(cause: impl fmt::Display) -> Error {
    Error::corrupt(format_args!("a record is damaged: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_record_reads_back_but_a_bomb_does_not() {
        let text = "a".repeat(1 << 20);
        assert_eq!(unpack::<String>(&pack(&text).unwrap()).unwrap(), text);
        assert!(unpack::<String>(&zstd::bulk::compress(&encode(&text).unwrap(), 1).unwrap()).is_err());
    }
}
