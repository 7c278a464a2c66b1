//! The rows that pass a filter, a page at a time.

use tatami_expr::Filter;
use tatami_runtime::Result;

use crate::{Dataset, FilePosition};

impl Dataset {
    /// The `_row` of up to `count` rows that pass `filter`, after `offset` such rows; and how many pass in all.
    ///
    /// The filter is evaluated once, for every page and every search that uses it.
    #[doc(hidden)]
    pub fn page(&self, filter: Option<&Filter>, offset: usize, count: usize) -> Result<(Vec<u64>, u64)> {
        self.check_not_removed()?;
        let Some(filter) = filter else {
            return Ok(((0..self.rows()).skip(offset).take(count).collect(), self.rows()));
        };
        let sets: Vec<_> = self.passing(filter)?.by_file.iter().map(|set| set.bits()).collect();
        let passing = sets.iter().enumerate().flat_map(|(file, set)| set.set_indices().map(move |row| (file, row)));
        let rows =
            passing.skip(offset).take(count).map(|(file, bit)| Ok(self.row_number(file, FilePosition(bit as u64))?.0));
        Ok((rows.collect::<Result<_>>()?, sets.iter().map(|set| set.count_set_bits() as u64).sum()))
    }
}
