//! Shredding an Arrow array of any type into streams, and assembling it again.
//!
//! Every array is its validity, if it has nulls, and then the streams of its valid rows alone.

mod bytes;
mod fixed;
mod gather;
mod keys;
mod nested;
mod nulls;
mod vectors;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayDataBuilder, ArrayRef, NullArray, make_array};
use arrow::datatypes::DataType;
use tatami_runtime::{Error, Result};

use crate::cascade::{self, NumberKind, Pick, SharedPieceReader, StreamContext, StreamSink, StreamValue, ValueStream};
use crate::numbers::NumberDecoder;
use crate::options::EncodeOptions;
use crate::report::Trial;
use crate::types::{TypeLayout, layout_of};
use crate::wire::{PageInput, damaged};

/// Some rows of one array: its index in [`PagedRows::arrays`], and which.
pub type ArrayRows = (usize, Vec<Range<usize>>);

/// The rows that reach one level of a type, page by page. Nothing is copied until a leaf.
pub struct PagedRows {
    /// At least one, all of one type.
    pub arrays: Vec<ArrayRef>,
    pub pages: Vec<Vec<ArrayRows>>,
}

impl PagedRows {
    fn data_type(&self) -> &DataType {
        self.arrays[0].data_type()
    }

    fn counts(&self) -> impl Iterator<Item = usize> {
        self.pages.iter().map(|pieces| pieces.iter().flat_map(|(_, ranges)| ranges).map(Range::len).sum())
    }

    /// A stream with a value for each row. `append` is given an array's index and some of its rows.
    fn stream<T>(&self, mut append: impl FnMut(usize, Range<usize>, &mut Vec<T>)) -> ValueStream<T> {
        let mut stream = ValueStream::with_capacity(self.counts().sum());
        for pieces in &self.pages {
            for (array, ranges) in pieces {
                ranges.iter().for_each(|range| append(*array, range.clone(), &mut stream.values));
            }
            stream.end_page();
        }
        stream
    }
}

/// A chunk being written.
pub struct Shredder {
    pub sink: StreamSink,
    /// For each page, the most values or bytes in any of its streams.
    pub limits: Vec<usize>,
    pub trials: Vec<Trial>,
    options: EncodeOptions,
}

impl Shredder {
    pub fn new(sink: StreamSink, options: EncodeOptions) -> Self {
        Self { limits: vec![0; sink.pages.len()], sink, trials: Vec::new(), options }
    }

    fn raise_limits(&mut self, sizes: impl Iterator<Item = usize>) {
        self.limits.iter_mut().zip(sizes).for_each(|(limit, size)| *limit = size.max(*limit));
    }

    fn encode<T: StreamValue>(
        &mut self,
        stream: &ValueStream<T>,
        kind: NumberKind,
        path: &str,
        name: &str,
    ) -> Result<()> {
        let result = cascade::encode(stream, StreamContext::new(&self.options, kind), &mut self.sink)?;
        let tree = self.sink.trees.pop().unwrap_or_default();
        self.trials.push(Trial::new(format!("{path}{name}"), tree, result.winner, result.candidates));
        Ok(())
    }
}

/// Writes the streams of `rows`. Their names in the trials start with `path`.
pub fn shred(rows: &PagedRows, nullable: bool, path: &str, shredder: &mut Shredder) -> Result<()> {
    let valid = shred_validity(rows, nullable, path, shredder)?;
    let rows = valid.as_ref().unwrap_or(rows);
    match layout_of(rows.data_type())? {
        TypeLayout::Null => Ok(()),
        TypeLayout::Fixed => fixed::shred(rows, path, shredder),
        TypeLayout::Bytes => gather::shred(rows, path, shredder),
        TypeLayout::List(item) => nested::shred_list(rows, item, path, shredder),
        TypeLayout::Struct(fields) => nested::shred_struct(rows, fields, path, shredder),
        TypeLayout::Runs(_) => nested::shred_runs(rows, path, shredder),
        TypeLayout::Dictionary(..) => keys::shred(rows, path, shredder),
    }
}

/// Writes which of `rows` are valid, and gives those, or `None` if all are.
fn shred_validity(rows: &PagedRows, nullable: bool, path: &str, shredder: &mut Shredder) -> Result<Option<PagedRows>> {
    shredder.raise_limits(rows.counts());
    let valid = nulls::shred(rows, path, shredder)?;
    if valid.is_some() && !nullable {
        let name = path.strip_suffix('.').unwrap_or(path);
        return Err(Error::input(format_args!("the field {name:?} holds nulls, but its type forbids them")));
    }
    Ok(valid)
}

