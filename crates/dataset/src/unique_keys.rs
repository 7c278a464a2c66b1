//! Looks unique keys up newest file first, so that the files of a key's replaced rows stay closed.

use std::collections::BTreeMap;

use arrow::array::{Array, ArrayRef, UInt64Array};
use arrow::compute::take;
use tatami_runtime::{Resources, Result};

use crate::{Catalog, Dataset, FindOptions, Found, Stats};

impl Dataset {
    /// Like [`Dataset::find`], for the unique key of its `catalog`.
    pub(crate) fn find_unique(&self, catalog: &dyn Catalog, keys: &ArrayRef) -> Result<Found> {
        let nulls = keys.logical_nulls();
        let present: Vec<usize> =
            (0..keys.len()).filter(|&key| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(key))).collect();
        let candidates = catalog.files_with_keys(keys)?;
        // For each key that is still to be found, the files that may hold it. Each round tries the newest of them.
        let mut untried: Vec<&[(usize, usize)]> = candidates.chunk_by(|a, b| a.0 == b.0).collect();
        let mut rows = vec![None; keys.len()];
        let mut scanned = BTreeMap::<usize, u64>::new();
        while !untried.is_empty() {
            let mut by_file: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
            for &(key, file) in untried.iter_mut().filter_map(|files| files.split_off_last()) {
                by_file.entry(file).or_default().push(present[key]);
            }
            let within =
                Resources { threads: (self.resources.threads / by_file.len()).max(1), ..self.resources.clone() };
            let found = self.io_resources().map(&by_file, |(&file, indices)| {
                let wanted =
                    take(keys, &UInt64Array::from_iter_values(indices.iter().map(|&index| index as u64)), None)?;
                self.with_fragments(vec![self.fragments()[file].clone()], &within).find(&wanted, FindOptions::default())
            })?;
            for ((&file, indices), found) in by_file.iter().zip(found) {
                // A unique key has at most one row, so the rows line up with the keys that are not missing.
                let with_row = (0..indices.len()).filter(|key| found.missing.binary_search(key).is_err());
                for (key, row) in with_row.zip(&found.rows) {
                    rows[indices[key]] = Some(self.first_row(file).0 + row);
                }
                *scanned.entry(file).or_default() += found.stats.groups_scanned;
            }
            untried.retain(|files| files.first().is_some_and(|&(key, _)| rows[present[key]].is_none()));
        }
        Ok(Found {
            missing: (0..keys.len()).filter(|&key| rows[key].is_none()).collect(),
            rows: rows.into_iter().flatten().collect(),
            stats: Stats {
                files_scanned: scanned.len() as u64,
                groups_scanned: scanned.values().sum::<u64>(),
                ..self.stats()
            },
        })
    }
}
