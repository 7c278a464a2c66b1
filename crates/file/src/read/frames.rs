//! Reads rows of a blob chunk.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use tatami_codec::zstandard::{content_size, decompress};
use tatami_runtime::{Error, Resources, Result};

use super::cache::{self, CacheItem};
use super::claims::{Claim, ClaimBatch, KeptText, SharedOutput};
use super::{GroupRows, Reader};
use crate::blob::{BlobMap, FrameEntry, FrameLengths, FrameSpan, TextReader, assemble, with_text};

enum RunDictionary {
    Held(Arc<Vec<u8>>),
    Unread(Claim, Arc<SharedOutput>),
}

struct FrameRead<'a> {
    entry: &'a FrameEntry,
    claim: Claim,
    dictionary: usize,
}

/// The frames that some rows need.
pub(super) struct BlobRead<'a> {
    /// Their frames are places in `frames`.
    spans: Vec<FrameSpan>,
    frames: Vec<FrameRead<'a>>,
    dictionaries: Vec<RunDictionary>,
    map: &'a BlobMap,
    /// Scans would only flush the cache.
    caches_dictionaries: bool,
}

impl<'a> BlobRead<'a> {
    pub fn new(reader: &Reader, map: &'a BlobMap, rows: &GroupRows, claiming: &mut ClaimBatch) -> Self {
        let mut spans: Vec<FrameSpan> = rows.stretches().flat_map(|rows| map.spans(rows)).collect();
        let mut numbers: Vec<usize> = spans.iter().map(|span| span.frame).collect();
        numbers.sort_unstable();
        numbers.dedup();
        spans.iter_mut().for_each(|span| span.frame = numbers.partition_point(|&number| number < span.frame));

        let mut frames = Vec::<FrameRead>::new();
        let mut dictionaries = Vec::new();
        for entry in numbers.into_iter().map(|number| &map.frames[number]) {
            let block = entry.dictionary;
            if frames.last().is_none_or(|last| last.entry.dictionary != block) {
                let held = match block.length {
                    0 => Some(Arc::default()),
                    _ => cache::get(reader.0.file.id, CacheItem::Dictionary(block.offset)),
                };
                let unread = || {
                    let claim = claiming.claim(block, 0..usize::MAX);
                    let decoded = claim.decoded.clone().unwrap_or_default();
                    RunDictionary::Unread(claim, decoded)
                };
                dictionaries.push(held.map_or_else(unread, RunDictionary::Held));
            }
            let claim = claiming.claim(entry.block, entry.reach.clone());
            frames.push(FrameRead { entry, claim, dictionary: dictionaries.len() - 1 });
        }
        reader.count_pages(frames.iter().map(|frame| &frame.claim));
        Self {
            spans,
            frames,
            dictionaries,
            map,
            caches_dictionaries: !claiming.is_for_scan() && matches!(rows, GroupRows::Listed(_)),
        }
    }

    pub fn decode(self, reader: &Reader, data_type: &DataType, resources: &Resources) -> Result<ArrayRef> {
        // Frames that another task claimed come last, by when it has most likely decompressed them.
        let mut order: Vec<usize> = (0..self.frames.len()).collect();
        order.sort_by_key(|&place| !self.frames[place].claim.is_own);
        order.first().map(|&own| self.frames[own].claim.stored(reader)).transpose()?;
        let lengths =
            self.frames.iter().map(|frame| FrameLengths::parse(frame.claim.stored(reader)?, frame.entry.rows));
        let lengths = lengths.collect::<Result<Vec<_>>>()?;
        let sizes: Vec<usize> = lengths.iter().map(FrameLengths::text_bytes).collect();
        self.check_size(sizes.iter().sum())?;
        let words = self.map.words.as_ref();
        lengths.iter().zip(&sizes).try_for_each(|(frame, &size)| frame.check_can_hold(size, words.is_some()))?;
        let text = |place: usize, wanted: usize, read: TextReader| {
            let frame = &self.frames[place];
            let stored = lengths[place].compressed;
            let size = sizes[place];
            match frame.claim.decoded.as_ref().filter(|decoded| decoded.text.get().is_some() || KeptText::has_room()) {
                Some(decoded) => {
                    let keep =
                        || with_text(stored, &self.dictionary(reader, frame)?, words, [size, size], KeptText::new);
                    read(decoded.text.get_or_init(keep).as_ref().map_err(Clone::clone)?)
                }
                None => with_text(stored, &self.dictionary(reader, frame)?, words, [size, wanted], read)?,
            }
        };
        assemble(data_type, &lengths, &self.spans, &order, text, resources)
    }

    fn check_size(&self, size: usize) -> Result<()> {
        if size <= self.map.raw_bytes {
            Ok(())
        } else {
            Err(Error::corrupt("blob frames hold more than their chunk declares"))
        }
    }

    fn dictionary(&self, reader: &Reader, frame: &FrameRead) -> Result<Arc<Vec<u8>>> {
        let (claim, decoded) = match &self.dictionaries[frame.dictionary] {
            RunDictionary::Held(dictionary) => return Ok(dictionary.clone()),
            RunDictionary::Unread(claim, decoded) => (claim, decoded),
        };
        let decode = || {
            self.check_size(content_size(claim.stored(reader)?)?)?;
            let plain = decompress(claim.stored(reader)?, &[])?;
            let file = reader.0.file.id;
            let offset = frame.entry.dictionary.offset;
            let total = plain.len().saturating_mul(self.map.runs).saturating_mul(reader.groups());
            if !self.caches_dictionaries || !cache::admits_dictionary(file, offset, total) {
                return Ok(plain.into());
            }
            Ok(cache::put(file, CacheItem::Dictionary(offset), plain.len(), plain))
        };
        decoded.dictionary.get_or_init(decode).clone()
    }
}
