//! What the user can say about how inputs are read.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, SchemaRef};
use tatami_runtime::{Error, Resources, Result};
use tatami_storage::{Entry, Location};

use super::{InputFormat, Rejects};
use crate::{Chunking, DateOrder, DecimalMark, Extract};

/// How to read inputs.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The format of every file. With `None`, each file's name or first bytes say.
    pub format: Option<InputFormat>,
    /// Columns to read as these types, whatever their values suggest.
    pub types: Vec<(String, DataType)>,
    /// Where bad records go. With `None`, the first one fails the read.
    pub rejects: Option<Rejects>,
    /// The encoding of text that has no byte-order mark, such as `windows-1252`. UTF-8 if `None`.
    pub encoding: Option<String>,
    /// Fails on a file that turns out to be Ion, before any of it is parsed.
    pub refuse_ion: bool,
    /// The schema of the table that the rows are going to join. Text is read as its types, which widen only where a
    /// value needs it. It also gives the columns of an input that holds no record, which is otherwise an error.
    pub expected: Option<SchemaRef>,
    /// The columns of that table whose type cannot change, such as its sort key. It only affects hints.
    pub fixed_types: Vec<String>,
    /// Columns whose spelling is their identity. One is read as integers only if every value is written as an integer
    /// prints, and as text otherwise, so that `1.1` and `1.10` stay two values.
    pub keys: Vec<String>,
    /// Gives a web archive the column `body`: each capture as it was served, markup and binary content included.
    pub bodies: bool,
    /// Which of a web page's text is read.
    pub extract: Extract,
    /// Splits each row's text into chunks, each of which is a row.
    pub chunk: Option<Chunking>,
    /// For CSV and TSV.
    pub csv: CsvOptions,
    /// Opens tables that this crate does not know.
    pub external: Option<Arc<dyn ExternalReader>>,
}

impl ReadOptions {
    /// Fails if an option has a value that no input could be read with.
    pub fn check(&self) -> Result<()> {
        match self.csv.delimiter {
            Some(b'"' | b'\n' | b'\r') => Err(Error::usage("a quote or a line end cannot be the delimiter")),
            Some(0x80..) => Err(Error::usage("a delimiter is one ASCII character")),
            _ => Ok(()),
        }
    }
}

/// How CSV is written. What is left out is found from the file.
#[derive(Clone, Debug, Default)]
pub struct CsvOptions {
    /// What separates cells.
    pub delimiter: Option<u8>,
    /// Whether double quotes enclose cells.
    pub quotes: Option<bool>,
    /// Whether the first row names the columns. Without one they are `column_1`, `column_2` and so on.
    pub header: Option<bool>,
    /// How many lines stand above the table.
    pub skip_lines: Option<usize>,
    /// Unquoted cells that mean null, besides the empty one.
    pub nulls: Vec<String>,
    /// Whether a row with no values is a row of nulls. With `None` it is, unless only such rows follow it.
    pub keep_empty_rows: Option<bool>,
    /// The decimal mark.
    pub decimal: Option<DecimalMark>,
    /// Whether `01/02/2024` starts with the day or the month.
    pub date_order: Option<DateOrder>,
}

/// Lets the layer above add its own kinds of input.
pub trait ExternalReader: Send + Sync {
    /// Opens `location` if it is such a table.
    ///
    /// It is asked about every folder that is named as an input, and about every file
    /// whose extension is not that of a known format, if it is named as an input or ends in `.tatami`.
    fn open(&self, location: &Location) -> Result<Option<Arc<dyn ExternalTable>>>;
}

impl fmt::Debug for dyn ExternalReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ExternalReader")
    }
}

/// The batches of an [`ExternalTable`].
pub type TableBatches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// An input that knows its schema and reads itself. It may be a whole folder.
pub trait ExternalTable: Send + Sync {
    /// Stands for the table among the input's files. Its ETag changes whenever the table does.
    fn entry(&self) -> Result<Entry>;
    /// The columns.
    fn schema(&self) -> SchemaRef;
    /// Reads these columns, given in ascending order. With none, batches carry only a row count.
    fn read(&self, columns: &[usize], resources: &Resources) -> Result<TableBatches>;
}
