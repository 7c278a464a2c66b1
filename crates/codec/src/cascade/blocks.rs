//! The blocks of a dictionary: in the shared piece if they are few, or else in the chunk's annex, to be fetched singly.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use tatami_runtime::Result;
use tatami_runtime::fork::Mutex;

use super::{Opening, Sink};
use crate::options::MAX_PAGE_BYTES;
use crate::wire::{Put, ReadAnnex, ensure};

/// Entries are stored in blocks of this many, so that one can be read without the rest.
pub const BLOCK: usize = 256;

/// Reading one row cold fetches the shared piece, so more bytes than this go in the annex.
pub const QUICK_BYTES: usize = 64 << 10;

pub fn write<'a>(blocks: impl Iterator<Item = &'a [u8]> + Clone, sink: &mut Sink) {
    let is_annexed = blocks.clone().map(<[u8]>::len).sum::<usize>() > QUICK_BYTES;
    blocks.clone().for_each(|block| sink.shared.put_size(block.len()));
    sink.shared.push(is_annexed.into());
    let out = if is_annexed { &mut sink.annex } else { &mut sink.shared };
    blocks.for_each(|block| out.extend_from_slice(block));
}

pub struct Blocks {
    /// How many entries they hold.
    pub count: usize,
    /// Where each starts, and then where the last ends.
    starts: Vec<usize>,
    place: Place,
}

enum Place {
    Held(Vec<u8>),
    /// From this byte of the annex on.
    Annexed(usize),
}

impl Blocks {
    pub fn open(count: usize, opening: &mut Opening) -> Result<Self> {
        let (mut starts, mut end) = (vec![0], 0);
        for _ in 0..count.div_ceil(BLOCK) {
            end += opening.input.size(MAX_PAGE_BYTES)?;
            starts.push(end);
        }
        let place = if opening.input.size(1)? == 1 {
            opening.annexed = opening.annexed.saturating_add(end);
            ensure(opening.annexed < usize::MAX, "an annex is too large")?;
            Place::Annexed(opening.annexed - end)
        } else {
            Place::Held(opening.input.take(end)?.to_vec())
        };
        opening.memory += end + size_of_val(starts.as_slice());
        Ok(Self { count, starts, place })
    }

    pub fn all(&self) -> Range<usize> {
        0..self.starts.len() - 1
    }

    pub fn is_annexed(&self) -> bool {
        matches!(self.place, Place::Annexed(_))
    }

    /// Gives `read` the bytes of each of these blocks, and the number of its entries.
    pub fn read(
        &self,
        blocks: Range<usize>,
        annex: ReadAnnex,
        mut read: impl FnMut(&[u8], usize) -> Result<()>,
    ) -> Result<()> {
        let (start, end) = (self.starts[blocks.start], self.starts[blocks.end]);
        let bytes = match &self.place {
            Place::Held(bytes) => Cow::Borrowed(&bytes[start..end]),
            Place::Annexed(first) => Cow::Owned(annex(first + start..first + end)?),
        };
        ensure(bytes.len() == end - start, "an annex ends early")?;
        blocks.into_iter().try_for_each(|block| {
            read(
                &bytes[self.starts[block] - start..self.starts[block + 1] - start],
                BLOCK.min(self.count - block * BLOCK),
            )
        })
    }
}

/// What is made of the blocks, once, by the first thread to need it. A failure is not kept: it may be the network's.
pub struct Decoded<T>(OnceLock<T>, Mutex<()>);

impl<T> Decoded<T> {
    pub fn new() -> Self {
        Self(OnceLock::new(), Mutex::new(()))
    }

    pub fn get(&self) -> Option<&T> {
        self.0.get()
    }

    pub fn get_or_make(&self, make: impl FnOnce() -> Result<T>) -> Result<&T> {
        let _turn = self.get().is_none().then(|| self.1.lock());
        self.get().map_or_else(|| make().map(|made| self.0.get_or_init(|| made)), Ok)
    }
}
