//! What the caller may choose about a file, and those choices checked against a schema.

use arrow::datatypes::{DataType, Schema};
use serde::{Deserialize, Serialize};
use tatami_codec::{Compression, EncodeOptions, MAX_PAGE_BYTES, MAX_PAGE_ROWS, check_type};
use tatami_expr::is_ordered;
use tatami_runtime::{Error, Place, Resources, Result};

use crate::blob::{self, can_be_blob};
use crate::layout::MAX_GROUP_ROWS;

/// The most bytes of values in a row group, unless one row has more. It keeps a chunk within one Arrow array.
pub const MAX_GROUP_BYTES: usize = 1 << 30;
/// The default limits of a row group. Larger groups compress better, and take more memory to write.
const GROUP_ROWS: usize = 256 << 10;
const GROUP_BYTES: usize = 128 << 20;
const MIN_GROUP_BYTES: usize = 1 << 20;

/// How to lay out a file. What is `None` is chosen for you; sizes are upper limits, counted before compression.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct WriteOptions {
    /// How size is traded against speed.
    pub compression: Compression,
    /// The column by which the rows ascend, nulls last. Rows out of order are refused.
    pub sort_key: Option<String>,
    /// Columns to give bloom filters, beside those that look like identifiers.
    pub bloom: Vec<String>,
    /// Text or binary columns to put in the blob region, beside those whose values are large.
    pub blob: Vec<String>,
    /// Rows in a row group: 262,144 by default.
    pub row_group_rows: Option<usize>,
    /// Bytes in a row group: 124 MiB by default, or less where the memory cannot hold three such groups.
    pub row_group_bytes: Option<usize>,
    /// Rows in a page.
    pub page_rows: Option<usize>,
    /// Bytes in a page.
    pub page_bytes: Option<usize>,
    /// Bytes in a blob run, whose frames share a dictionary: 4 to 16 MiB by default, by preset and kind of text.
    pub blob_run_bytes: Option<usize>,
}

impl WriteOptions {
    /// These options, with those of `usual` wherever they have their defaults.
    #[must_use]
    pub fn or(self, usual: Self) -> Self {
        Self {
            compression: if self.compression == Compression::default() { usual.compression } else { self.compression },
            sort_key: self.sort_key.or(usual.sort_key),
            bloom: if self.bloom.is_empty() { usual.bloom } else { self.bloom },
            blob: if self.blob.is_empty() { usual.blob } else { self.blob },
            row_group_rows: self.row_group_rows.or(usual.row_group_rows),
            row_group_bytes: self.row_group_bytes.or(usual.row_group_bytes),
            page_rows: self.page_rows.or(usual.page_rows),
            page_bytes: self.page_bytes.or(usual.page_bytes),
            blob_run_bytes: self.blob_run_bytes.or(usual.blob_run_bytes),
        }
    }
}

/// The options, resolved.
pub(super) struct ResolvedOptions {
    pub sort_key: Option<usize>,
    pub bloom: Vec<usize>,
    pub blob: Vec<usize>,
    pub group_rows: usize,
    pub group_bytes: usize,
    pub pages: EncodeOptions,
    pub blobs: blob::BlobSettings,
}

impl ResolvedOptions {
    pub fn new(schema: &Schema, options: &WriteOptions, resources: &Resources) -> Result<Self> {
        for field in schema.fields() {
            check_type(field.data_type()).map_err(|error| error.at(Place::column(field.name())))?;
        }
        let find = |names: &[String], suits: fn(&DataType) -> bool, role: &str| -> Result<Vec<usize>> {
            let known = || schema.fields().iter().map(|field| field.name().as_str());
            let find_one = |name: &String| match schema.column_with_name(name) {
                Some((column, field)) if suits(field.data_type()) => Ok(column),
                Some((_, field)) => {
                    Err(Error::usage(format_args!("{name:?} cannot {role}: its type is {}", field.data_type())))
                }
                None => Err(Error::unknown_column(name, known())),
            };
            names.iter().map(find_one).collect()
        };
        let size = |given: Option<usize>, name: &str, max: usize| match given {
            Some(0) => Err(Error::usage(format_args!("{name} must be at least 1"))),
            _ => Ok(given.map(|given| given.min(max))),
        };
        // A power of two, so that small changes of the budget do not change the file.
        let affordable = 1 << (resources.memory / 3).clamp(MIN_GROUP_BYTES, GROUP_BYTES).ilog2();
        let pages = EncodeOptions::new(options.compression);
        Ok(Self {
            sort_key: find(options.sort_key.as_slice(), is_ordered, "be the sort key")?.pop(),
            bloom: find(&options.bloom, is_ordered, "have a bloom filter")?,
            blob: find(&options.blob, can_be_blob, "go in the blob region, which holds text and binary")?,
            group_rows: size(options.row_group_rows, "the rows of a row group", MAX_GROUP_ROWS)?.unwrap_or(GROUP_ROWS),
            group_bytes: size(options.row_group_bytes, "the bytes of a row group", MAX_GROUP_BYTES)?
                .unwrap_or(affordable),
            pages: EncodeOptions {
                page_rows: size(options.page_rows, "the rows of a page", MAX_PAGE_ROWS)?.unwrap_or(pages.page_rows),
                page_bytes: size(options.page_bytes, "the bytes of a page", MAX_PAGE_BYTES)?
                    .unwrap_or(pages.page_bytes),
                ..pages
            },
            blobs: blob::BlobSettings::new(
                options.compression,
                size(options.blob_run_bytes, "the bytes of a blob run", MAX_GROUP_BYTES)?,
            ),
        })
    }
}
