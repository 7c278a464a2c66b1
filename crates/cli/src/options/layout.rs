//! How a written file is laid out and indexed.

use std::num::NonZero;

use clap::Args;
use tatami::{Compression, Fields, IndexRequest, Stemming, WriteOptions};

use super::Names;

#[derive(Args)]
pub struct IndexArgs {
    /// Columns to make searchable, such as title^3,body; auto picks those that hold prose
    #[arg(long, value_name = "COL[^WEIGHT],...|auto")]
    index: Option<Fields>,
    /// Reduce words to their stems, in a Snowball language such as english, or none [default: as before, or none]
    #[arg(long, value_name = "LANG", requires = "index")]
    pub stem: Option<Stemming>,
}

impl IndexArgs {
    pub fn request(&self) -> Option<IndexRequest> {
        self.index.clone().map(|fields| IndexRequest { fields, stem: self.stem.and_then(Stemming::language) })
    }
}

#[derive(Args)]
#[command(next_help_heading = "Layout")]
pub struct LayoutArgs {
    #[command(flatten)]
    pub index: IndexArgs,
    /// Sort the rows by this column, and index it for `get`
    #[arg(long, value_name = "COL")]
    sort_key: Option<String>,
    /// Columns to give bloom filters, besides those that look like ids
    #[arg(long, value_name = "COL,...")]
    bloom: Option<Names>,
    /// Columns to keep in the blob region, besides those with large values
    #[arg(long, value_name = "COL,...")]
    blob: Option<Names>,
    /// fast writes quickest; small gives up quick access to single rows [default: default]
    #[arg(long, value_name = "fast|default|small")]
    pub compression: Option<Compression>,
    /// Rows in a row group [default: chosen from the data]
    #[arg(long, value_name = "N")]
    row_group_rows: Option<NonZero<usize>>,
    /// Rows in a page [default: chosen from the data]
    #[arg(long, value_name = "N")]
    page_rows: Option<NonZero<usize>>,
}

impl LayoutArgs {
    pub fn columns(&self) -> WriteOptions {
        let names = |list: &Option<Names>| list.clone().map_or_else(Vec::new, |names| names.0);
        WriteOptions {
            compression: self.compression.unwrap_or_default(),
            sort_key: self.sort_key.clone(),
            bloom: names(&self.bloom),
            blob: names(&self.blob),
            row_group_rows: self.row_group_rows.map(NonZero::get),
            page_rows: self.page_rows.map(NonZero::get),
            ..WriteOptions::default()
        }
    }
}
