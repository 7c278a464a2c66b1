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
//!
//! | Term | Meaning |
//! | --- | --- |
//! | record | What becomes one row: a JSON object, a row of CSV, an Ion value or a WARC record |
//! | framing | Finding where records end without parsing them, so that a stream can be cut into chunks |
//! | work unit | A part of a file that one thread reads by itself. It yields *pieces*, which are mostly batches |
//! | survey | A pass over text inputs that infers their types |
//! | settled | Said of a schema that rests on the whole input. Until then it is a guess from the first records |
//! | declared type | One that the user chose for a column |
//! | expected type | The one that a column has in the table that the rows will join. A *guide* widens it as values need |
//! | misfit | A value that its column's type does not hold, though a wider type would |
//! | spelling | How values are written as text: the decimal mark, the order of dates, and how strictly they are read |
//! | place | The index of a file, column or key in its list |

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
mod plural;
mod read;
mod spill;
pub mod splayed;
mod text;
mod word;

pub use cell::{DateOrder, DecimalMark};
pub use chunking::Chunking;
pub use guard::silence_caught_panics;
pub use input::{
    CsvOptions, ExternalReader, ExternalTable, Input, InputBatch, InputBatches, InputFile, InputFormat, ReadOptions,
    Rejects, TableBatches, is_pipe, parse_type, parse_types,
};
pub use output::{
    BatchWriter, Categories, Codec, JsonRows, JsonValues, OutputFormat, PrintOptions, Recoder, TextValues,
    escape_controls, escape_lines, write_compressed, writer,
};
pub use read::{Extract, MAX_RECORD_BYTES, decompressed, hash_contents};
pub use tatami_expr::schema::{conform, unify};
pub use text::{text_reader, without_bom};
