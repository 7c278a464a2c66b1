//! Reads blob frames. A frame holds rows from all over its group, so the tasks of a scan share those that they decode.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use bytes::Bytes;
use hashbrown::HashMap;
use parking_lot::Mutex;
use tatami_runtime::{Resources, Result};
use tatami_storage::Block;

use super::cache::{self, Item};
use super::{ChunkRead, Reader};
use crate::blob::{BlobMap, FrameEntry, Lengths, Span, TextReader, assemble};
use crate::zstandard::{decompress, with_content};

/// Blocks that are read together, by the first thread that needs one of them.
#[derive(Default)]
struct Batch {
    blocks: OnceLock<Vec<Block>>,
    stored: OnceLock<Result<Vec<Bytes>>>,
}

/// A frame or a dictionary, which is decompressed by the first thread that needs it.
struct Slot {
    batch: Arc<Batch>,
    place: usize,
    plain: OnceLock<Result<Arc<Vec<u8>>>>,
}

impl Slot {
    fn stored(&self, reader: &Reader) -> Result<&Bytes> {
        let read = || reader.0.file.blocks(self.batch.blocks.wait());
        self.batch.stored.get_or_init(read).as_ref().map(|stored| &stored[self.place]).map_err(Clone::clone)
    }
}

/// The frames and dictionaries of one group that some task of a scan has claimed and a later one will need.
#[derive(Default)]
pub(crate) struct SharedFrames(Mutex<Sharing>);

#[derive(Default)]
struct Sharing {
    /// The rows of the tasks that have not yet claimed their frames.
    waiting: Vec<Range<usize>>,
    /// By offset, with the rows that each reaches.
    slots: HashMap<u64, (Arc<Slot>, Range<usize>)>,
}

impl SharedFrames {
    pub fn expect(&self, rows: Range<usize>) {
        self.0.lock().waiting.push(rows);
    }

    /// Says that the task for `rows` needs no more, and lets go of what no other task is waiting for.
    pub fn release(&self, rows: &Range<usize>) {
        let Sharing { waiting, slots } = &mut *self.0.lock();
        waiting.retain(|task| task != rows);
        slots.retain(|_, (_, reach)| waiting.iter().any(|task| task.start < reach.end && reach.start < task.end));
    }
}

enum Dictionary {
    Held(Arc<Vec<u8>>),
    Unread(Arc<Slot>),
}

struct Frame {
    entry: FrameEntry,
    slot: Arc<Slot>,
    dictionary: usize,
    /// Whether another task may come for its text.
    is_shared: bool,
}

/// The frames that one read of a blob chunk needs.
pub(super) struct BlobRead {
    /// Their frames are places in `frames`.
    spans: Vec<Span>,
    frames: Vec<Frame>,
    dictionaries: Vec<Dictionary>,
    batch: Arc<Batch>,
    /// A scan would only flush the cache.
    keeps_dictionaries: bool,
}

impl BlobRead {
    /// Also gives the blocks that no other task has claimed.
    pub fn new(reader: &Reader, map: &BlobMap, read: &ChunkRead) -> (Self, Vec<Block>) {
        let mut spans: Vec<Span> = read.rows.stretches().flat_map(|rows| map.spans(rows)).collect();
        let mut numbers: Vec<usize> = spans.iter().map(|span| span.frame).collect();
        numbers.sort_unstable();
        numbers.dedup();
        spans.iter_mut().for_each(|span| span.frame = numbers.partition_point(|&number| number < span.frame));

        let (batch, mut blocks) = (Arc::<Batch>::default(), Vec::new());
        let mut sharing = read.shared.map(|shared| shared.0.lock());
        let mut claim = |block: Block, reach: Range<usize>| {
            let mut fresh = || {
                blocks.push(block);
                Arc::new(Slot { batch: batch.clone(), place: blocks.len() - 1, plain: OnceLock::new() })
            };
            let Some(Sharing { waiting, slots }) = sharing.as_deref_mut() else { return (fresh(), false) };
            if waiting.iter().filter(|task| task.start < reach.end && reach.start < task.end).nth(1).is_none() {
                return slots.get(&block.offset).map_or_else(|| (fresh(), false), |(slot, _)| (slot.clone(), true));
            }
            (slots.entry(block.offset).or_insert_with(|| (fresh(), reach)).0.clone(), true)
        };
        let (mut frames, mut dictionaries) = (Vec::<Frame>::new(), Vec::new());
        for entry in numbers.into_iter().map(|number| map.frames[number].clone()) {
            let block = entry.dictionary;
            if frames.last().is_none_or(|last| last.entry.dictionary != block) {
                let held = match block.length {
                    0 => Some(Arc::default()),
                    _ => cache::get(reader.0.file.id, Item::Dictionary(block.offset)),
                };
                let unread = || Dictionary::Unread(claim(block, 0..usize::MAX).0);
                dictionaries.push(held.map_or_else(unread, Dictionary::Held));
            }
            let (slot, is_shared) = claim(entry.block, entry.reach.clone());
            frames.push(Frame { entry, slot, dictionary: dictionaries.len() - 1, is_shared });
        }
        let claimed = frames.iter().filter(|frame| Arc::ptr_eq(&frame.slot.batch, &batch)).count();
        reader.0.pages_read.fetch_add(claimed as u64, Relaxed);
        batch.blocks.get_or_init(|| blocks.clone());
        let keeps_dictionaries = read.shared.is_none() || matches!(read.rows, super::Rows::Listed(_));
        (Self { spans, frames, dictionaries, batch, keeps_dictionaries }, blocks)
    }

    /// `stored` has the blocks that [`BlobRead::new`] gave, if they have been fetched.
    pub fn finish(
        self,
        reader: &Reader,
        data_type: &DataType,
        stored: Option<Vec<Bytes>>,
        resources: &Resources,
    ) -> Result<ArrayRef> {
        if let Some(stored) = stored {
            self.batch.stored.get_or_init(|| Ok(stored));
        }
        let lengths = self.frames.iter().map(|frame| Lengths::parse(frame.slot.stored(reader)?, frame.entry.rows));
        let lengths = lengths.collect::<Result<Vec<_>>>()?;
        let text = |place: usize, read: TextReader| {
            let (frame, stored) = (&self.frames[place], lengths[place].compressed);
            if !frame.is_shared {
                return with_content(stored, &self.dictionary(reader, frame)?, read)?;
            }
            let decode = || with_content(stored, &self.dictionary(reader, frame)?, |plain| Arc::new(plain.to_vec()));
            read(frame.slot.plain.get_or_init(decode).as_ref().map_err(Clone::clone)?)
        };
        // Frames that another task claimed come last, by when it has most likely decoded them.
        let mut order: Vec<usize> = (0..self.frames.len()).collect();
        order.sort_by_key(|&place| !Arc::ptr_eq(&self.frames[place].slot.batch, &self.batch));
        assemble(data_type, &lengths, &self.spans, &order, text, resources)
    }

    fn dictionary(&self, reader: &Reader, frame: &Frame) -> Result<Arc<Vec<u8>>> {
        let slot = match &self.dictionaries[frame.dictionary] {
            Dictionary::Held(dictionary) => return Ok(dictionary.clone()),
            Dictionary::Unread(slot) => slot,
        };
        let decode = || {
            let (plain, item) =
                (decompress(slot.stored(reader)?, &[])?, Item::Dictionary(frame.entry.dictionary.offset));
            Ok(if self.keeps_dictionaries {
                cache::put(reader.0.file.id, item, plain.len(), plain)
            } else {
                plain.into()
            })
        };
        slot.plain.get_or_init(decode).clone()
    }
}
