//! Inputs in other formats, with a selection applied as they stream by.

use std::sync::Arc;

use arrow::array::{BooleanArray, UInt64Array};
use arrow::compute::{filter_record_batch, take_record_batch};
use arrow::datatypes::SchemaRef;
use tatami_dataset::{evaluate, sample_ranks};
use tatami_expr::Predicate;
use tatami_formats::{Input, InputBatch, ReadOptions};
use tatami_runtime::{Action, action, message, option};

use super::glance::GLANCE_ROWS;
use super::own::OwnFormat;
use crate::{Error, FILE_COLUMN, Location, Projection, Resources, Result, Rows, Selection, Unit};

type BatchStream = Box<dyn Iterator<Item = Result<InputBatch>> + Send>;

/// Inputs in other formats than tatami's, or in a mixture.
#[derive(Clone)]
pub struct Foreign {
    pub(crate) input: Input,
    pub(super) options: Arc<ReadOptions>,
    pub(super) resources: Resources,
}

impl Foreign {
    pub(crate) fn open(inputs: &[String], options: &ReadOptions, resources: &Resources) -> Result<Self> {
        let options = with_own_format(options, resources);
        let input = Input::open(inputs, &options, resources)?;
        Ok(Self { input, options: Arc::new(options), resources: resources.clone() })
    }

    pub(crate) fn rows(&mut self, selection: &Selection) -> Result<Rows> {
        if !self.settle_unless_glance(selection)? {
            return select(&self.input, selection, &self.resources);
        }
        let gather = |input: &Input| {
            let rows = select(input, selection, &self.resources)?;
            Ok((rows.schema().clone(), rows.collect::<Result<Vec<_>>>()?))
        };
        let (schema, batches) = self.input.attempt(gather)?;
        Ok(Rows::new(schema, batches.into_iter().map(Ok)).counting(&self.input))
    }

    pub(super) fn attempt<T>(&mut self, selection: &Selection, mut job: impl FnMut(Rows) -> Result<T>) -> Result<T> {
        // A job that stops early would never meet the value that shows the guess to be wrong.
        if selection.limit.is_some() {
            self.settle_unless_glance(selection)?;
        }
        self.input.attempt(|input| job(select(input, selection, &self.resources)?))
    }

    /// The file that a row of `selection` came from, and how many of its rows came before. Batches do not keep their
    /// files apart, so this reads the input again. `None` if that fails.
    pub(super) fn origin_of(&self, mut row: u64, selection: &Selection) -> Option<(&Location, u64)> {
        let (_, batches) = select_batches(&self.input, selection, true, &self.resources).ok()?;
        let mut taken = vec![0; self.input.files().len()];
        for batch in batches {
            let InputBatch { batch, file } = batch.ok()?;
            let rows = batch.num_rows() as u64;
            if row < rows {
                return Some((&self.input.files()[file].entry.location, taken[file] + row));
            }
            row -= rows;
            taken[file] += rows;
        }
        None
    }
}

/// The same options, able to read tatami's own files and collections among the inputs.
pub(crate) fn with_own_format(options: &ReadOptions, resources: &Resources) -> ReadOptions {
    ReadOptions { external: Some(Arc::new(OwnFormat(resources.clone()))), ..options.clone() }
}

pub(crate) fn select(input: &Input, selection: &Selection, resources: &Resources) -> Result<Rows> {
    let (schema, batches) = select_batches(input, selection, false, resources)?;
    Ok(Rows::new(schema, batches.map(|batch| Ok(batch?.batch))).counting(input))
}

