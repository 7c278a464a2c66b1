//! One column file: a 32-byte header, packed values, and perhaps a bitmap of nulls.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, BooleanArray, Date32Array, StringArray, TimestampMicrosecondArray, UInt64Array,
    make_array,
};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow::datatypes::{DataType, Field, TimeUnit};
use bytes::Bytes;
use tatami_runtime::{Error, Result};
use tatami_storage::{Location, Object};

use super::symbols::{LIST_MAGIC, Symbols, has_more, parse_entries, split_count};
use super::texts::{self, Texts};
use crate::plural::counted;

/// The size of the header that Teide's column files start with.
const HEADER_BYTES: usize = 32;
/// The header's own bitmap covers this many rows.
const INLINE_NULL_ROWS: usize = 128;
const HAS_NULLS: u8 = 0x40;
const NULLS_TRAIL: u8 = 0x20;
/// From 1970 to 2000, where Teide's dates and timestamps start.
const EPOCH_DAYS: i32 = 10_957;
const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * 86_400_000_000;

#[derive(Clone, Debug, PartialEq)]
enum SplayedType {
    /// Stored as Arrow stores it.
    Plain(DataType),
    Boolean,
    Char,
    Date,
    Timestamp,
    Symbol,
    Strings,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Nulls {
    None,
    Inline,
    Trailing,
}

#[derive(Clone, Debug, PartialEq)]
struct Header {
    kind: SplayedType,
    width: usize,
    rows: usize,
    nulls: Nulls,
    /// How many symbols there were when it was written, or 0.
    symbols: usize,
}

/// A column whose header has been checked against its file's length.
#[derive(Clone)]
pub(super) struct ColumnFile {
    path: PathBuf,
    header: Header,
}

/// An open column. It is read and not mapped, since a mapped file that another program cuts short kills the process.
pub(super) struct OpenColumnFile {
    column: ColumnFile,
    file: Object,
    /// The bytes of its header.
    start: Bytes,
}

impl Header {
    /// An inline bitmap could spell another layout's magic, so a column's header is tried first.
    fn parse(start: &[u8], file_bytes: u64) -> Result<Self> {
        Self::parse_packed(start, file_bytes).or_else(|error| match split_count(start) {
            Some((rows, _)) if start.starts_with(LIST_MAGIC) && rows <= file_bytes / 4 => {
                if rows == 0 && file_bytes > texts::HEADER_BYTES {
                    return Err(has_more(rows));
                }
                let rows = rows.try_into().map_err(Error::limit)?;
                Ok(Self { kind: SplayedType::Strings, width: 0, rows, nulls: Nulls::None, symbols: 0 })
            }
            _ if start.starts_with(b"LSTG") || start.starts_with(b"TTBL") => {
                Err(Error::input("columns of lists or tables are not supported"))
            }
            _ => Err(error),
        })
    }

