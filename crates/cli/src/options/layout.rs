//! How a written file is laid out and indexed.

use clap::Args;
use serde::Serialize;

#[derive(Args, Serialize)]
pub struct IndexArgs {
    /// Columns to make searchable, such as title^3,body; auto picks those that hold prose
    #[arg(long, value_name = "COL[^WEIGHT],...|auto")]
    index: Option<String>,
    /// Reduce words to their stems, in a Snowball language such as english, or none [default: as before, or none]
    #[arg(long, value_name = "LANG")]
    stem: Option<String>,
    /// Columns of vectors to make searchable, by cosine unless another metric is named
    #[arg(long, value_name = "COL[:cosine|dot|l2],...")]
    vector: Option<String>,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Layout")]
pub struct LayoutArgs {
    #[command(flatten)]
    #[serde(flatten)]
    index: IndexArgs,
    /// Sort the rows by this column, and index it for `get`
    #[arg(long, value_name = "COL")]
    sort_key: Option<String>,
    /// Columns to give bloom filters, besides those that look like ids
    #[arg(long, value_name = "COL,...")]
    bloom: Option<String>,
    /// Columns to keep in the blob region, besides those with large values
    #[arg(long, value_name = "COL,...")]
    blob: Option<String>,
    /// fast writes quickest; small gives up quick access to single rows [default: default]
    #[arg(long, value_name = "fast|default|small")]
    compression: Option<String>,
    /// Rows in a row group [default: chosen from the data]
    #[arg(long, value_name = "N")]
    row_group_rows: Option<String>,
    /// The most that a row group holds, before compression [default: chosen from --memory]
    #[arg(long, value_name = "SIZE")]
    row_group_bytes: Option<String>,
    /// Rows in a page [default: chosen from the data]
    #[arg(long, value_name = "N")]
    page_rows: Option<String>,
    /// The most that a page holds, before compression [default: chosen from --compression]
    #[arg(long, value_name = "SIZE")]
    page_bytes: Option<String>,
    /// The text of the blob region that shares one dictionary [default: chosen from --compression]
    #[arg(long, value_name = "SIZE")]
    blob_run_bytes: Option<String>,
}
