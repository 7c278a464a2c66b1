//! What one query has worked out for one segment.

use std::ops::Range;

use fearless_simd::Level;
use tatami_runtime::Result;
use tatami_storage::View;

use super::Segment;
use super::filter::{Filter, contains};
use crate::codes::signs::BATCH;
use crate::codes::{CodedQuery, ListTerms};
use crate::layout::{Directory, batches_of, damaged};

pub(super) struct OpenSegment<'a> {
    pub segment: Segment<'a>,
    pub view: &'a View,
    pub directory: Directory<'a>,
    pub filter: Filter<'a>,
    pub query: CodedQuery,
    /// The query's product with each centroid.
    products: Vec<f32>,
    /// Of each list. It is minus infinity for padding, and for a list that a narrow filter leaves empty.
    pub priorities: Vec<f32>,
}

impl<'a> OpenSegment<'a> {
    pub fn new(level: Level, segment: Segment<'a>, allowed_rows: u64, view: &'a View, rotated: &[f32]) -> Result<Self> {
        let head = &segment.index.head;
        let directory = segment.index.directory(view)?;
        let filter = Filter::new(&segment, allowed_rows, view, &directory)?;
        let query = CodedQuery::new(level, rotated, head.spec.metric, directory.centre, head.typical_length);
        let (products, mut priorities) = directory.centroids.score(level, &query);
        priorities[directory.lists()..].fill(f32::NEG_INFINITY);
        if let Filter::Narrow { counts, .. } = &filter {
            for (priority, &count) in priorities.iter_mut().zip(counts) {
                *priority = if count == 0 { f32::NEG_INFINITY } else { *priority };
            }
        }
        Ok(Self { segment, view, directory, filter, query, products, priorities })
    }

    /// How many vectors a scan of every list would estimate.
    pub fn scannable(&self) -> usize {
        match &self.filter {
            Filter::Narrow { counts, .. } => counts.iter().sum::<u32>() as usize,
            _ => self.segment.index.head.shape.vectors as usize,
        }
    }

    #[inline]
    pub fn list_terms(&self, list: usize) -> ListTerms {
        self.query.list_terms(self.products[list], self.directory.centroids.squared_lengths[list])
    }

    /// Adds the bytes that a scan of a list reads, and those that name its rows.
    pub fn add_list_ranges(&self, list: usize, ranges: &mut Vec<Range<u64>>) {
        let regions = &self.segment.index.regions;
        let positions = self.directory.positions(list);
        for batch in batches_of(&positions).filter(|&batch| self.filter.lanes(batch, &positions) != 0) {
            ranges.push(regions.batches.item(batch));
            ranges.push(regions.rows.items(batch * BATCH..positions.end.min((batch + 1) * BATCH)));
        }
    }

    /// Whether the vector at a position, which a scan has estimated, passes the filter.
    #[inline]
    pub fn allows(&self, position: usize) -> Result<bool> {
        match self.filter {
            Filter::Wide(allowed) => Ok(contains(allowed, self.segment.index.row_at(self.view, position)?)),
            _ => Ok(true),
        }
    }

    /// The row in the source of an allowed position.
    pub fn source_row(&self, position: usize) -> Result<u64> {
        let Segment { index, first_row, allowed } = self.segment;
        let row = index.row_at(self.view, position)?;
        if row >= index.rows() || allowed.is_some_and(|allowed| !contains(allowed, row)) {
            return Err(damaged("a position has the wrong row"));
        }
        Ok(first_row + u64::from(row))
    }
}