    fn parse_packed(start: &[u8], file_bytes: u64) -> Result<Self> {
        let Some(&[_, _, code, flags, s0, s1, s2, s3, ref rows @ ..]) =
            start.get(16..).and_then(<[u8]>::first_chunk::<16>)
        else {
            return Err(Error::input("it is cut short in its header"));
        };
        let (kind, width) = match code {
            1 => (SplayedType::Boolean, 1),
            2 => (SplayedType::Plain(DataType::UInt8), 1),
            3 => (SplayedType::Char, 1),
            4 => (SplayedType::Plain(DataType::Int16), 2),
            5 => (SplayedType::Plain(DataType::Int32), 4),
            6 => (SplayedType::Plain(DataType::Int64), 8),
            7 => (SplayedType::Plain(DataType::Float64), 8),
            9 => (SplayedType::Date, 4),
            10 => (SplayedType::Plain(DataType::Time32(TimeUnit::Millisecond)), 4),
            11 => (SplayedType::Timestamp, 8),
            12 => (SplayedType::Plain(DataType::FixedSizeBinary(16)), 16),
            20 => (SplayedType::Symbol, 1 << (flags & 3)),
            _ => return Err(Error::input(format_args!("its type code, {code}, is not that of a column"))),
        };
        let nulls = match (flags & HAS_NULLS, flags & NULLS_TRAIL) {
            (0, _) => Nulls::None,
            (_, 0) => Nulls::Inline,
            _ => Nulls::Trailing,
        };
        let rows = u64::from_le_bytes(*rows);
        let bitmap = if nulls == Nulls::Trailing { rows.div_ceil(8) } else { 0 };
        let expected = HEADER_BYTES as u128 + u128::from(rows) * width as u128 + u128::from(bitmap);
        if expected != file_bytes.into() {
            let rows = counted(rows, "row");
            return Err(Error::input(format_args!(
                "it needs {expected} bytes for its {rows}, but it has {file_bytes}"
            )));
        }
        let symbols = if kind == SplayedType::Symbol { u32::from_le_bytes([s0, s1, s2, s3]) as usize } else { 0 };
        Ok(Self { kind, width, rows: rows.try_into().map_err(Error::limit)?, nulls, symbols })
    }
}

impl ColumnFile {
    pub fn open(path: &Path, symbols: &Symbols) -> Result<Self> {
        let read = || {
            let file = File::open(path)?;
            let mut start = Vec::new();
            (&file).take(HEADER_BYTES as u64).read_to_end(&mut start)?;
            let header = Header::parse(&start, file.metadata()?.len())?;
            if header.symbols > symbols.len() {
                let had = counted(header.symbols, "symbol");
                let name = symbols.path().display();
                let has = symbols.len();
                return Err(Error::input(format_args!("it was written with {had}, but {name} has {has}")));
            }
            Ok(Self { path: path.into(), header })
        };
        read().map_err(|error| error.at(path.display()))
    }

    pub fn rows(&self) -> usize {
        self.header.rows
    }

    pub fn field(&self, name: &str) -> Field {
        let field = |data_type| Field::new(name, data_type, true);
        match &self.header.kind {
            SplayedType::Plain(guid @ DataType::FixedSizeBinary(_)) => {
                let metadata =
                    std::collections::HashMap::from([("ARROW:extension:name".to_owned(), "arrow.uuid".to_owned())]);
                field(guid.clone()).with_metadata(metadata)
            }
            SplayedType::Plain(data_type) => field(data_type.clone()),
            SplayedType::Boolean => field(DataType::Boolean),
            SplayedType::Date => field(DataType::Date32),
            SplayedType::Timestamp => field(DataType::Timestamp(TimeUnit::Microsecond, None)),
            SplayedType::Char | SplayedType::Symbol | SplayedType::Strings => field(DataType::Utf8),
        }
    }

    pub fn open_values(&self) -> Result<OpenColumnFile> {
        let open = || {
            let file = Location::from(self.path.as_path()).open()?;
            let start = file.read_range(0..file.size()?.min(HEADER_BYTES as u64))?;
            if Header::parse(&start, file.size()?)? != self.header {
                return Err(Error::input("it changed while its table was being read"));
            }
            Ok(OpenColumnFile { column: self.clone(), file, start })
        };
        open().map_err(|error| error.at(self.path.display()))
    }
}

impl OpenColumnFile {
    /// About how much memory a row takes. Text that is stored whole is measured as it is read.
    pub fn row_bytes(&self, symbols: &Symbols) -> usize {
        match self.column.header.kind {
            SplayedType::Symbol => size_of::<u64>() + symbols.mean_length(),
            _ => self.column.header.width,
        }
    }

    /// Its entries, if it is text that is stored whole.
    pub fn texts(&self) -> Option<Texts> {
        (self.column.header.kind == SplayedType::Strings).then(|| Texts::new(self.file.clone(), self.column.rows()))
    }

