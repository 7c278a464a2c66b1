//! Turning a batch of texts into batches of their chunks.

use std::iter;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Int64Builder, LargeStringArray, LargeStringBuilder, RecordBatch, UInt64Array,
};
use arrow::compute::{cast, take};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use tatami_expr::schema::{RowChange, restate};
use tatami_runtime::{Error, Result, message, option};

use super::Chunking;
use super::spans::{SpanFinder, TextSpan};
use crate::batch::{self, BATCH_BYTES, BATCH_ROWS};
use crate::read::{ReadPiece, WorkUnit};

/// What corpora call their text, in order of preference.
const TEXT_NAMES: [&str; 4] = ["text", "content", "body", "markdown"];

const ADDED: [&str; 3] = [Chunking::NUMBER, Chunking::START, Chunking::END];

/// A [`Chunking`] for one table.
pub(crate) struct Chunker {
    chunking: Chunking,
    /// The place of the column that is split.
    text: usize,
    /// The table's columns, and then the added ones.
    pub schema: SchemaRef,
}

impl Chunker {
    pub fn new(chunking: &Chunking, table: &Schema) -> Result<Self> {
        if let Some(name) = ADDED.iter().find(|name| table.index_of(name).is_ok()) {
            return Err(Error::usage(format_args!("the input already has a column {name:?}, which chunking adds")));
        }
        let text = text_column(chunking, table)?;
        let mut fields = table.fields().to_vec();
        if !fields[text].data_type().is_string() {
            fields[text] = Arc::new(Field::new(fields[text].name(), DataType::Utf8, true));
        }
        fields.extend(ADDED.map(|name| Arc::new(Field::new(name, DataType::Int64, true))));
        let schema = Arc::new(restate(table, fields, RowChange::Changed));
        Ok(Self { chunking: chunking.clone(), text, schema })
    }

    /// Prepares to read these columns of [`Chunker::schema`], or all.
    pub fn select(&self, columns: Option<&[usize]>) -> Result<Arc<ChunkedRead>> {
        let all: Vec<usize> = (0..self.schema.fields().len()).collect();
        let columns = columns.unwrap_or(&all);
        let first_added = all.len() - ADDED.len();
        let mut source_columns = vec![self.text];
        let mut origins = Vec::new();
        for &column in columns {
            origins.push(if column == self.text {
                ColumnOrigin::Text
            } else if column >= first_added {
                ColumnOrigin::Added(column - first_added)
            } else {
                source_columns.push(column);
                ColumnOrigin::Copied(source_columns.len() - 1)
            });
        }
        let schema = Arc::new(self.schema.project(columns)?);
        Ok(Arc::new(ChunkedRead { chunking: self.chunking.clone(), source_columns, origins, schema }))
    }
}

fn text_column(chunking: &Chunking, table: &Schema) -> Result<usize> {
    let holds_text = |place: &usize| match table.field(*place).data_type() {
        DataType::Dictionary(_, values) => values.is_string(),
        other => other.is_string() || other.is_null(),
    };
    if let Some(name) = chunking.column() {
        let names = table.fields().iter().map(|field| field.name().as_str());
        let place = table.index_of(name).map_err(|_| Error::unknown_column(name, names))?;
        if !holds_text(&place) {
            let data_type = table.field(place).data_type();
            return Err(Error::usage(format_args!("column {name:?} is {data_type}, and only text can be chunked")));
        }
        return Ok(place);
    }
    if let Some(place) = TEXT_NAMES.iter().filter_map(|name| table.index_of(name).ok()).find(holds_text) {
        return Ok(place);
    }
    match (0..table.fields().len()).filter(holds_text).collect::<Vec<_>>()[..] {
        [place] => Ok(place),
        _ => Err(Error::usage("there is no column \"text\" to split into chunks")
            .with_hint(message![option("chunk_column").choose("COL"), " names the column that holds the text"])),
    }
}

/// Where a column of the chunks comes from.
enum ColumnOrigin {
    Text,
    /// This column of the source batch.
    Copied(usize),
    /// This one of [`ADDED`].
    Added(usize),
}

/// A read of some columns of the chunks.
pub(crate) struct ChunkedRead {
    chunking: Chunking,
    /// The columns to read of the table. The text is first.
    pub source_columns: Vec<usize>,
    origins: Vec<ColumnOrigin>,
    pub schema: SchemaRef,
}

