//! Fetches the parts of a chunk's annex that its decoder asks for.

use std::ops::Range;
use std::sync::OnceLock;

use bytes::Bytes;
use tatami_runtime::{Error, Result};
use tatami_storage::Block;

use super::fetch::BlockSource;
use crate::layout::index;

pub(crate) struct Annex {
    /// End to end.
    pub parts: Vec<Block>,
    /// Every part, once a round trip has brought them all.
    pub held: OnceLock<Vec<Bytes>>,
}

impl Annex {
    pub(super) fn read(&self, file: &BlockSource, bytes: Range<usize>) -> Result<Vec<u8>> {
        let first = self.parts.first().map_or(0, |part| part.offset);
        let wanted = first.saturating_add(bytes.start as u64)..first.saturating_add(bytes.end as u64);
        if self.parts.last().is_none_or(|last| last.range().end < wanted.end) {
            return Err(Error::corrupt("a page table is damaged"));
        }
        let numbers = self.parts.partition_point(|part| part.range().end <= wanted.start)
            ..self.parts.partition_point(|part| part.offset < wanted.end);
        let parts = self.parts.get(numbers.clone()).unwrap_or_default();
        let stored = match self.held.get() {
            Some(held) => held.get(numbers).unwrap_or_default().to_vec(),
            None => file.blocks(parts)?,
        };
        let cut = |(part, stored): (&Block, &Bytes)| {
            stored.slice(
                index(wanted.start.saturating_sub(part.offset))..stored.len().min(index(wanted.end - part.offset)),
            )
        };
        Ok(parts.iter().zip(&stored).map(cut).collect::<Vec<_>>().concat())
    }
}
