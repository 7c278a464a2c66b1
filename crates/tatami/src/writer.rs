//! The streaming writer's options.

use std::path::Path;

use arrow::datatypes::SchemaRef;
use tatami_search::Field;

use crate::{Compression, IndexSpec, Language, Layout, Metric, Resources, Result, VectorSpec, Writer, locate};

/// Describes a file, and creates its [`Writer`]. Whatever is not set is chosen from the data.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct WriterOptions {
    layout: Layout,
    replace: bool,
    resources: Resources,
}

impl WriterOptions {
    /// Declares that rows arrive in the order of `column`. The writer refuses a row that does not.
    pub fn sort_key(mut self, column: &str) -> Self {
        self.layout.columns.sort_key = Some(column.to_owned());
        self
    }

    /// Gives `column` a bloom filter, which speeds up looking for one value.
    pub fn bloom(mut self, column: &str) -> Self {
        self.layout.columns.bloom.push(column.to_owned());
        self
    }

    /// Keeps `column` in the blob region, apart from the short columns.
    pub fn blob(mut self, column: &str) -> Self {
        self.layout.columns.blob.push(column.to_owned());
        self
    }

    /// Makes `column` searchable. A word in it counts `weight` times.
    pub fn index(mut self, column: &str, weight: f32) -> Self {
        self.index_spec().fields.push(Field { name: column.to_owned(), weight });
        self
    }

    /// Reduces indexed words and queries to their stems.
    pub fn stem(mut self, language: Language) -> Self {
        self.index_spec().stem = Some(language);
        self
    }

    /// Makes the vectors in `column` searchable.
    pub fn vector(mut self, column: &str, metric: Metric) -> Self {
        self.layout.vectors.push(VectorSpec::new(column, metric));
        self
    }

    /// Trades writing time and random access against size.
    pub fn compression(mut self, compression: Compression) -> Self {
        self.layout.columns.compression = compression;
        self
    }

    /// Ends a row group after this many rows.
    pub fn row_group_rows(mut self, rows: usize) -> Self {
        self.layout.columns.row_group_rows = Some(rows);
        self
    }

    /// Ends a row group after this many bytes, before compression.
    pub fn row_group_bytes(mut self, bytes: usize) -> Self {
        self.layout.columns.row_group_bytes = Some(bytes);
        self
    }

    /// Ends a page after this many values.
    pub fn page_rows(mut self, rows: usize) -> Self {
        self.layout.columns.page_rows = Some(rows);
        self
    }

    /// Ends a page after this many bytes, before compression.
    pub fn page_bytes(mut self, bytes: usize) -> Self {
        self.layout.columns.page_bytes = Some(bytes);
        self
    }

    /// Ends a blob run, which shares one dictionary, after this many bytes, before compression.
    pub fn blob_run_bytes(mut self, bytes: usize) -> Self {
        self.layout.columns.blob_run_bytes = Some(bytes);
        self
    }

    /// Allows an existing file to be replaced.
    pub fn replace(mut self, replace: bool) -> Self {
        self.replace = replace;
        self
    }

    /// Sets the threads and memory to use.
    pub fn resources(mut self, resources: Resources) -> Self {
        self.resources = resources;
        self
    }

    /// Starts the file, on disk or in a bucket. It appears at [`Writer::commit`].
    pub fn create(&self, path: impl AsRef<Path>, schema: SchemaRef) -> Result<Writer> {
        let location = locate(path.as_ref())?;
        let resources = crate::convert::spilling_beside(&location, &self.resources);
        Writer::new(location.create(self.replace)?, schema, &self.layout, &resources)
    }

    fn index_spec(&mut self) -> &mut IndexSpec {
        self.layout.index.get_or_insert_with(|| IndexSpec::new(Vec::new()))
    }
}
