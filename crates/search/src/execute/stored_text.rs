//! Checks phrases against the stored text, in fields that have no positions, and near phrases in lists.
//!
//! Reading and analysing a row takes microseconds, and searching it afterwards tens of nanoseconds. So analysed rows
//! are kept in the process's cache, in place of the positions that would be there.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::RwLock;
use tatami_runtime::{Error, Resources, Result, fork};
use tatami_storage::cache::{self, ItemName};

use super::analysed_rows::{AnalysedRows, PhraseCounts, UNKNOWN};
use super::reader::SegmentReader;
use crate::{IndexSpec, TextRows};

/// About this many tokens are read at a time, which bounds the text that a search holds.
const TOKENS_PER_READ: u64 = 1 << 20;
/// After this many reads an index is taken to be in steady use. One top k seldom makes so many. A rule of thumb.
const STEADY_READS: usize = 24;
/// An estimate of what an analysed token takes, with its share of the tables. Most ids have one or two bytes.
const BYTES_PER_TOKEN: u64 = 3;

/// Names an index's analysed rows in the cache.
pub(crate) const TEXT_CACHE: ItemName = [0, 0];

/// The text that a segment's index was built from. Fields are those of `spec`.
pub trait StoredText: Sync {
    /// One field of these ascending rows.
    fn read(&self, spec: &IndexSpec, field: usize, rows: &[u32], resources: &Resources) -> Result<Box<dyn TextRows>>;

    /// These rows, and all that are decoded along with them. Rows that are stored together come together.
    fn neighbours(&self, spec: &IndexSpec, field: usize, rows: &[u32]) -> Result<Vec<u32>>;

    /// Whether a row can have several texts in the field, as in a list.
    fn has_elements(&self, spec: &IndexSpec, field: usize) -> bool;
}

/// What the searches of one index share.
#[derive(Default)]
struct TextCache {
    rows: RwLock<AnalysedRows>,
    reads: AtomicUsize,
    bytes: AtomicUsize,
}

/// One phrase, to be looked for in the text of one segment.
pub(super) struct TextCheck<'a> {
    terms: Vec<String>,
    slop: u32,
    reader: &'a SegmentReader<'a>,
}

impl<'a> TextCheck<'a> {
    /// `None` if positions are sure to tell where the phrase is.
    pub(super) fn if_needed(terms: &[String], slop: u32, reader: &'a SegmentReader<'a>) -> Option<Box<Self>> {
        (slop > 0 || reader.segment.index.needs_text()).then(|| Box::new(Self { terms: terms.to_vec(), slop, reader }))
    }

    pub(super) fn has_elements(&self, field: usize) -> bool {
        let segment = self.reader.segment;
        segment.text.is_some_and(|text| text.has_elements(segment.index.spec(), field))
    }

    /// Puts in `counts` how often each of the ascending `rows` has the phrase in `field`, or `most` if that is less.
    pub(super) fn count(&self, field: usize, rows: &[u32], most: u32, counts: &mut [u32]) -> Result<()> {
        let cache = self.reader.segment.index.owner.get::<TextCache>(TEXT_CACHE).unwrap_or_default();
        counts.fill(UNKNOWN);
        let mut phrase = PhraseCounts { terms: &self.terms, slop: self.slop, field, rows, most, counts };
        {
            let _delay = fork::delay();
            cache.rows.read().count(&mut phrase);
        }
        let missing = rows.iter().zip(&*phrase.counts).filter(|&(_, &count)| count == UNKNOWN);
        let missing: Vec<u32> = missing.map(|(&row, _)| row).collect();
        if missing.is_empty() { Ok(()) } else { self.count_missing(cache, missing, &mut phrase) }
    }

    #[cold]
    fn count_missing(&self, mut held: Arc<TextCache>, mut missing: Vec<u32>, phrase: &mut PhraseCounts) -> Result<()> {
        let SegmentReader { segment, view, resources, .. } = self.reader;
        let index = segment.index;
        let spec = index.spec();
        let field = phrase.field;
        let text = segment.text.ok_or_else(|| Error::internal("a phrase needs the stored text of an index"))?;
        // Later searches would decode the same frames again for their other rows, so where all fit, all are kept.
        let tokens = index.layout.fields[field].tokens;
        let room = cache::free_bytes() + held.bytes.load(Relaxed) as u64;
        if held.reads.fetch_add(1, Relaxed) >= STEADY_READS && tokens.saturating_mul(BYTES_PER_TOKEN) <= room {
            missing = text.neighbours(spec, field, &missing)?;
        }
        let norms = index.norm_codes(view, field)?;
        let mut rest = &mut missing[..];
        while !rest.is_empty() {
            resources.cancel.check()?;
            let mut tokens = 0;
            let is_full = |row: &u32| {
                tokens += 1 + u64::from(norms.get(*row));
                tokens >= TOKENS_PER_READ
            };
            let rows;
            (rows, rest) = rest.split_at_mut(rest.iter().position(is_full).map_or(rest.len(), |last| last + 1));
            rows.sort_unstable();
            let read = text.read(spec, field, rows, resources)?;
            let added = {
                let _delay = fork::delay();
                let mut analysed = held.rows.write();
                let added = analysed.add(&*read, field, rows, spec);
                analysed.count(phrase);
                added
            };
            let bytes = held.bytes.fetch_add(added, Relaxed) + added;
            // Rows cannot be evicted one by one, so they start afresh before they crowd the index itself out.
            if bytes as u64 > cache::limit() / 4 * 3 {
                held = Arc::default();
            }
            index.owner.put(TEXT_CACHE, held.bytes.load(Relaxed), held.clone());
        }
        Ok(())
    }
}