    /// The array of some of its [`texts`](Self::texts).
    pub fn text_array(&self, entries: &[u8], rows: usize) -> Result<ArrayRef> {
        let parse = || match parse_entries(entries, rows as u64)? {
            texts if texts.null_count() > 0 => Err(Error::input("it holds text that is not UTF-8")),
            texts => Ok(Arc::new(texts) as ArrayRef),
        };
        parse().map_err(|error| error.at(self.column.path.display()))
    }

    /// Reads some rows of any other kind of column.
    pub fn array(&self, rows: Range<usize>, symbols: &Symbols) -> Result<ArrayRef> {
        self.decode(rows, symbols).map_err(|error| error.at(self.column.path.display()))
    }

    /// Bytes that follow the header, aligned for any number.
    fn read(&self, bytes: Range<usize>) -> Result<Buffer> {
        let bytes = self.file.read_range((HEADER_BYTES + bytes.start) as u64..(HEADER_BYTES + bytes.end) as u64)?;
        Ok(if bytes.as_ptr().cast::<u64>().is_aligned() { bytes.into() } else { Buffer::from_slice_ref(&*bytes) })
    }

    fn decode(&self, rows: Range<usize>, symbols: &Symbols) -> Result<ArrayRef> {
        let Header { kind, width, .. } = &self.column.header;
        let slots = self.read(rows.start * width..rows.end * width)?;
        let nulls = self.nulls(&rows)?;
        let too_late = || arrow::error::ArrowError::from(Error::input("it holds a date that is out of range"));
        Ok(match kind {
            SplayedType::Plain(data_type) => make_array(
                ArrayData::builder(data_type.clone()).len(rows.len()).nulls(nulls).add_buffer(slots).build()?,
            ),
            SplayedType::Boolean => {
                Arc::new(BooleanArray::new(BooleanBuffer::collect_bool(rows.len(), |row| slots[row] != 0), nulls))
            }
            SplayedType::Date => {
                let days = Date32Array::new(slots.into(), nulls);
                Arc::<Date32Array>::new(days.try_unary(|days| days.checked_add(EPOCH_DAYS).ok_or_else(too_late))?)
            }
            SplayedType::Timestamp => {
                let micros = TimestampMicrosecondArray::new(slots.into(), nulls);
                Arc::<TimestampMicrosecondArray>::new(
                    micros.try_unary(|micros| micros.checked_add(EPOCH_MICROS).ok_or_else(too_late))?,
                )
            }
            SplayedType::Symbol => {
                let ids: Vec<u64> = match width {
                    1 => slots.iter().map(|&id| id.into()).collect(),
                    2 => slots.typed_data::<u16>().iter().map(|&id| id.into()).collect(),
                    4 => slots.typed_data::<u32>().iter().map(|&id| id.into()).collect(),
                    _ => slots.typed_data().to_vec(),
                };
                symbols.look_up(&UInt64Array::new(ids.into(), nulls))?
            }
            SplayedType::Strings => return Err(Error::input("it holds text, where numbers belong")),
            SplayedType::Char => {
                let is_valid = |row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
                let text = |(row, &byte): (usize, &u8)| is_valid(row).then(|| char::from(byte).to_string());
                Arc::new(slots.iter().enumerate().map(text).collect::<StringArray>())
            }
        })
    }

    /// A set bit means null, the reverse of Arrow's.
    fn nulls(&self, rows: &Range<usize>) -> Result<Option<NullBuffer>> {
        let header = &self.column.header;
        let valid = match header.nulls {
            Nulls::Inline if rows.start < INLINE_NULL_ROWS => {
                rows.clone().map(|row| row >= INLINE_NULL_ROWS || self.start[row / 8] >> (row % 8) & 1 == 0).collect()
            }
            Nulls::Trailing => {
                let bitmap = header.rows * header.width;
                let bits = self.read(bitmap + rows.start / 8..bitmap + rows.end.div_ceil(8))?;
                !&BooleanBuffer::new(bits, rows.start % 8, rows.len())
            }
            Nulls::None | Nulls::Inline => return Ok(None),
        };
        Ok(Some(NullBuffer::new(valid)))
    }
}
