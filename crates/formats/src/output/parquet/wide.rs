//! The row group of a table with hundreds or thousands of columns.
//!
//! Each chunk costs about a kilobyte of memory until the footer is written, and its readers as much again. Groups that
//! fit in memory would have so few rows that those costs outgrow the data. So the rows wait in a scratch file, in
//! *bands* of a few columns, and the group is encoded a band at a time.

use std::mem;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{Field, Schema};
use tatami_runtime::{Resources, Result};

use crate::batch;
use crate::spill::{BatchSpill, Spilled};

/// Tables with more columns than this are wide. A rule of thumb.
pub(super) const WIDE_COLUMNS: usize = 256;
/// How many columns make a band. A rule of thumb.
const BAND_COLUMNS: usize = 32;
/// The size that a row group aims to give its average column chunk. A rule of thumb.
const CHUNK_BYTES: usize = 128 << 10;
/// Rows beyond this percentage of the memory budget wait in a scratch file.
const HELD_SHARE: usize = 20;

pub(super) struct WideGroup {
    bands: Vec<FillingBand>,
    spill: Option<BatchSpill>,
    /// What the bands have in memory.
    held_bytes: usize,
    resources: Resources,
}

/// Some neighbouring columns of a group.
#[derive(Default)]
pub(super) struct FillingBand {
    pub first_column: usize,
    spilled: Vec<Spilled>,
    held: Vec<RecordBatch>,
    bytes: usize,
}

impl WideGroup {
    pub fn new(columns: usize, resources: &Resources) -> Self {
        let bands = (0..columns)
            .step_by(BAND_COLUMNS)
            .map(|first_column| FillingBand { first_column, ..FillingBand::default() });
        Self { bands: bands.collect(), spill: None, held_bytes: 0, resources: resources.clone() }
    }

    pub fn push(&mut self, columns: &[ArrayRef]) -> Result<()> {
        for (band, columns) in self.bands.iter_mut().zip(columns.chunks(BAND_COLUMNS)) {
            let schema = band.held.first().map(RecordBatch::schema).unwrap_or_else(|| {
                let fields = columns.iter().map(|column| Field::new("", column.data_type().clone(), true));
                Arc::new(Schema::new(fields.collect::<Vec<_>>()))
            });
            let batch = RecordBatch::try_new(schema, columns.to_vec())?;
            band.bytes += batch::size(&batch);
            self.held_bytes += batch::memory(&batch);
            band.held.push(batch);
        }
        if self.held_bytes > self.resources.share(HELD_SHARE).memory { self.spill() } else { Ok(()) }
    }

    fn spill(&mut self) -> Result<()> {
        let spill = match self.spill.take() {
            Some(spill) => spill,
            None => BatchSpill::new(&self.resources)?,
        };
        for band in &mut self.bands {
            let mut stream = spill.start(band.held[0].schema_ref())?;
            for batch in band.held.drain(..) {
                stream.write(&batch)?;
            }
            band.spilled.push(stream.finish()?);
        }
        self.spill = Some(spill);
        self.held_bytes = 0;
        Ok(())
    }

    /// Whether its chunks are large enough, or one band has as many bytes as can be encoded at once.
    pub fn is_full(&self, band_bytes: usize) -> bool {
        let bytes: usize = self.bands.iter().map(|band| band.bytes).sum();
        bytes >= self.bands.len() * BAND_COLUMNS * CHUNK_BYTES || self.bands.iter().any(|band| band.bytes >= band_bytes)
    }

    /// Gives the bands away, and starts the next group.
    pub fn take(&mut self) -> Vec<FillingBand> {
        self.spill = None;
        self.held_bytes = 0;
        let emptied = |band: &mut FillingBand| {
            mem::replace(band, FillingBand { first_column: band.first_column, ..FillingBand::default() })
        };
        self.bands.iter_mut().map(emptied).collect()
    }
}

impl FillingBand {
    /// For each batch, the band's columns.
    pub fn load(self) -> Result<Vec<Vec<ArrayRef>>> {
        let mut batches = Vec::new();
        for stream in self.spilled {
            for batch in stream.batches()? {
                batches.push(batch?.into_parts().1);
            }
        }
        batches.extend(self.held.into_iter().map(|batch| batch.into_parts().1));
        Ok(batches)
    }
}
