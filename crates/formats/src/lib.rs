//! Other formats to and from record batches.
//!
//! [`Input`] reads any number of files as one table, and [`writer`] writes batches out.
//!
//! | Folder | Question |
//! | --- | --- |
//! | `input` | Which files are meant, what is their one schema, and how are they read in parallel and in order? |
//! | `read` | How does one file of one format become batches? |
//! | `cell` | Which value does a piece of text spell, and how do values become an Arrow column? |
//! | `chunking` | How is a long text split into rows? |
//! | `splayed` | How are Teide's splayed and partitioned tables read? |
//! | `output` | How do batches become JSON Lines, CSV, a table, Parquet, Arrow or a workbook? |

mod batch;
mod calendar;
mod cell;
mod chunking;
mod guard;
mod hybrid;
mod input;
mod json_text;
mod logical;
mod nested;
mod output;
mod read;
mod spill;
pub mod splayed;
mod text;
mod word;

pub use cell::{DateOrder, DecimalMark};
pub use chunking::Chunking;
pub use guard::silence_caught_panics;
pub use input::{
    Batches, CsvOptions, ExternalReader, ExternalTable, Input, InputBatch, InputFile, InputFormat, ReadOptions,
    Rejects, TableBatches, is_pipe, parse_type, parse_types,
};
pub use output::{
    BatchWriter, Categories, Codec, JsonRows, JsonValues, OutputFormat, PrintOptions, Recoder, TextValues,
    escape_controls, escape_lines, writer,
};
pub use read::{Extract, MAX_RECORD_BYTES, hash_contents};
pub use tatami_expr::schema::{conform, unify};
pub use text::text_reader;
