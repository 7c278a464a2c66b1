//! Decoded strings, end to end.
#![expect(clippy::cast_possible_truncation, reason = "lengths have been checked against a page's limit")]

use std::ops::Range;

use crate::cascade::{Pick, consecutive_ranges};
use crate::numbers::spans;

/// For each length, the bits of that many bytes.
pub const LOW_BYTES: [u128; 17] = {
    let mut masks = [0; 17];
    let mut length = 1;
    while length < masks.len() {
        masks[length] = u128::MAX >> (128 - 8 * length);
        length += 1;
    }
    masks
};

#[derive(Default)]
pub struct StringBuffer {
    pub data: Vec<u8>,
    /// Where each string ends in `data`. They ascend, and the last is the end of `data`.
    pub ends: Vec<usize>,
}

impl StringBuffer {
    pub fn push(&mut self, value: &[u8]) {
        self.data.extend_from_slice(value);
        self.end_value();
    }

    pub fn end_value(&mut self) {
        self.ends.push(self.data.len());
    }

    /// Ends strings of these lengths, the first of which starts at `start`.
    pub fn end_values(&mut self, mut start: usize, lengths: &[i64]) {
        self.ends.extend(lengths.iter().map(|&length| {
            start += length as usize;
            start
        }));
    }

    /// Appends the picked ones of the strings that lie end to end in `data`.
    pub fn extend(&mut self, data: &[u8], lengths: &[i64], pick: Pick) {
        match pick.rows {
            Some(rows) => spans(lengths, rows).for_each(|span| self.push(&data[span])),
            None => {
                self.end_values(self.data.len(), lengths);
                self.data.extend_from_slice(data);
            }
        }
    }

    /// Of the strings from the `first` on, which starts at `start`, keeps only `rows`.
    pub fn keep(&mut self, first: usize, start: usize, rows: &[u32]) {
        let ends = self.ends.split_off(first);
        let mut filled = start;
        for range in consecutive_ranges(rows) {
            let from_start = if range.start == 0 { start } else { ends[range.start - 1] };
            let from = from_start..ends[range.end - 1];
            self.ends.extend(ends[range].iter().map(|end| end - from.start + filled));
            self.data.copy_within(from.clone(), filled);
            filled += from.len();
        }
        self.data.truncate(filled);
    }

    /// Where each string lies, if the first starts at `start`.
    pub fn spans_from(&self, mut start: usize) -> impl ExactSizeIterator<Item = Range<usize>> {
        self.ends.iter().map(move |&end| std::mem::replace(&mut start, end)..end)
    }

    pub fn values(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.spans_from(0).map(|span| &self.data[span])
    }
}
