//! Reading stored bytes without running off their end.

use tatami_runtime::{Result, varint};

use super::damaged;

/// Appends `bytes` after their length.
pub(super) fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    varint::write(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

/// The `N` bytes from `at` on, or zeros if they are not all there. So a kernel that reads damaged bytes needs no error
/// path.
#[inline(always)]
pub(super) fn window<const N: usize>(bytes: &[u8], at: usize) -> &[u8; N] {
    bytes.get(at..at.wrapping_add(N)).and_then(|bytes| bytes.try_into().ok()).unwrap_or(const { &[0; N] })
}

/// Item `index` of an array of little-endian integers, or 0.
#[inline(always)]
pub(super) fn u32_at(array: &[[u8; 4]], index: usize) -> u32 {
    array.get(index).map_or(0, |&bytes| u32::from_le_bytes(bytes))
}

/// Takes values from the front of some bytes.
pub(super) struct ByteReader<'a> {
    pub rest: &'a [u8],
    /// What the bytes are, for the error.
    what: &'static str,
}

impl<'a> ByteReader<'a> {
    pub(super) fn new(bytes: &'a [u8], what: &'static str) -> Self {
        Self { rest: bytes, what }
    }

    #[inline(always)]
    pub(super) fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..count).ok_or_else(|| damaged(self.what))
    }

    /// Passes `count` bytes, and returns them with all that follow, which serve as padding.
    #[inline(always)]
    pub(super) fn take_padded(&mut self, count: usize) -> Result<&'a [u8]> {
        let all = self.rest;
        self.take(count).map(|_| all)
    }

    #[inline(always)]
    pub(super) fn array<const N: usize>(&mut self, count: usize) -> Result<&'a [[u8; N]]> {
        Ok(self.take(count.saturating_mul(N))?.as_chunks().0)
    }

    #[inline(always)]
    pub(super) fn fixed<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(*window(self.take(N)?, 0))
    }

    #[inline(always)]
    pub(super) fn varint<T: TryFrom<u64>>(&mut self) -> Result<T> {
        match varint::read(&mut self.rest).map(T::try_from) {
            Some(Ok(value)) => Ok(value),
            _ => Err(damaged(self.what)),
        }
    }

    /// Reads what [`put_bytes`] wrote.
    pub(super) fn bytes(&mut self) -> Result<&'a [u8]> {
        let count = self.varint()?;
        self.take(count)
    }
}
