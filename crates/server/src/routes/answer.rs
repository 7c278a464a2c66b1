//! The JSON object that carries rows. It is whole before its first byte is sent, so a failure never leaves part of one.

use std::io;
use std::time::Instant;

use axum::http::StatusCode;
use axum::response::Response;
use serde::Serialize;
use tatami::arrow::array::RecordBatch;
use tatami::internal::{EXPLAIN_COLUMN, JsonRows, JsonValues, SNIPPET_COLUMN};
use tatami::{Dataset, Facet, Histogram, Result};

use super::json;
use super::shortened::{self, ShortenedColumn};
use crate::MAX_RESPONSE_BYTES;
use crate::failure::HttpError;
use crate::parameters::Parameters;
use crate::source::Served;

/// Rows are fetched this many at a time, so that an answer that is too large is refused before all of it is read...
const FETCH_ROWS: usize = 32;
/// ...but in no more than this many steps, which each cost round trips on S3.
const MOST_FETCHES: usize = 16;
/// Text takes about this many times the room in memory that it does in a file.
const EXPANSION: u64 = 8;
const USUAL_BYTES: usize = 4096;

pub struct ResponseBody<'a> {
    served: &'a Served,
    dataset: &'a Dataset,
    has_ids: bool,
    max_chars: Option<usize>,
    started: Instant,
    body: Vec<u8>,
}

impl<'a> ResponseBody<'a> {
    pub fn begin(parameters: &Parameters<'a>, dataset: &'a Dataset) -> Result<Self, HttpError> {
        Self::begin_after(Vec::with_capacity(USUAL_BYTES), parameters, dataset)
    }

    /// Goes on after what is in `body`, which counts towards the limits on size and memory.
    pub fn begin_after(
        mut body: Vec<u8>,
        parameters: &Parameters<'a>,
        dataset: &'a Dataset,
    ) -> Result<Self, HttpError> {
        body.push(b'{');
        Ok(Self {
            served: parameters.served,
            dataset,
            has_ids: parameters.flag("ids")?,
            max_chars: parameters.number("max_chars")?,
            started: Instant::now(),
            body,
        })
    }

    pub fn field(&mut self, name: &str, value: impl Serialize) -> io::Result<()> {
        self.body.extend([b"\"", name.as_bytes(), b"\":"].into_iter().flatten());
        serde_json::to_writer(&mut self.body, &value)?;
        self.body.push(b',');
        Ok(())
    }

    /// Writes the rows of `items`. `fetch` runs even for none, so that a misspelt column is always an error.
    pub fn results<T>(&mut self, items: &[T], fetch: impl Fn(&[T]) -> Result<RecordBatch>) -> Result<(), HttpError> {
        self.body.extend(b"\"results\":[");
        for chunk in items.chunks(rows_at_once(self.dataset, items.len())?).chain(items.is_empty().then_some(items)) {
            self.dataset.resources().cancel.check()?;
            let batch = fetch(chunk)?;
            self.reserve_for(&batch)?;
            match self.max_chars {
                Some(max_chars) => self.write_shortened(&batch, max_chars)?,
                None => self.write_whole(&batch)?,
            }
        }
        self.end_list();
        Ok(())
    }

    /// Writes a row of `column`, `value` and `count` for each value, as the command prints them.
    pub fn facets(&mut self, facets: &[Facet]) -> Result<(), HttpError> {
        self.body.extend(b"\"facets\":[");
        for facet in facets {
            let batch = facet.to_batch()?;
            self.reserve_for(&batch)?;
            self.write_whole(&batch)?;
        }
        self.end_list();
        Ok(())
    }

    pub fn histograms(&mut self, histograms: &[Histogram]) -> Result<(), HttpError> {
        self.body.extend(b"\"histograms\":[");
        for histogram in histograms {
            self.body.push(b'{');
            self.field("column", &histogram.column)?;
            self.body.extend(b"\"edges\":[");
            let edges = JsonValues::new(&histogram.edges)?;
            for place in 0..histogram.edges.len() {
                edges.write(place, &mut self.body);
                self.body.push(b',');
            }
            self.end_list();
            self.field("counts", &histogram.counts)?;
            self.body.pop();
            self.body.extend(b"},");
        }
        self.end_list();
        Ok(())
    }

