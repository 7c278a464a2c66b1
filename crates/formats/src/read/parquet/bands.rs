//! Reads a row group whose columns are too many to hold a page of each.
//!
//! A *band* of neighbouring columns is decoded from top to bottom into a scratch file, then the next. The rows are
//! then put together from all bands, of which only a batch each is in memory.

use std::iter;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Metadata, SchemaRef};
use tatami_runtime::{Error, Result};

use super::BoxedBatches;
use super::decoder::OpenRowGroup;
use crate::batch;
use crate::spill::BatchSpill;

/// Up to this many columns are always read together. Spilling bands would cost an ordinary table more time than it
/// saves memory. A rule of thumb.
const WIDE_COLUMNS: usize = 256;

/// The wanted columns of `group`.
pub(super) fn read(group: Arc<OpenRowGroup>) -> Result<BoxedBatches> {
    let file = group.file.clone();
    let batch_rows = group.batch_rows();
    let held: Vec<usize> = file.wanted.iter().map(|&column| group.held_bytes(column)).collect();
    if file.wanted.len() <= WIDE_COLUMNS || held.iter().sum::<usize>() <= 2 * file.group_memory() {
        return group.decode(&file.wanted, file.schema.clone(), batch_rows);
    }

    let spill = BatchSpill::new(&file.resources)?;
    let mut bands = Vec::new();
    let mut rest = &file.wanted[..];
    while !rest.is_empty() {
        let count = band_length(&held[held.len() - rest.len()..], file.group_memory());
        let columns;
        (columns, rest) = rest.split_at(count);
        let schema = Arc::new(file.types.schema.project(columns)?.with_metadata(Metadata::default()));
        let mut stream = spill.start(&schema)?;
        for batch in group.clone().decode(columns, schema.clone(), batch_rows)? {
            file.resources.cancel.check()?;
            stream.write(&batch?)?;
        }
        bands.push(SpilledBand { batches: Box::new(stream.finish()?.batches()?), rest: None });
    }
    Ok(Box::new(iter::from_fn(move || next_rows(&mut bands, &file.schema).transpose())))
}

/// How many of the first columns, which hold so many bytes each, fit in `memory`. It is at least one.
fn band_length(held: &[usize], memory: usize) -> usize {
    let mut total = 0;
    let fitting = held.iter().take_while(|&&bytes| {
        total += bytes;
        total <= memory
    });
    fitting.count().max(1)
}

struct SpilledBand {
    batches: BoxedBatches,
    /// What is left of the latest batch. Bands cut theirs at different rows where one has large values.
    rest: Option<RecordBatch>,
}

fn next_rows(bands: &mut [SpilledBand], schema: &SchemaRef) -> Result<Option<RecordBatch>> {
    let mut heads = Vec::new();
    for band in bands.iter_mut() {
        heads.extend(band.rest.take().map(Ok).or_else(|| band.batches.next()).transpose()?);
    }
    let Some(rows) = heads.iter().map(RecordBatch::num_rows).min() else { return Ok(None) };
    if heads.len() < bands.len() {
        return Err(Error::input("its columns disagree on the number of rows"));
    }
    let mut columns = Vec::with_capacity(schema.fields().len());
    for (band, mut head) in bands.iter_mut().zip(heads) {
        if head.num_rows() > rows {
            band.rest = Some(head.slice(rows, head.num_rows() - rows));
            head = head.slice(0, rows);
        }
        columns.extend(head.into_parts().1);
    }
    batch::assemble(schema.clone(), columns, rows).map(Some)
}
