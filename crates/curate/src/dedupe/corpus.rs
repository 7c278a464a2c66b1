//! The rows of the earlier source and then those of the source, under one numbering.

use std::collections::HashSet;

use arrow::buffer::BooleanBuffer;
use arrow::datatypes::DataType;
use tatami_dataset::Dataset;
use tatami_expr::is_ordered;
use tatami_runtime::{Error, Result, Unit, message, option};

use super::read::{Step, read_here};
use super::workers::read_elsewhere;
use super::{DedupeJob, Keep};
use crate::columns::{check_is_text, is_text, type_of};
use crate::scan::RowChoice;
use crate::scratch::MAX_ROWS;

/// The percentage of the memory budget for rows that are being read.
pub(super) const READER_SHARE: usize = 30;

pub(super) struct Corpus<'a> {
    pub job: DedupeJob<'a>,
    pub source: &'a Dataset,
    /// The number of the source's first row.
    pub first_row: u64,
}

impl<'a> Corpus<'a> {
    /// Refuses all that can be seen to be wrong before a row is read.
    pub fn new(source: &'a Dataset, job: DedupeJob<'a>) -> Result<Self> {
        let options = job.options;
        options.check()?;
        for column in options.columns() {
            let data_type = type_of(source, column)?;
            if !is_ordered(&data_type) && !data_type.is_null() {
                let cause = format!("column {column:?} holds {data_type}, which cannot be compared");
                return Err(Error::usage(cause).at(source.location()));
            }
        }
        let data_type = type_of(source, &options.column)?;
        if options.near.is_some() || options.keep == Keep::Longest {
            check_is_text(&options.column, &data_type).map_err(|error| error.at(source.location()))?;
        }
        if let Some(earlier) = &options.against {
            check_comparable(&options.column, &data_type, earlier)?;
            check_apart(source, earlier)?;
        }
        let corpus = Self { job, source, first_row: options.against.as_ref().map_or(0, Dataset::rows) };
        if corpus.rows() > MAX_ROWS {
            return Err(Error::limit(format_args!("at most {MAX_ROWS} rows can be compared")).at(source.location()));
        }
        Ok(corpus)
    }

    pub fn rows(&self) -> u64 {
        self.first_row + self.source.rows()
    }

    /// The dataset that has a row, and the row's `_row` there.
    pub fn locate(&self, row: u64) -> (&Dataset, u64) {
        match &self.job.options.against {
            Some(earlier) if row < self.first_row => (earlier, row),
            _ => (self.source, row - self.first_row),
        }
    }

    /// Gives `visit` the [records](super::read::records) that `step` makes of the `chosen` rows, or of all, in order.
    /// Its first argument is to be added to their rows.
    pub fn read(
        &self,
        stage: &str,
        step: Step,
        chosen: Option<&BooleanBuffer>,
        visit: &mut dyn FnMut(u64, Vec<u64>) -> Result<()>,
    ) -> Result<()> {
        let DedupeJob { options, workers, resources } = self.job;
        resources.begin(stage, Some(chosen.map_or(self.rows(), |bits| bits.count_set_bits() as u64)), Unit::Items);
        let resources = resources.share(READER_SHARE);
        let earlier = options.against.iter().map(|earlier| (earlier, 0));
        for (dataset, first_row) in earlier.chain([(self.source, self.first_row)]) {
            let rows = match chosen {
                Some(bits) => RowChoice::of(bits.slice(first_row as usize, dataset.rows() as usize)),
                None => RowChoice::all(dataset),
            };
            let mut visit = |words| visit(first_row, words);
            match workers {
                Some(workers) => {
                    read_elsewhere(workers, dataset, &options.column, step, &rows, &resources, &mut visit)?
                }
                None => read_here(dataset, &options.column, step, &rows, &resources, &mut visit)?,
            }
        }
        Ok(())
    }
}

fn check_comparable(column: &str, ours: &DataType, earlier: &Dataset) -> Result<()> {
    let theirs = type_of(earlier, column)?;
    let are_both = |is: fn(&DataType) -> bool| is(ours) && is(&theirs);
    if *ours == theirs || are_both(is_text) || are_both(DataType::is_binary) || are_both(DataType::is_integer) {
        return Ok(());
    }
    let cause = format!("column {column:?} holds {theirs} here, and {ours} in the source");
    Err(Error::usage(cause).at(earlier.location()))
}

/// Every row of a file that is in both would be a duplicate of itself.
fn check_apart(source: &Dataset, earlier: &Dataset) -> Result<()> {
    let theirs: HashSet<String> = earlier.fragments().iter().map(|file| file.location().canonical()).collect();
    match source.fragments().iter().find(|file| theirs.contains(&file.location().canonical())) {
        Some(file) => Err(Error::usage(message!["this file of the source is also in ", option("against")])
            .at(file.location())
            .with_hint(message!["duplicates within the source are found without ", option("against")])),
        None => Ok(()),
    }
}