/// Only `by_file` does each batch come from one file, and name it.
pub(crate) fn select_batches(
    input: &Input,
    selection: &Selection,
    by_file: bool,
    resources: &Resources,
) -> Result<(SchemaRef, BatchStream)> {
    let table = input.schema();
    let projection = Projection::new(&table, selection.columns.as_deref())?;
    let is_whole = matches!(selection, Selection { columns: None, filter: None, limit: None, sample: None, .. });
    let projection = if is_whole { projection } else { projection.of_part() };
    let scope = Projection::everything(&table);
    let predicate = selection.filter.as_ref().map(|filter| filter.bind_under(scope.schema(), resources)).transpose()?;
    if predicate.as_ref().is_some_and(|predicate| !predicate.matches().is_empty()) {
        return Err(Error::input("match() needs a search index, and only tatami files have one").with_hint(message![
            action(Action::Convert).on("INPUT").on("OUT.tatami").with(option("index").choose("auto")),
            " makes one"
        ]));
    }
    let filter = predicate.map(|predicate| (scope.subset(&predicate.columns()), predicate));
    let schema = projection.schema().clone();
    let mut total = 0;
    if selection.sample.is_some() {
        for batch in passing(input, scope.subset(&[]), filter.clone(), false, resources)? {
            total += batch?.batch.num_rows() as u64;
        }
    }
    // Joining small batches reads ahead until one is full, which may be far past a few rows.
    let is_short = selection.limit.is_some_and(|rows| rows <= GLANCE_ROWS);
    let mut batches = passing(input, projection, filter, by_file || is_short, resources)?;
    if let Some(rows) = selection.sample {
        batches = Box::new(drawn(batches, sample_ranks(total, rows, selection.seed)));
    }
    let mut room = selection.limit.unwrap_or(u64::MAX);
    let limited = std::iter::from_fn(move || {
        let batch = if room == 0 { return None } else { batches.next()? };
        Some(batch.map(|InputBatch { batch, file }| {
            let rows = batch.num_rows().min(usize::try_from(room).unwrap_or(usize::MAX));
            room -= rows as u64;
            InputBatch { batch: batch.slice(0, rows), file }
        }))
    });
    Ok((schema, Box::new(limited.filter(|batch| !batch.as_ref().is_ok_and(|read| read.batch.num_rows() == 0)))))
}

/// The `projection` of the rows that pass `filter`, which comes with the columns that it reads.
fn passing(
    input: &Input,
    projection: Projection,
    filter: Option<(Projection, Predicate)>,
    by_file: bool,
    resources: &Resources,
) -> Result<BatchStream> {
    let projections = || std::iter::once(&projection).chain(filter.as_ref().map(|(columns, _)| columns));
    let mut stored: Vec<usize> = projections().flat_map(Projection::stored).collect();
    stored.sort_unstable();
    stored.dedup();
    resources.begin("reading", Some(input.size()), Unit::Bytes);
    let read = input.read((stored.len() < input.schema().fields().len()).then_some(&stored))?;
    let batches: BatchStream = if by_file || projections().any(|columns| columns.schema().index_of(FILE_COLUMN).is_ok())
    {
        Box::new(read)
    } else {
        Box::new(read.merged().map(|batch| Ok(InputBatch { batch: batch?, file: 0 })))
    };
    let input = input.clone();
    let mut next_row = 0;
    Ok(Box::new(batches.map(move |batch| {
        let InputBatch { batch, file } = batch?;
        let rows = next_row..next_row + batch.num_rows() as u64;
        next_row = rows.end;
        let assemble = |columns: &Projection| {
            let column = |place| stored.binary_search(&place).ok().map(|found| batch.column(found).clone());
            let numbers = || Ok(UInt64Array::from_iter_values(rows.clone()));
            columns.assemble(batch.num_rows(), column, numbers, &input.files()[file].entry.location)
        };
        let result = assemble(&projection)?;
        let Some((columns, predicate)) = &filter else { return Ok(InputBatch { batch: result, file }) };
        let passed = BooleanArray::new(evaluate(predicate, &assemble(columns)?, &[])?, None);
        Ok(InputBatch { batch: filter_record_batch(&result, &passed)?, file })
    })))
}

/// The rows of `batches` at the ascending `ranks`.
fn drawn(
    batches: BatchStream,
    ranks: impl Iterator<Item = u64> + Send,
) -> impl Iterator<Item = Result<InputBatch>> + Send {
    let mut ranks = ranks.peekable();
    let mut end = 0;
    batches.map(move |batch| {
        let InputBatch { batch, file } = batch?;
        let start = end;
        end += batch.num_rows() as u64;
        let places = UInt64Array::from_iter_values(
            std::iter::from_fn(|| ranks.next_if(|&rank| rank < end)).map(|rank| rank - start),
        );
        let batch =
            if batch.num_columns() == 0 { batch.slice(0, places.len()) } else { take_record_batch(&batch, &places)? };
        Ok(InputBatch { batch, file })
    })
}
