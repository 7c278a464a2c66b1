//! Metadata as bytes: postcard, in a zstd frame.

use bytes::BufMut;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tatami_codec::zstandard;
use tatami_runtime::{Error, Result};

const LEVEL: i32 = 3;
/// A record's content is at most this many times its stored size, so that a small file cannot ask for much memory.
const MAX_RATIO: usize = 256;
/// Starts a zstd frame that readers skip.
const PADDING_MAGIC: u32 = 0x184D_2A50;

pub(crate) fn to_record<T: Serialize>(value: &T) -> Result<Vec<u8>> {
    deflate_record(&postcard::to_stdvec(value).map_err(Error::internal)?)
}

pub(crate) fn deflate_record(plain: &[u8]) -> Result<Vec<u8>> {
    let mut stored = zstandard::compress(plain, LEVEL)?;
    if let Some(lacking @ 1..) = plain.len().div_ceil(MAX_RATIO).checked_sub(stored.len()) {
        stored.put_u32_le(PADDING_MAGIC);
        stored.put_u32_le(u32::try_from(lacking).map_err(Error::internal)?);
        stored.put_bytes(0, lacking);
    }
    Ok(stored)
}

pub(crate) fn inflate_record(stored: &[u8]) -> Result<Vec<u8>> {
    if zstandard::content_size(stored)?.div_ceil(MAX_RATIO) > stored.len() {
        return Err(Error::corrupt("its metadata is damaged: a record is larger than any can be"));
    }
    zstandard::decompress(stored, &[])
}

/// Bytes after the structure are ignored, so that a record can gain another.
pub(crate) fn from_record<T: DeserializeOwned>(plain: &[u8]) -> Result<T> {
    postcard::from_bytes(plain).map_err(|error| Error::corrupt(format_args!("its metadata is damaged: {error}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_that_compresses_too_well_is_padded_and_a_bomb_refused() {
        let zeros = vec![0_u8; 100_000];
        assert_eq!(from_record::<Vec<u8>>(&inflate_record(&to_record(&zeros).unwrap()).unwrap()).unwrap(), zeros);
        assert!(inflate_record(&zstandard::compress(&zeros, LEVEL).unwrap()).is_err());
    }
}
