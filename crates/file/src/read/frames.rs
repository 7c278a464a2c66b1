//! Reads rows of a blob chunk.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use tatami_codec::zstandard::{content_size, decompress, with_content};
use tatami_runtime::{Error, Resources, Result};

use super::cache::{self, Item};
use super::claims::{Claim, Claimant, Decoded, Kept};
use super::{Reader, Rows};
use crate::blob::{BlobMap, FrameEntry, Lengths, Span, TextReader, assemble};

enum Dictionary {
    Held(Arc<Vec<u8>>),
    Unread(Claim, Arc<Decoded>),
}

struct Frame<'a> {
    entry: &'a FrameEntry,
    claim: Claim,
    dictionary: usize,
}

/// The frames that some rows need.
pub(super) struct BlobRead<'a> {
    /// Their frames are places in `frames`.
    spans: Vec<Span>,
    frames: Vec<Frame<'a>>,
    dictionaries: Vec<Dictionary>,
    map: &'a BlobMap,
    /// Scans would only flush the cache.
    caches_dictionaries: bool,
}

impl<'a> BlobRead<'a> {
    pub fn new(reader: &Reader, map: &'a BlobMap, rows: &Rows, claimant: &mut Claimant) -> Self {
        let mut spans: Vec<Span> = rows.stretches().flat_map(|rows| map.spans(rows)).collect();
        let mut numbers: Vec<usize> = spans.iter().map(|span| span.frame).collect();
        numbers.sort_unstable();
        numbers.dedup();
        spans.iter_mut().for_each(|span| span.frame = numbers.partition_point(|&number| number < span.frame));

        let (mut frames, mut dictionaries) = (Vec::<Frame>::new(), Vec::new());
        for entry in numbers.into_iter().map(|number| &map.frames[number]) {
            let block = entry.dictionary;
            if frames.last().is_none_or(|last| last.entry.dictionary != block) {
                let held = match block.length {
                    0 => Some(Arc::default()),
                    _ => cache::get(reader.0.file.id, Item::Dictionary(block.offset)),
                };
                let unread = || {
                    let claim = claimant.claim(block, 0..usize::MAX);
                    let decoded = claim.decoded.clone().unwrap_or_default();
                    Dictionary::Unread(claim, decoded)
                };
                dictionaries.push(held.map_or_else(unread, Dictionary::Held));
            }
            let claim = claimant.claim(entry.block, entry.reach.clone());
            frames.push(Frame { entry, claim, dictionary: dictionaries.len() - 1 });
        }
        reader.count_pages(frames.iter().map(|frame| &frame.claim));
        Self {
            spans,
            frames,
            dictionaries,
            map,
            caches_dictionaries: !claimant.is_for_scan() && matches!(rows, Rows::Listed(_)),
        }
    }

    pub fn decode(self, reader: &Reader, data_type: &DataType, resources: &Resources) -> Result<ArrayRef> {
        // Frames that another task claimed come last, by when it has most likely decompressed them.
        let mut order: Vec<usize> = (0..self.frames.len()).collect();
        order.sort_by_key(|&place| !self.frames[place].claim.is_own);
        order.first().map(|&own| self.frames[own].claim.stored(reader)).transpose()?;
        let lengths = self.frames.iter().map(|frame| Lengths::parse(frame.claim.stored(reader)?, frame.entry.rows));
        let lengths = lengths.collect::<Result<Vec<_>>>()?;
        self.check_size(lengths.iter().map(|frame| frame.compressed))?;
        let text = |place: usize, read: TextReader| {
            let (frame, stored) = (&self.frames[place], lengths[place].compressed);
            match frame.claim.decoded.as_ref().filter(|decoded| decoded.text.get().is_some() || Kept::has_room()) {
                Some(decoded) => {
                    let keep = || with_content(stored, &self.dictionary(reader, frame)?, Kept::new);
                    read(decoded.text.get_or_init(keep).as_ref().map_err(Clone::clone)?)
                }
                None => with_content(stored, &self.dictionary(reader, frame)?, read)?,
            }
        };
        assemble(data_type, &lengths, &self.spans, &order, text, resources)
    }

    fn check_size<'b>(&self, frames: impl IntoIterator<Item = &'b [u8]>) -> Result<()> {
        let size = frames.into_iter().map(content_size).sum::<Result<usize>>()?;
        if size <= self.map.raw_bytes {
            Ok(())
        } else {
            Err(Error::corrupt("blob frames hold more than their chunk declares"))
        }
    }

    fn dictionary(&self, reader: &Reader, frame: &Frame) -> Result<Arc<Vec<u8>>> {
        let (claim, decoded) = match &self.dictionaries[frame.dictionary] {
            Dictionary::Held(dictionary) => return Ok(dictionary.clone()),
            Dictionary::Unread(claim, decoded) => (claim, decoded),
        };
        let decode = || {
            self.check_size([&claim.stored(reader)?[..]])?;
            let plain = decompress(claim.stored(reader)?, &[])?;
            let (file, offset) = (reader.0.file.id, frame.entry.dictionary.offset);
            let total = plain.len().saturating_mul(self.map.runs).saturating_mul(reader.groups());
            if !self.caches_dictionaries || !cache::admits_dictionary(file, offset, total) {
                return Ok(plain.into());
            }
            Ok(cache::put(file, Item::Dictionary(offset), plain.len(), plain))
        };
        decoded.dictionary.get_or_init(decode).clone()
    }
}
