//! The values that pages and shared pieces are made of, written to a buffer and read back with every bound checked.

use std::cell::Cell;
use std::ops::Range;

use tatami_runtime::{Error, Result, varint};

/// The error for stored bytes that break the format.
#[cold]
pub fn damaged(what: impl std::fmt::Display) -> Error {
    Error::corrupt(format_args!("damaged column data: {what}"))
}

/// Fails with [`damaged`] unless `holds`.
#[inline]
pub fn ensure(holds: bool, otherwise: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(damaged(otherwise)) }
}

/// The writing side of [`PageInput`].
pub trait Put {
    fn put_varint(&mut self, value: u64);
    fn put_counted(&mut self, bytes: &[u8]);

    fn put_size(&mut self, value: usize) {
        self.put_varint(value as u64);
    }

    /// Zigzag form, in which a small negative number is short too.
    fn put_signed(&mut self, value: i64) {
        self.put_varint(((value << 1) ^ (value >> 63)).cast_unsigned());
    }
}

impl Put for Vec<u8> {
    fn put_varint(&mut self, value: u64) {
        varint::write(self, value);
    }

    fn put_counted(&mut self, bytes: &[u8]) {
        self.put_size(bytes.len());
        self.extend_from_slice(bytes);
    }
}

/// Gives some bytes of a chunk's [annex](crate::ChunkBytes::annex).
pub type ReadAnnex<'a> = &'a dyn Fn(Range<usize>) -> Result<Vec<u8>>;

/// What is left to read of a page or a shared piece.
#[derive(Clone, Copy)]
pub struct PageInput<'a> {
    bytes: &'a [u8],
    /// No stream here decodes to more values or bytes than this. It is checked before memory is set aside.
    pub limit: usize,
    pub annex: ReadAnnex<'a>,
    /// How many more raw bytes the pages that are read together may decode to.
    pub room: Option<&'a Cell<usize>>,
}

impl<'a> PageInput<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, limit: 0, room: None, annex: &|_| Err(damaged("there is no annex")) }
    }

    /// Other bytes of the same chunk.
    pub fn with(self, bytes: &'a [u8], limit: usize) -> Self {
        Self { bytes, limit, ..self }
    }

    pub fn rest(&self) -> &'a [u8] {
        self.bytes
    }

    pub fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.bytes.split_off(..length).ok_or_else(|| damaged("it ends early"))
    }

    pub fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?[0])
    }

    pub fn varint(&mut self) -> Result<u64> {
        let value = varint::read(&mut self.bytes);
        value.ok_or_else(|| damaged(if self.bytes.is_empty() { "it ends early" } else { "a number is too long" }))
    }

    pub fn signed(&mut self) -> Result<i64> {
        let value = self.varint()?;
        Ok((value >> 1).cast_signed() ^ -(value & 1).cast_signed())
    }

    /// Reads a size that may be `most` but no more.
    pub fn size(&mut self, most: usize) -> Result<usize> {
        usize::try_from(self.varint()?).ok().filter(|&size| size <= most).ok_or_else(|| damaged("a size is too large"))
    }

    pub fn counted(&mut self) -> Result<&'a [u8]> {
        let length = self.size(self.bytes.len())?;
        self.take(length)
    }

    /// Checks a number of values or bytes against the limit.
    pub fn allow(&self, size: usize) -> Result<()> {
        ensure(size <= self.limit, "a page holds more than it declares")
    }

    /// Takes the raw size of `count` values out of the [room](Self::room).
    pub fn spend(&self, count: usize, bytes_each: usize) -> Result<()> {
        let Some(room) = self.room else { return Ok(()) };
        let Some(left) = room.get().checked_sub(count.saturating_mul(bytes_each)) else {
            return Err(damaged("it holds more than its chunk declares"));
        };
        room.set(left);
        Ok(())
    }

    pub fn finish(&self) -> Result<()> {
        ensure(self.bytes.is_empty(), "bytes are left over")
    }
}
