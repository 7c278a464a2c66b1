//! Streams one block of Snappy or LZ4. Their libraries decompress a block only into a buffer of its whole size.
//!
//! Both are a sequence of literal bytes and of copies from earlier output.

use std::io::{self, BufRead, BufReader, Read};

use tatami_runtime::Result;

/// How far back LZ4 can copy from, and how far Snappy's usual compressors do.
const WINDOW_BYTES: usize = 64 << 10;
/// How much is decompressed at a time. A rule of thumb.
const STEP_BYTES: usize = 256 << 10;
const LZ4_MIN_COPY: usize = 4;

#[derive(Clone, Copy)]
pub(super) enum LzFormat {
    Snappy,
    Lz4,
}

pub(super) struct LzReader<R, F> {
    format: LzFormat,
    /// Gives the block from its start.
    open: F,
    input: BufReader<R>,
    /// The latest output: the window, and then what has not been returned.
    output: Vec<u8>,
    window: usize,
    /// How much output has been dropped from the front, and how much has been returned.
    dropped: usize,
    returned: usize,
    /// What is left of the element that is being decoded.
    literal: usize,
    copy: usize,
    distance: usize,
    /// In LZ4, the length code of the copy that follows the current literal.
    copy_code: Option<u8>,
}

impl<R: Read, F: Fn() -> Result<R>> LzReader<R, F> {
    pub fn new(format: LzFormat, open: F) -> Result<Self> {
        let mut reader = Self {
            format,
            input: BufReader::with_capacity(WINDOW_BYTES, open()?),
            open,
            output: Vec::new(),
            window: WINDOW_BYTES,
            dropped: 0,
            returned: 0,
            literal: 0,
            copy: 0,
            distance: 0,
            copy_code: None,
        };
        reader.skip_preamble()?;
        Ok(reader)
    }

    /// Snappy starts with the size of the output, as a varint.
    fn skip_preamble(&mut self) -> io::Result<()> {
        if let LzFormat::Snappy = self.format {
            while self.byte()? >= 0x80 {}
        }
        Ok(())
    }

    /// Starts again with a window that reaches a copy from further back than usual, which Snappy allows.
    fn restart(&mut self) -> io::Result<()> {
        self.window = self.distance.saturating_mul(4);
        self.input = BufReader::with_capacity(WINDOW_BYTES, (self.open)()?);
        self.output.clear();
        self.dropped = 0;
        self.copy = 0;
        self.skip_preamble()
    }

    #[inline]
    fn byte(&mut self) -> io::Result<u8> {
        let &byte = self.input.fill_buf()?.first().ok_or(io::ErrorKind::UnexpectedEof)?;
        self.input.consume(1);
        Ok(byte)
    }

    #[inline]
    fn little_endian(&mut self, bytes: usize) -> io::Result<usize> {
        let mut value = 0;
        for place in 0..bytes {
            value |= usize::from(self.byte()?) << (8 * place);
        }
        Ok(value)
    }

    fn snappy_element(&mut self) -> io::Result<()> {
        let tag = usize::from(self.byte()?);
        let code = tag >> 2;
        match tag & 3 {
            0 if code < 60 => self.literal = code + 1,
            0 => self.literal = self.little_endian(code - 59)? + 1,
            1 => {
                self.copy = (code & 7) + 4;
                self.distance = (code >> 3) << 8 | self.little_endian(1)?;
            }
            kind => {
                self.copy = code + 1;
                self.distance = self.little_endian(if kind == 2 { 2 } else { 4 })?;
            }
        }
        Ok(())
    }

    fn lz4_element(&mut self) -> io::Result<()> {
        if let Some(code) = self.copy_code.take() {
            self.distance = self.little_endian(2)?;
            self.copy = self.lz4_length(code)? + LZ4_MIN_COPY;
        } else {
            let token = self.byte()?;
            self.literal = self.lz4_length(token >> 4)?;
            self.copy_code = Some(token & 15);
        }
        Ok(())
    }

    fn lz4_length(&mut self, code: u8) -> io::Result<usize> {
        let mut length = usize::from(code);
        let mut goes_on = code == 15;
        while goes_on {
            let byte = self.byte()?;
            length += usize::from(byte);
            goes_on = byte == u8::MAX;
        }
        Ok(length)
    }

    /// Decompresses some more, and says whether the block had any.
    fn decompress(&mut self) -> io::Result<bool> {
        if self.output.len() > 2 * self.window {
            let old = self.output.len() - self.window;
            self.output.drain(..old);
            self.dropped += old;
        }
        let start = self.output.len();
        while self.output.len() < start + STEP_BYTES {
            if self.literal > 0 {
                let available = self.input.fill_buf()?;
                let length = self.literal.min(available.len());
                if length == 0 {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
                self.output.extend_from_slice(&available[..length]);
                self.input.consume(length);
                self.literal -= length;
            } else if self.copy > 0 {
                if self.distance == 0 || self.distance > self.dropped + self.output.len() {
                    return Err(io::Error::other("a copy starts outside the block"));
                }
                if self.distance > self.output.len() {
                    return self.restart().map(|()| true);
                }
                self.copy_back();
            } else if self.input.fill_buf()?.is_empty() {
                break;
            } else {
                match self.format {
                    LzFormat::Snappy => self.snappy_element()?,
                    LzFormat::Lz4 => self.lz4_element()?,
                }
            }
        }
        Ok(self.output.len() > start)
    }

    /// A copy that is longer than its distance repeats itself, so each round can copy twice as much as the last.
    fn copy_back(&mut self) {
        let from = self.output.len() - self.distance;
        let mut left = self.copy.min(STEP_BYTES);
        self.copy -= left;
        while left > 0 {
            let length = left.min(self.output.len() - from);
            self.output.extend_from_within(from..from + length);
            left -= length;
        }
    }
}

impl<R: Read, F: Fn() -> Result<R>> Read for LzReader<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.returned >= self.dropped + self.output.len() {
            if !self.decompress()? {
                return Ok(0);
            }
        }
        let length = (&self.output[self.returned - self.dropped..]).read(buffer)?;
        self.returned += length;
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decompressed(format: LzFormat, block: &[u8]) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        LzReader::new(format, || Ok(block))?.read_to_end(&mut bytes).map(|_| bytes)
    }

    #[test]
    fn snappy_may_copy_from_far_back() {
        let literal: Vec<u8> = (0..1_000_000u32).map(|place| (place % 251) as u8).collect();
        let mut block = vec![0, 63 << 2];
        block.extend(999_999u32.to_le_bytes());
        block.extend(&literal);
        block.push(9 << 2 | 3);
        block.extend(999_995u32.to_le_bytes());
        assert!(decompressed(LzFormat::Snappy, &block).unwrap() == [&literal, &literal[5..15]].concat());
    }

    #[test]
    fn a_copy_from_before_the_start_and_a_cut_literal_are_errors() {
        assert_eq!(decompressed(LzFormat::Lz4, &[0x11, b'a', 1, 0, 0x10, b'b']).unwrap(), b"aaaaaab");
        assert!(decompressed(LzFormat::Lz4, &[0x11, b'a', 2, 0, 0x10, b'b']).is_err());
        assert!(decompressed(LzFormat::Lz4, &[0x20, b'a']).is_err());
    }
}