    /// The batch is held twice: as it is, and as JSON.
    fn reserve_for(&self, batch: &RecordBatch) -> Result<()> {
        let bytes = self.body.len() + 2 * batch.get_array_memory_size();
        self.dataset.resources().reserve(bytes.min(MAX_RESPONSE_BYTES))
    }

    fn end_list(&mut self) {
        self.body.pop_if(|last| *last == b',');
        self.body.extend(b"],");
    }

    fn write_whole(&mut self, batch: &RecordBatch) -> Result<(), HttpError> {
        let rows = JsonRows::new(batch)?;
        for row in 0..batch.num_rows() {
            rows.write_row(row, &mut self.body);
            self.end_row()?;
        }
        Ok(())
    }

    fn write_shortened(&mut self, batch: &RecordBatch, max_chars: usize) -> Result<(), HttpError> {
        // A cut snippet would be broken HTML, a cut explanation no object, and a cut key would name another row.
        let keeps_whole =
            |name: &str| [SNIPPET_COLUMN, EXPLAIN_COLUMN].contains(&name) || Some(name) == self.served.unique_key();
        let apart = (0..batch.num_columns()).map(|place| Ok(batch.project(&[place])?)).collect::<Result<Vec<_>>>()?;
        let columns =
            apart.iter().map(|column| ShortenedColumn::new(column, keeps_whole)).collect::<Result<Vec<_>>>()?;
        for row in 0..batch.num_rows() {
            shortened::write_row(&columns, row, max_chars, &mut self.body)?;
            self.end_row()?;
        }
        Ok(())
    }

    fn end_row(&mut self) -> Result<(), HttpError> {
        self.body.push(b',');
        if self.body.len() > MAX_RESPONSE_BYTES {
            let message = format_args!("the answer would be larger than {} MiB", MAX_RESPONSE_BYTES >> 20);
            return Err(HttpError::bad_request(message).with_hint("ask for fewer rows or columns"));
        }
        Ok(())
    }

    /// Writes the ids of `rows`, if they were asked for. They stand beside the rows, which may have a column of any name.
    pub fn ids(&mut self, rows: impl IntoIterator<Item = u64>) -> Result<(), HttpError> {
        if self.has_ids {
            let ids = rows.into_iter().map(|row| Ok(self.dataset.row_id(row)?.to_string()));
            self.field("ids", ids.collect::<Result<Vec<_>>>()?)?;
            self.field("fingerprint", &self.served.fingerprint)?;
        }
        Ok(())
    }

    pub fn finish(self, status: StatusCode) -> Result<Response, HttpError> {
        let mut body = self.close()?;
        body.push(b'\n');
        Ok(json(status, body))
    }

    /// Ends the object, and gives all that was written.
    pub fn close(mut self) -> Result<Vec<u8>, HttpError> {
        self.dataset.resources().cancel.check()?;
        if let Some(version) = self.dataset.version() {
            self.field("version", version)?;
        }
        self.field("took_ms", self.started.elapsed().as_micros() as f64 / 1e3)?;
        self.body.pop();
        self.body.push(b'}');
        Ok(self.body)
    }
}

/// How many of `rows` to fetch at once: never more than may fit an answer, if they are like those of the first file.
fn rows_at_once(dataset: &Dataset, rows: usize) -> Result<usize> {
    let Some(first) = dataset.fragments().first() else { return Ok(1) };
    let row_bytes = EXPANSION * first.bytes()? / first.stored_rows().max(1);
    Ok((MAX_RESPONSE_BYTES / usize::try_from(row_bytes + 1).unwrap_or(usize::MAX))
        .clamp(1, FETCH_ROWS.max(rows / MOST_FETCHES)))
}
