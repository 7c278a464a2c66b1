//! Stops a batch that is taking in too many bytes of pages.

use std::sync::Arc;

use parking_lot::Mutex;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::ParquetError;
use parquet::schema::types::ColumnDescPtr;
use tatami_runtime::{Error, Place};

use crate::guard::from_parquet;

/// Adds up the pages that lie wholly within one batch, over all columns.
#[derive(Default)]
pub(super) struct PageMeter {
    batch: usize,
    limit: usize,
    bytes: usize,
    largest_page: usize,
    /// Once the limit is passed, about how many rows would have been well within it.
    pub fitting_rows: Option<usize>,
    /// Why a page could not be read. The library passes on only the text of an error, and loses its kind and its hint.
    pub failure: Option<Error>,
}

impl PageMeter {
    pub fn start_batch(&mut self, limit: usize) {
        *self = Self { batch: self.batch + 1, limit, ..Self::default() };
    }

    fn count(&mut self, page: &PageSize) -> Result<(), ParquetError> {
        if page.batch != self.batch {
            return Ok(());
        }
        self.bytes += page.bytes;
        self.largest_page = self.largest_page.max(page.bytes);
        // One page is held whatever the size of the batch.
        if self.bytes - self.largest_page <= self.limit {
            return Ok(());
        }
        self.fitting_rows = Some(page.values.saturating_mul(self.limit / 2) / page.bytes.max(1));
        Err(ParquetError::General("the batch is too large".to_owned()))
    }
}

struct PageSize {
    /// The batch that it was read for.
    batch: usize,
    bytes: usize,
    values: usize,
}

/// The pages of one chunk. Reading fails once the meter's limit is passed.
pub(super) struct Metered {
    pages: Box<dyn PageReader>,
    column: ColumnDescPtr,
    meter: Arc<Mutex<PageMeter>>,
    latest: Option<PageSize>,
}

impl Metered {
    pub fn new(pages: Box<dyn PageReader>, column: ColumnDescPtr, meter: Arc<Mutex<PageMeter>>) -> Self {
        Self { pages, column, meter, latest: None }
    }

    /// Leaves `error` with the meter, and gives the library one that stops it.
    fn keep(&self, error: ParquetError) -> ParquetError {
        self.meter.lock().failure = Some(from_parquet(error).at(Place::column(self.column.path().string())));
        ParquetError::General("a page cannot be read".to_owned())
    }
}

impl PageReader for Metered {
    fn get_next_page(&mut self) -> Result<Option<Page>, ParquetError> {
        if let Some(finished) = self.latest.take() {
            self.meter.lock().count(&finished)?;
        }
        let page = self.pages.get_next_page().map_err(|error| self.keep(error))?;
        if let Some(page) = page.as_ref().filter(|page| page.is_data_page()) {
            let batch = self.meter.lock().batch;
            self.latest = Some(PageSize { batch, bytes: page.buffer().len(), values: page.num_values() as usize });
        }
        Ok(page)
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>, ParquetError> {
        self.pages.peek_next_page().map_err(|error| self.keep(error))
    }

    fn skip_next_page(&mut self) -> Result<(), ParquetError> {
        self.pages.skip_next_page().map_err(|error| self.keep(error))
    }

    fn at_record_boundary(&mut self) -> Result<bool, ParquetError> {
        self.pages.at_record_boundary().map_err(|error| self.keep(error))
    }
}

impl Iterator for Metered {
    type Item = Result<Page, ParquetError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
