//! The handle by which one part of a file points at another.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Where some bytes are, and what they must add up to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Block {
    /// The position of the first byte in the file.
    pub offset: u64,
    /// How many bytes there are.
    pub length: u64,
    /// Their [`checksum`].
    pub checksum: u32,
}

impl Block {
    /// The bytes of the file that the block covers.
    pub fn range(&self) -> Range<u64> {
        self.offset..self.offset.saturating_add(self.length)
    }
}

/// CRC32C.
#[inline]
pub fn checksum(bytes: &[u8]) -> u32 {
    crc_fast::crc32_iscsi(bytes)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_checksum_is_crc32c() {
        assert_eq!(super::checksum(b"123456789"), 0xE306_9283);
    }
}
