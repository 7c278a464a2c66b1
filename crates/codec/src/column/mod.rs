//! Shredding an Arrow array of any type into streams, and assembling it again.
//!
//! Every array is its validity, if it has nulls, and then the streams of its valid rows alone.

mod bytes;
pub mod dictionary;
mod fixed;
mod gather;
mod keys;
pub mod nested;
mod nulls;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayData, ArrayDataBuilder, ArrayRef, NullArray, make_array};
use arrow::datatypes::{DataType, Field, Fields};
use tatami_runtime::{Error, Result};

use crate::cascade::{self, Context, Opening, Pick, Sink, Stream, Value, Width};
use crate::numbers::Numbers;
use crate::options::EncodeOptions;
use crate::report::Trial;
use crate::wire::{Input, damaged};

/// The most levels of lists, structs and maps in a type.
pub const MAX_NESTING: usize = 64;

/// The ways in which types are stored.
enum Shape<'a> {
    Null,
    Fixed,
    Bytes,
    List(&'a Field),
    Struct(&'a Fields),
    Runs(&'a DataType),
    Dictionary(&'a DataType, &'a DataType),
}

fn shape(data_type: &DataType) -> Result<Shape<'_>> {
    use DataType as T;
    use arrow::datatypes::TimeUnit::{Microsecond, Millisecond, Nanosecond, Second};
    let refused = || Error::input(format_args!("the type {data_type} cannot be stored"));
    Ok(match data_type {
        T::Null => Shape::Null,
        T::Time32(Microsecond | Nanosecond) | T::Time64(Second | Millisecond) => return Err(refused()),
        T::Utf8 | T::LargeUtf8 | T::Utf8View | T::Binary | T::LargeBinary | T::BinaryView => Shape::Bytes,
        T::FixedSizeBinary(0..) => Shape::Bytes,
        T::List(item) | T::LargeList(item) | T::ListView(item) | T::LargeListView(item) => Shape::List(item),
        T::FixedSizeList(item, 0..) => Shape::List(item),
        T::Map(item, _) if matches!(item.data_type(), T::Struct(pair) if pair.len() == 2) => Shape::List(item),
        T::Struct(fields) => Shape::Struct(fields),
        T::RunEndEncoded(ends, values) if ends.data_type().is_run_ends_type() => Shape::Runs(values.data_type()),
        T::Dictionary(keys, values) if keys.is_dictionary_key_type() => Shape::Dictionary(keys, values),
        T::Union(..) => return Err(refused().with_hint("make it a struct with a nullable field for each variant")),
        other if other == &T::Boolean || other.primitive_width().is_some() => Shape::Fixed,
        _ => return Err(refused()),
    })
}

/// The types directly inside one that has passed [`check_type`].
pub fn children(data_type: &DataType) -> Vec<&DataType> {
    match shape(data_type) {
        Ok(Shape::List(item)) => vec![item.data_type()],
        Ok(Shape::Runs(child) | Shape::Dictionary(_, child)) => vec![child],
        Ok(Shape::Struct(fields)) => fields.iter().map(|field| field.data_type()).collect(),
        _ => Vec::new(),
    }
}

/// Refuses the types that cannot be stored: unions, and any nested deeper than [`MAX_NESTING`].
pub fn check_type(data_type: &DataType) -> Result<()> {
    fn check(data_type: &DataType, depth: usize) -> Result<()> {
        if depth > MAX_NESTING {
            return Err(Error::limit(format_args!("a type is nested more than {MAX_NESTING} levels deep")));
        }
        shape(data_type)?;
        children(data_type).into_iter().try_for_each(|child| check(child, depth + 1))
    }
    check(data_type, 0)?;
    // Arrays from other libraries can have types, such as a map with nullable keys, that could not be built again.
    let sound = if data_type.is_nested() { ArrayData::new_empty(data_type).validate() } else { Ok(()) };
    sound.map_err(|cause| Error::input(format_args!("the type {data_type} cannot be stored: {cause}")))
}

/// Some rows of one array: its index in [`Rows::arrays`], and which.
pub type Piece = (usize, Vec<Range<usize>>);

/// The rows that reach one level of a type, page by page. Nothing is copied until a leaf.
pub struct Rows {
    /// At least one, all of one type.
    pub arrays: Vec<ArrayRef>,
    pub pages: Vec<Vec<Piece>>,
}

impl Rows {
    fn data_type(&self) -> &DataType {
        self.arrays[0].data_type()
    }

    fn counts(&self) -> impl Iterator<Item = usize> {
        self.pages.iter().map(|pieces| pieces.iter().flat_map(|(_, ranges)| ranges).map(Range::len).sum())
    }

    /// A stream with a value for each row. `append` is given an array's index and some of its rows.
    fn stream<T>(&self, mut append: impl FnMut(usize, Range<usize>, &mut Vec<T>)) -> Stream<T> {
        let mut stream = Stream::with_capacity(self.counts().sum());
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
pub struct Writing {
    pub sink: Sink,
    /// For each page, the most values or bytes in any of its streams.
    pub limits: Vec<usize>,
    pub trials: Vec<Trial>,
    options: EncodeOptions,
}

impl Writing {
    pub fn new(sink: Sink, options: EncodeOptions) -> Self {
        Self { limits: vec![0; sink.pages.len()], sink, trials: Vec::new(), options }
    }

    fn raise_limits(&mut self, sizes: impl Iterator<Item = usize>) {
        self.limits.iter_mut().zip(sizes).for_each(|(limit, size)| *limit = size.max(*limit));
    }

    fn encode<T: Value>(&mut self, stream: &Stream<T>, width: Width, path: &str, name: &str) -> Result<()> {
        let verdict = cascade::encode(stream, Context::new(&self.options, width), &mut self.sink)?;
        let tree = self.sink.trees.pop().unwrap_or_default();
        self.trials.push(Trial::new(format!("{path}{name}"), tree, verdict.winner, verdict.candidates));
        Ok(())
    }
}

/// Writes the streams of `rows`. Their names in the trials start with `path`.
pub fn shred(rows: &Rows, nullable: bool, path: &str, writing: &mut Writing) -> Result<()> {
    writing.raise_limits(rows.counts());
    let valid = nulls::shred(rows, path, writing)?;
    if valid.is_some() && !nullable {
        let name = path.strip_suffix('.').unwrap_or(path);
        return Err(Error::input(format_args!("the field {name:?} holds nulls, but its type forbids them")));
    }
    let rows = valid.as_ref().unwrap_or(rows);
    match shape(rows.data_type())? {
        Shape::Null => Ok(()),
        Shape::Fixed => fixed::shred(rows, path, writing),
        Shape::Bytes => gather::shred(rows, path, writing),
        Shape::List(item) => nested::shred_list(rows, item, path, writing),
        Shape::Struct(fields) => nested::shred_struct(rows, fields, path, writing),
        Shape::Runs(_) => nested::shred_runs(rows, path, writing),
        Shape::Dictionary(..) => keys::shred(rows, path, writing),
    }
}

/// Builds arrays of one type from the streams that [`shred`] wrote.
pub struct Assembler {
    data_type: DataType,
    validity: Option<Numbers>,
    body: Body,
}

enum Body {
    Null,
    Fixed(fixed::Limbs),
    Bytes(bytes::Leaf),
    List(Box<nested::List>),
    Struct(Vec<Assembler>),
    Runs(Box<Assembler>),
    Dictionary(Box<keys::Keys>),
}

impl Assembler {
    pub fn open(data_type: &DataType, opening: &mut Opening) -> Result<Self> {
        let validity = (opening.input.size(1)? == 1).then(|| Numbers::open(opening)).transpose()?;
        let body = match shape(data_type)? {
            Shape::Null => Body::Null,
            Shape::Fixed => Body::Fixed(fixed::Limbs::open(data_type, opening)?),
            Shape::Bytes => Body::Bytes(bytes::Leaf::open(opening)?),
            Shape::List(item) => Body::List(Box::new(nested::List::open(data_type, item.data_type(), opening)?)),
            Shape::Struct(fields) => {
                Body::Struct(fields.iter().map(|field| Self::open(field.data_type(), opening)).collect::<Result<_>>()?)
            }
            Shape::Runs(values) => Body::Runs(Box::new(Self::open(values, opening)?)),
            Shape::Dictionary(keys, values) => Body::Dictionary(Box::new(keys::Keys::open(keys, values, opening)?)),
        };
        Ok(Self { data_type: data_type.clone(), validity, body })
    }

    /// One array of what is picked from each page. If `coded`, strings may come as a dictionary array.
    pub fn read(&self, inputs: &mut [Input], picks: &[Pick], coded: bool) -> Result<ArrayRef> {
        let Some(validity) = &self.validity else { return self.read_valid(inputs, picks, coded) };
        let (nulls, valid) = nulls::read(validity, inputs, picks)?;
        let picks: Vec<Pick> = valid.iter().map(OwnedPick::pick).collect();
        nulls::spread(self.read_valid(inputs, &picks, coded)?, &nulls)
    }

    fn read_valid(&self, inputs: &mut [Input], picks: &[Pick], coded: bool) -> Result<ArrayRef> {
        let data_type = &self.data_type;
        match &self.body {
            Body::Null => Ok(Arc::new(NullArray::new(picked(picks)))),
            Body::Fixed(limbs) => limbs.read(data_type, inputs, picks),
            Body::Bytes(leaf) => leaf.read(data_type, inputs, picks, coded),
            Body::List(list) => list.read(data_type, inputs, picks),
            Body::Struct(fields) => nested::read_struct(data_type, fields, inputs, picks),
            Body::Runs(values) => nested::to_runs(data_type, &values.read(inputs, picks, false)?),
            Body::Dictionary(keys) => keys.read(inputs, picks),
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
