//! One index in memory in place of many tiny ones, for a dataset that is searched again and again.
//!
//! A search spends a microsecond or two on each file, whatever it holds. When those have added up to the time that merging
//! the indexes would take, they are merged. Deleted rows stay in, so every score keeps its bits.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use arrow::array::BooleanBufferBuilder;
use tatami_runtime::{Cancel, Resources, Result, fork};
use tatami_search::{Index, merge};
use tatami_storage::Paged;

use super::cache::Indexes;
use crate::Dataset;
use crate::live::RowSet;

/// With fewer files, a search spends too little on them to be worth a merge. The number is not tuned.
const FEWEST_FILES: usize = 16;
/// The most that is merged, so that no search waits long for it; and no more than this share of memory, in percent.
const MOST_BYTES: u64 = 32 << 20;
const MEMORY_SHARE: usize = 5;
/// About this many bytes are merged in the time that a search spends on a file.
const BYTES_PER_VISIT: u64 = 32;

pub(super) struct JoinState {
    most_bytes: u64,
    searches: AtomicU64,
    joined: OnceLock<JoinedIndex>,
}

impl JoinState {
    pub fn new(resources: &Resources) -> Self {
        let most_bytes = MOST_BYTES.min(resources.share(MEMORY_SHARE).memory as u64);
        Self { most_bytes, searches: 0.into(), joined: OnceLock::new() }
    }
}

pub(super) struct JoinedIndex {
    pub index: Index,
    /// `None` if no row is deleted.
    pub live: Option<RowSet>,
}

impl Dataset {
    /// Counts a search of files that have these indexes, and gives the joined index once there is one.
    pub(super) fn joined(&self, indexes: &Indexes) -> Option<&JoinedIndex> {
        let Indexes { bytes, need_text, .. } = *indexes;
        let JoinState { most_bytes, searches, joined } = &self.shared.search.joining;
        let files = self.shared.search.files.len();
        let is_worth_it = files >= FEWEST_FILES && bytes <= *most_bytes && !need_text && !self.location().is_remote();
        // Only the search that reaches the count merges, while others go on file by file. If the merge fails, it is not
        // tried again: every search goes file by file, and reports the fault if it meets it.
        if is_worth_it
            && joined.get().is_none()
            && searches.fetch_add(1, Relaxed) == bytes.div_ceil(files as u64 * BYTES_PER_VISIT)
            && let Ok(made) = self.join()
        {
            let _delay = fork::delay();
            return Some(joined.get_or_init(|| made));
        }
        joined.get()
    }

    fn join(&self) -> Result<JoinedIndex> {
        let files = self.shared.search.files.clone();
        let parts = files.clone().map(|file| Ok((self.index_of(file)?, None))).collect::<Result<Vec<_>>>()?;
        // The merge cannot be cancelled: it is short, and serves every later search even if this one's time runs out.
        let mut body = Vec::new();
        let resources = Resources { cancel: Cancel::default(), ..self.resources.clone() };
        let head = merge(&parts, &mut body, &resources)?;
        let live = self.fragments()[files].iter().map(|file| Ok(file.live()?.map(|live| &live.set)));
        let live = live.collect::<Result<Vec<_>>>()?;
        let live = live.iter().any(Option::is_some).then(|| self.joined_rows(live.into_iter()));
        Ok(JoinedIndex { index: Index::open(Paged::from_bytes(&body)?, &head)?, live })
    }

    /// The rows of each searched file, or with `None` all of its rows, as rows of the joined index.
    pub(super) fn joined_rows<'a>(&self, sets: impl Iterator<Item = Option<&'a RowSet>>) -> RowSet {
        let mut bits = BooleanBufferBuilder::new(0);
        for (file, set) in self.fragments()[self.shared.search.files.clone()].iter().zip(sets) {
            let end = bits.len() + file.stored_rows() as usize;
            if let Some(set) = set {
                bits.append_buffer(&set.bits());
            }
            // A filter's set ends with the last rows that its scan read.
            bits.append_n(end - bits.len(), set.is_none());
        }
        RowSet::from_bits(&bits.finish())
    }
}
