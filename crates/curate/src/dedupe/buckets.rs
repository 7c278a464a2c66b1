//! The lists of two or more rows that have the same hash.

use std::ops::Range;

use tatami_runtime::{Resources, Result};

use crate::scratch::{Entry, Groups, PagedArray};

/// In a bucket of up to this many rows, every pair is compared. A larger one is a *crowd*.
pub(super) const MAX_PAIRWISE: u64 = 256;
/// A bucket's hash and its number of rows come before the rows.
const HEADER: u64 = 2;

pub(super) struct Buckets {
    words: PagedArray,
    len: u64,
    /// The rows of all buckets together.
    pub members: u64,
}

pub(super) struct Bucket {
    pub hash: u64,
    /// Where its rows are, in order: see [`Buckets::row`].
    pub places: Range<u64>,
}

impl Bucket {
    pub fn len(&self) -> u64 {
        self.places.end - self.places.start
    }

    pub fn is_crowd(&self) -> bool {
        self.len() > MAX_PAIRWISE
    }
}

impl Buckets {
    /// The buckets of the rows that are `wanted`.
    pub fn new(groups: Groups, wanted: impl Fn(u64) -> bool, resources: &Resources) -> Result<Self> {
        let mut buckets = Self { words: PagedArray::new(resources), len: 0, members: 0 };
        let mut first: Option<Entry> = None;
        let mut open: Option<Bucket> = None;
        groups.drain(&mut |entries| {
            for &entry in entries.iter().filter(|entry| wanted(entry.row())) {
                let Some(first) = first.filter(|first| first.hash() == entry.hash()) else {
                    buckets.close(open.take())?;
                    first = Some(entry);
                    continue;
                };
                let bucket = match &mut open {
                    Some(bucket) => bucket,
                    None => open.insert(buckets.open(first)?),
                };
                buckets.words.set(bucket.places.end, entry.row())?;
                bucket.places.end += 1;
            }
            Ok(())
        })?;
        buckets.close(open)?;
        Ok(buckets)
    }

    fn open(&mut self, first: Entry) -> Result<Bucket> {
        let start = self.len + HEADER;
        self.words.set(start, first.row())?;
        Ok(Bucket { hash: first.high(), places: start..start + 1 })
    }

    fn close(&mut self, bucket: Option<Bucket>) -> Result<()> {
        let Some(bucket) = bucket else { return Ok(()) };
        self.words.set(self.len, bucket.hash)?;
        self.words.set(self.len + 1, bucket.len())?;
        self.len = bucket.places.end;
        self.members += bucket.len();
        Ok(())
    }

    /// The bucket at `cursor`, which starts at 0 and is moved past it.
    pub fn next(&mut self, cursor: &mut u64) -> Result<Option<Bucket>> {
        if *cursor == self.len {
            return Ok(None);
        }
        let hash = self.words.get(*cursor)?;
        let start = *cursor + HEADER;
        *cursor = start + self.words.get(*cursor + 1)?;
        Ok(Some(Bucket { hash, places: start..*cursor }))
    }

    #[inline]
    pub fn row(&mut self, place: u64) -> Result<u64> {
        self.words.get(place)
    }
}
