//! Searches a dataset of many files as one index, once the lists of a query's words have been [joined](JoinedIndex).

use std::sync::OnceLock;

use arrow::array::BooleanBufferBuilder;
use tatami_runtime::{Result, fork};
use tatami_search::{JoinBudget, JoinedIndex, Search, Segment};

use crate::Dataset;
use crate::live::RowSet;

#[derive(Default)]
pub(super) struct JoinState {
    budget: JoinBudget,
    joined: OnceLock<JoinedFiles>,
}

pub(super) struct JoinedFiles {
    pub index: JoinedIndex,
    /// `None` if no row is deleted. Deleted rows stay in the lists, so every score keeps its bits.
    pub live: Option<RowSet>,
}

impl Dataset {
    pub(super) fn joined(&self) -> Option<&JoinedFiles> {
        self.shared.search.joining.joined.get()
    }

    /// Takes in a search that has gone through these segments one by one, so that later ones need not.
    pub(super) fn learn_from(&self, search: &Search<'_>, segments: &[Segment<'_>]) -> Result<()> {
        let JoinState { budget, joined } = &self.shared.search.joining;
        if let Some(joined) = joined.get() {
            return joined.index.learn(search, budget);
        }
        if budget.is_worth_joining(segments) {
            let live = self.searched_fragments().map(|file| Ok(file.live()?.map(|live| &live.set)));
            let live = live.collect::<Result<Vec<_>>>()?;
            let live = live.iter().any(Option::is_some).then(|| self.joined_rows(live.into_iter()));
            let made = JoinedFiles { index: JoinedIndex::new(segments, &self.resources)?, live };
            let _delay = fork::delay();
            joined.get_or_init(|| made);
        }
        Ok(())
    }

    /// The rows of each searched file, or with `None` all of its rows, as rows of the joined index.
    pub(super) fn joined_rows<'a>(&self, sets: impl Iterator<Item = Option<&'a RowSet>>) -> RowSet {
        let mut bits = BooleanBufferBuilder::new(0);
        for (file, set) in self.searched_fragments().zip(sets) {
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
