//! Lets a reader of a signed table check just the bytes that it reads.
//!
//! The manifest's hash of a file can be checked only by reading all of it, and a CRC can be forged. So each piece of a
//! data file or key segment has a tag, a keyed hash, in an object beside it.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use tatami_runtime::Result;
use tatami_storage::{Entry, Extent, Location, Object, OpenFile, Paged, PagedWriter};

use crate::store::collection::Collection;
use crate::store::object::{ObjectId, ObjectRef, not_as_listed};

/// Both sizes are part of the stored format.
const PIECE_BYTES: u64 = 16 << 10;
const TAG_BYTES: u64 = 16;

/// The key of one object's tags.
#[derive(Clone, Copy)]
struct TagKey([u8; 32]);

impl TagKey {
    fn tag(&self, number: u64, piece: &[u8]) -> [u8; TAG_BYTES as usize] {
        let mut tag = [0; _];
        blake3::Hasher::new_keyed(&self.0).update(piece).update(&number.to_le_bytes()).finalize_xof().fill(&mut tag);
        tag
    }
}

impl Collection {
    fn tag_key(&self, id: ObjectId) -> Option<TagKey> {
        let key = self.signing_key.as_ref().filter(|_| self.is_signed)?;
        Some(TagKey(key.sign(format!("tags of {id}").as_bytes()).into()))
    }

    pub(crate) fn tagger(&self, id: ObjectId) -> Option<Tagger> {
        self.tag_key(id).map(|key| Tagger { key, piece: Vec::new(), tags: Vec::new() })
    }

    /// Opens a data file or a key segment. In a signed table, every read of it is checked.
    pub(crate) fn open_listed(&self, stored: &ObjectRef) -> Result<Object> {
        let object = self.open_whole(stored)?;
        let Some(key) = self.tag_key(stored.id) else { return Ok(object) };
        let extent = Extent { offset: 0, length: stored.length.div_ceil(PIECE_BYTES) * TAG_BYTES };
        let tags = Paged::new(self.locate_tags(stored.id).open_immutable(extent.stored_length())?, extent)?;
        Ok(Object::over(
            &self.locate(stored.id),
            Arc::new(TaggedObject { object, size: stored.length, key, tags }),
            stored.length,
        ))
    }
}

/// Makes the tags of an object that is being written.
pub(crate) struct Tagger {
    key: TagKey,
    piece: Vec<u8>,
    tags: Vec<[u8; TAG_BYTES as usize]>,
}

impl Tagger {
    pub fn update(&mut self, mut bytes: &[u8]) {
        while let Some(rest_of_piece) = bytes.split_off(..PIECE_BYTES as usize - self.piece.len()) {
            self.piece.extend_from_slice(rest_of_piece);
            self.end_piece();
        }
        self.piece.extend_from_slice(bytes);
    }

    pub fn write_to(mut self, location: &Location) -> Result<()> {
        if !self.piece.is_empty() {
            self.end_piece();
        }
        let mut output = location.create(true)?.without_folder_sync();
        let mut section = PagedWriter::new(&mut output);
        section.write_all(self.tags.as_flattened())?;
        section.finish()?;
        output.commit().map(drop)
    }

    fn end_piece(&mut self) {
        self.tags.push(self.key.tag(self.tags.len() as u64, &self.piece));
        self.piece.clear();
    }
}

struct TaggedObject {
    object: Object,
    size: u64,
    key: TagKey,
    tags: Paged,
}

impl OpenFile for TaggedObject {
    fn entry(&self) -> Result<Entry> {
        self.object.entry()
    }

    fn read_tail(&self, length: u64) -> Result<Bytes> {
        let tail = self.size.saturating_sub(length)..self.size;
        Ok(self.read(&[tail])?.swap_remove(0))
    }

    fn read(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let piece_numbers = |range: &Range<u64>| range.start / PIECE_BYTES..range.end.div_ceil(PIECE_BYTES);
        let mut piece_ranges = Vec::new();
        let mut tag_ranges = Vec::new();
        for pieces in ranges.iter().map(piece_numbers) {
            piece_ranges.push(pieces.start * PIECE_BYTES..self.size.min(pieces.end.saturating_mul(PIECE_BYTES)));
            tag_ranges.push(pieces.start * TAG_BYTES..pieces.end * TAG_BYTES);
        }

        let tags = self.tags.view();
        let read = || self.object.read_many(&piece_ranges);
        let replies = if tags.is_loaded(&tag_ranges) {
            read()?
        } else {
            let (prefetched, replies) = self.object.location().side_by_side(|| tags.prefetch(&tag_ranges), read);
            prefetched?;
            replies?
        };

        let mut checked = Vec::new();
        for ((range, tag_range), reply) in ranges.iter().zip(tag_ranges).zip(replies) {
            let pieces = (range.start / PIECE_BYTES..).zip(reply.chunks(PIECE_BYTES as usize));
            let computed = pieces.flat_map(|(number, piece)| self.key.tag(number, piece));
            if !computed.eq(tags.get(tag_range)?.iter().copied()) {
                return Err(not_as_listed());
            }
            let skipped = (range.start % PIECE_BYTES) as usize;
            checked.push(reply.slice(skipped..skipped + (range.end - range.start) as usize));
        }
        Ok(checked)
    }

    fn check_reads(&self) -> Result<()> {
        Ok(())
    }
}
