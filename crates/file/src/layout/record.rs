//! Metadata as bytes: postcard, in a zstd frame. Files and collections both store theirs so.

use bytes::BufMut;
use serde::{Deserialize, Serialize};
use tatami_codec::zstandard;
use tatami_runtime::{Error, Result};

/// A record's content is at most this many times its stored size, so that a small file cannot ask for much memory.
const MAX_RATIO: usize = 256;
/// Starts a zstd frame that readers skip.
const PADDING_MAGIC: u32 = 0x184D_2A50;

/// Whose record it is. The two formats pad a frame that is too short for its content in different ways.
#[derive(Clone, Copy, Debug)]
pub enum RecordOwner {
    /// Pads with a skippable frame.
    File,
    /// Pads with zeros.
    Collection,
}

/// A structure in postcard.
pub fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(Error::internal)
}

/// The reverse of [`encode`]. Bytes after the structure are ignored, so that a record can gain another.
pub fn decode<'a, T: Deserialize<'a>>(plain: &'a [u8]) -> Result<T> {
    postcard::from_bytes(plain).map_err(|error| Error::corrupt(format_args!("its metadata is damaged: {error}")))
}

/// Makes a record of encoded bytes.
pub fn compress(plain: &[u8], owner: RecordOwner) -> Result<Vec<u8>> {
    // Any level reads back. These are the ones that each has always been written with.
    let level = match owner {
        RecordOwner::File => 3,
        RecordOwner::Collection => 1,
    };
    let mut stored = zstandard::compress(plain, level)?;
    let lacking = plain.len().div_ceil(MAX_RATIO).saturating_sub(stored.len());
    if lacking > 0 && matches!(owner, RecordOwner::File) {
        stored.put_u32_le(PADDING_MAGIC);
        stored.put_u32_le(u32::try_from(lacking).map_err(Error::internal)?);
    }
    stored.put_bytes(0, lacking);
    Ok(stored)
}

/// The reverse of [`compress`], whichever the padding.
pub fn decompress(stored: &[u8]) -> Result<Vec<u8>> {
    let frame = zstandard::first_frame(stored)?;
    if zstandard::content_size(frame)?.div_ceil(MAX_RATIO) > stored.len() {
        return Err(Error::corrupt("its metadata is damaged: a record is larger than any can be"));
    }
    zstandard::decompress(frame, &[])
}

/// A structure as a record of a file.
pub(crate) fn to_record(value: &impl Serialize) -> Result<Vec<u8>> {
    compress(&encode(value)?, RecordOwner::File)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_that_compresses_too_well_is_padded_and_a_bomb_refused() {
        let zeros = vec![0_u8; 100_000];
        for owner in [RecordOwner::File, RecordOwner::Collection] {
            let stored = compress(&encode(&zeros).unwrap(), owner).unwrap();
            assert_eq!(decode::<Vec<u8>>(&decompress(&stored).unwrap()).unwrap(), zeros);
        }
        assert!(decompress(&zstandard::compress(&zeros, 3).unwrap()).is_err());
    }
}
