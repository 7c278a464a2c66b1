//! Row groups, numbered through all the files in order. Deleted rows are left out, as everywhere.

use std::ops::Range;

use arrow::array::{ArrayRef, AsArray, new_empty_array};
use arrow::datatypes::UInt64Type;
use serde::{Deserialize, Serialize};
use tatami_expr::{Literal, col};
use tatami_file::concat;
use tatami_runtime::{Error, Result};

use crate::projection::ColumnRef;
use crate::{Dataset, Fragment, RowNumber};

/// Where a row is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RowRef {
    /// Its row group.
    pub group: usize,
    /// Its index in the group, from 0.
    pub row: usize,
}

impl Dataset {
    /// The number of row groups.
    pub fn groups(&self) -> usize {
        self.fragments().iter().map(Fragment::groups).sum()
    }

    /// The `_row` of each row of a group.
    pub fn group_rows(&self, group: usize) -> Result<Range<u64>> {
        let mut rest = group;
        for (index, fragment) in self.fragments().iter().enumerate() {
            if rest < fragment.groups() {
                let positions = fragment.group_positions(rest)?;
                return Ok(self.row_number(index, positions.start)?.0..self.row_number(index, positions.end)?.0);
            }
            rest -= fragment.groups();
        }
        Err(Error::usage(format_args!("there is no row group {group} among {}", self.groups())).at(self.location()))
    }

    /// One column of one row group.
    pub fn read_column(&self, group: usize, column: &str) -> Result<ArrayRef> {
        let scan = self.scan().columns([column]).rows(self.group_rows(group)?);
        let arrays: Vec<_> = scan.collect()?.iter().map(|batch| batch.column(0).clone()).collect();
        if arrays.is_empty() { Ok(new_empty_array(scan.schema()?.field(0).data_type())) } else { concat(&arrays) }
    }

    /// Where the rows are whose [key](Dataset::key) is `key`.
    pub fn lookup(&self, key: impl Into<Literal>) -> Result<Vec<RowRef>> {
        let scan = self.scan().filter(col(self.key_or(None)?).eq(key.into()));
        let mut found = Vec::new();
        for batch in scan.project(vec![ColumnRef::Row]).batches()? {
            for &row in batch?.column(0).as_primitive::<UInt64Type>().values() {
                found.push(self.row_ref(RowNumber(row))?);
            }
        }
        Ok(found)
    }

    fn row_ref(&self, row: RowNumber) -> Result<RowRef> {
        let (fragment, position) = self.locate(row)?;
        let in_file = self.fragments()[fragment].group_of(position)?;
        let group = self.fragments()[..fragment].iter().map(Fragment::groups).sum::<usize>() + in_file;
        let first = self.row_number(fragment, self.fragments()[fragment].group_positions(in_file)?.start)?;
        Ok(RowRef { group, row: (row.0 - first.0) as usize })
    }
}