/// Builds arrays of one type from the streams that [`shred`] wrote.
pub struct Assembler {
    data_type: DataType,
    validity: Option<NumberDecoder>,
    body: AssemblerKind,
}

enum AssemblerKind {
    Null,
    Fixed(fixed::FixedAssembler),
    Bytes(bytes::BytesAssembler),
    List(Box<nested::ListAssembler>),
    Struct(Vec<Assembler>),
    Runs(Box<Assembler>),
    Dictionary(Box<keys::DictionaryAssembler>),
}

impl Assembler {
    pub fn open(data_type: &DataType, piece: &mut SharedPieceReader) -> Result<Self> {
        let validity = (piece.input.size(1)? == 1).then(|| NumberDecoder::open(piece)).transpose()?;
        let body = match layout_of(data_type)? {
            TypeLayout::Null => AssemblerKind::Null,
            TypeLayout::Fixed => AssemblerKind::Fixed(fixed::FixedAssembler::open(data_type, piece)?),
            TypeLayout::Bytes => AssemblerKind::Bytes(bytes::BytesAssembler::open(piece)?),
            TypeLayout::List(item) => {
                AssemblerKind::List(Box::new(nested::ListAssembler::open(data_type, item.data_type(), piece)?))
            }
            TypeLayout::Struct(fields) => AssemblerKind::Struct(
                fields.iter().map(|field| Self::open(field.data_type(), piece)).collect::<Result<_>>()?,
            ),
            TypeLayout::Runs(values) => AssemblerKind::Runs(Box::new(Self::open(values, piece)?)),
            TypeLayout::Dictionary(keys, values) => {
                AssemblerKind::Dictionary(Box::new(keys::DictionaryAssembler::open(keys, values, piece)?))
            }
        };
        Ok(Self { data_type: data_type.clone(), validity, body })
    }

    /// One array of what is picked from each page. If `coded`, strings may come as a dictionary array.
    pub fn read(&self, inputs: &mut [PageInput], picks: &[Pick], coded: bool) -> Result<ArrayRef> {
        let Some(validity) = &self.validity else { return self.read_valid(inputs, picks, coded) };
        let (nulls, valid) = nulls::read(validity, inputs, picks)?;
        let picks: Vec<Pick> = valid.iter().map(OwnedPick::pick).collect();
        nulls::spread(self.read_valid(inputs, &picks, coded)?, &nulls)
    }

    /// The width of a value, if none is null and all are stored just as Arrow holds them.
    fn plain_width(&self) -> Option<usize> {
        match (&self.validity, &self.body) {
            (None, AssemblerKind::Fixed(values)) => values.plain_width(&self.data_type),
            _ => None,
        }
    }

    fn read_valid(&self, inputs: &mut [PageInput], picks: &[Pick], coded: bool) -> Result<ArrayRef> {
        let data_type = &self.data_type;
        match &self.body {
            AssemblerKind::Null => Ok(Arc::new(NullArray::new(picked(picks)))),
            AssemblerKind::Fixed(limbs) => limbs.read(data_type, inputs, picks),
            AssemblerKind::Bytes(leaf) => leaf.read(data_type, inputs, picks, coded),
            AssemblerKind::List(list) => list.read(data_type, inputs, picks),
            AssemblerKind::Struct(fields) => nested::read_struct(data_type, fields, inputs, picks),
            AssemblerKind::Runs(values) => nested::to_runs(data_type, &values.read(inputs, picks, false)?),
            AssemblerKind::Dictionary(keys) => keys.read(inputs, picks),
        }
    }
}

/// What is picked from a page, one level further down.
struct OwnedPick {
    count: usize,
    rows: Option<Vec<u32>>,
}

impl OwnedPick {
    fn pick(&self) -> Pick<'_> {
        Pick { count: self.count, rows: self.rows.as_deref() }
    }
}

fn picked(picks: &[Pick]) -> usize {
    picks.iter().map(Pick::len).sum()
}

/// Checks an array that was put together from stored bytes. Its children have been checked already.
fn build(builder: ArrayDataBuilder) -> Result<ArrayRef> {
    builder.build().map(make_array).map_err(damaged)
}

fn too_large(data_type: &DataType) -> Error {
    Error::limit(format_args!("these rows are too large for one array of {data_type}"))
        .with_hint("read fewer at a time")
}