impl ChunkedRead {
    /// The chunks of a work unit that reads [`ChunkedRead::source_columns`].
    pub fn split(self: Arc<Self>, mut unit: WorkUnit<RecordBatch>) -> WorkUnit<RecordBatch> {
        let mut pending: Option<PendingBatch> = None;
        let mut next = move || -> Result<Option<ReadPiece<RecordBatch>>> {
            let mut rejected = Vec::new();
            let mut source = match pending.take() {
                Some(source) => source,
                None => {
                    let Some(piece) = unit.next().transpose()? else { return Ok(None) };
                    rejected = piece.rejected;
                    PendingBatch::new(piece.value, &self.chunking)?
                }
            };
            let chunks = self.next_batch(&mut source)?;
            if source.row < source.batch.num_rows() {
                pending = Some(source);
            }
            Ok(Some(ReadPiece { bytes: batch::size(&chunks), value: chunks, rejected }))
        };
        Box::new(iter::from_fn(move || next().transpose()))
    }

    /// Takes chunks until the batch is full. Each repeats its row's other values, so one row can fill many batches.
    fn next_batch(&self, source: &mut PendingBatch) -> Result<RecordBatch> {
        let mut rows = Vec::new();
        let mut texts = LargeStringBuilder::new();
        let mut added = ADDED.map(|_| Int64Builder::new());
        let mut bytes = 0;
        while bytes < BATCH_BYTES
            && rows.len() < BATCH_ROWS
            && let Some((number, span)) = source.next_chunk()
        {
            let [numbers, starts, ends] = &mut added;
            rows.push(source.row as u64);
            numbers.append_value(number);
            starts.append_option(span.as_ref().map(|span| span.characters.start as i64));
            ends.append_option(span.as_ref().map(|span| span.characters.end as i64));
            let text = span.map(|span| &source.texts.value(source.row)[span.bytes]);
            texts.append_option(text);
            bytes += text.map_or(0, str::len) + source.copied_bytes;
        }
        let rows = UInt64Array::from(rows);
        let texts = texts.finish();
        let added = added.map(|mut column| Arc::new(column.finish()) as ArrayRef);
        let columns = self.origins.iter().zip(self.schema.fields()).map(|(origin, field)| match *origin {
            ColumnOrigin::Text => cast(&texts, field.data_type()),
            ColumnOrigin::Copied(column) => take(source.batch.column(column), &rows, None),
            ColumnOrigin::Added(column) => Ok(added[column].clone()),
        });
        batch::assemble(self.schema.clone(), columns.collect::<Result<_, _>>()?, rows.len())
    }
}

/// A source batch, and how far it has been split.
struct PendingBatch {
    batch: RecordBatch,
    texts: LargeStringArray,
    spans: SpanFinder,
    row: usize,
    /// How many chunks the row has given.
    chunks: i64,
    /// The size of the row's other values.
    copied_bytes: usize,
}

impl PendingBatch {
    fn new(batch: RecordBatch, chunking: &Chunking) -> Result<Self> {
        let texts = cast(batch.column(0), &DataType::LargeUtf8)?.as_string().clone();
        let spans = SpanFinder::new(chunking.words, chunking.overlap);
        Ok(Self { batch, texts, spans, row: 0, chunks: 0, copied_bytes: 0 })
    }

    /// The number and the span of a chunk of `self.row`. A text with no words is one chunk, and a null has no span.
    fn next_chunk(&mut self) -> Option<(i64, Option<TextSpan>)> {
        while self.row < self.batch.num_rows() {
            let text = self.texts.is_valid(self.row).then(|| self.texts.value(self.row));
            let mut span = text.and_then(|text| self.spans.next(text));
            if self.chunks == 0 {
                let others = self.batch.columns()[1..].iter();
                self.copied_bytes = others.map(|column| batch::rows_size(column, self.row..self.row + 1)).sum();
                span = span.or_else(|| {
                    text.map(|text| TextSpan { bytes: 0..text.len(), characters: 0..text.chars().count() })
                });
            } else if span.is_none() {
                self.row += 1;
                self.chunks = 0;
                continue;
            }
            self.chunks += 1;
            return Some((self.chunks - 1, span));
        }
        None
    }
}
