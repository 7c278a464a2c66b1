//! The blocks of a dictionary: in the shared piece if they are few, or else in the chunk's annex, to be fetched singly.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use tatami_runtime::Result;
use tatami_runtime::fork::Mutex;

use super::{SharedPieceReader, StreamSink};
use crate::options::MAX_PAGE_BYTES;
use crate::wire::{Put, ReadAnnex, ensure};

/// Entries are stored in blocks of this many, so that one can be read without the rest.
pub const BLOCK: usize = 256;

/// Reading one row cold fetches the whole shared piece, so a dictionary larger than this goes in the annex. It is the
/// size of a default page, so a dictionary at most doubles such a read.
pub const QUICK_BYTES: usize = 64 << 10;

pub fn write<'a>(blocks: impl Iterator<Item = &'a [u8]> + Clone, sink: &mut StreamSink) {
    let is_annexed = blocks.clone().map(<[u8]>::len).sum::<usize>() > QUICK_BYTES;
    blocks.clone().for_each(|block| sink.shared.put_size(block.len()));
    sink.shared.push(is_annexed.into());
    let out = if is_annexed { &mut sink.annex } else { &mut sink.shared };
    blocks.for_each(|block| out.extend_from_slice(block));
}

pub struct DictionaryBlocks {
    /// How many entries they hold.
    pub count: usize,
    /// Where each starts, and then where the last ends.
    starts: Vec<usize>,
    storage: BlockStorage,
}

enum BlockStorage {
    Held(Vec<u8>),
    /// From this byte of the annex on.
    Annexed(usize),
}

impl DictionaryBlocks {
    pub fn open(count: usize, piece: &mut SharedPieceReader) -> Result<Self> {
        let mut starts = vec![0];
        let mut end = 0;
        for _ in 0..count.div_ceil(BLOCK) {
            end += piece.input.size(MAX_PAGE_BYTES)?;
            starts.push(end);
        }
        let storage = if piece.input.size(1)? == 1 {
            piece.annexed = piece.annexed.saturating_add(end);
            ensure(piece.annexed < usize::MAX, "an annex is too large")?;
            BlockStorage::Annexed(piece.annexed - end)
        } else {
            BlockStorage::Held(piece.input.take(end)?.to_vec())
        };
        piece.memory += end + size_of_val(starts.as_slice());
        Ok(Self { count, starts, storage })
    }

    pub fn all(&self) -> Range<usize> {
        0..self.starts.len() - 1
    }

    pub fn is_annexed(&self) -> bool {
        matches!(self.storage, BlockStorage::Annexed(_))
    }

    /// Gives `read` the bytes of each of these blocks, and the number of its entries.
    pub fn read(
        &self,
        blocks: Range<usize>,
        annex: ReadAnnex,
        mut read: impl FnMut(&[u8], usize) -> Result<()>,
    ) -> Result<()> {
        let start = self.starts[blocks.start];
        let end = self.starts[blocks.end];
        let bytes = match &self.storage {
            BlockStorage::Held(bytes) => Cow::Borrowed(&bytes[start..end]),
            BlockStorage::Annexed(first) => Cow::Owned(annex(first + start..first + end)?),
        };
        ensure(bytes.len() == end - start, "an annex ends early")?;
        for block in blocks {
            let entries = BLOCK.min(self.count - block * BLOCK);
            read(&bytes[self.starts[block] - start..self.starts[block + 1] - start], entries)?;
        }
        Ok(())
    }
}

/// What is made of the blocks, once, by the first thread to need it. A failure is not kept: it may be the network's.
pub struct DecodeOnce<T> {
    value: OnceLock<T>,
    /// Held while the value is made, so that other threads wait for it.
    making: Mutex<()>,
}

impl<T> DecodeOnce<T> {
    pub fn new() -> Self {
        Self { value: OnceLock::new(), making: Mutex::new(()) }
    }

    pub fn get(&self) -> Option<&T> {
        self.value.get()
    }

    pub fn get_or_make(&self, make: impl FnOnce() -> Result<T>) -> Result<&T> {
        if let Some(value) = self.get() {
            return Ok(value);
        }
        let _making = self.making.lock();
        if let Some(value) = self.get() {
            return Ok(value);
        }
        let value = make()?;
        Ok(self.value.get_or_init(|| value))
    }
}
