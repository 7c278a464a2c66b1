//! Building Arrow columns from JSON records. A column refuses any value that inference would give a wider type.

use std::mem;
use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray, MapArray, NullBufferBuilder, RecordBatch, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{ArrowNativeType, DataType, Field, FieldRef, Fields, Schema};
use foldhash::HashMap;
use tatami_expr::schema::list_item;
use tatami_runtime::{Error, Result, message, option};

use super::JsonLayout;
use super::cursor::{JsonCursor, JsonKind, KnownKey, RecordResult};
use super::guide::{admits, gives_type, map_parts};
use crate::cell::{ColumnBuilder, Spelling, TypedValues, cast_exactly};
use crate::output::write_json_string;
use crate::read::context::{RecordError, excerpt};
use crate::read::{ReadContext, does_not_fit};
use crate::{batch, json_text};

/// The most nulls that one record may be padded with. A long list of objects with rare keys can take thousands of times
/// as much memory as its text.
const MAX_RECORD_NULLS: usize = 1 << 26;

/// Builds one batch from JSON records.
pub(super) struct JsonBatchBuilder<'a> {
    members: MemberBuilders<'a>,
    rows: usize,
}

impl<'a> JsonBatchBuilder<'a> {
    pub fn new(layout: &'a JsonLayout, context: &ReadContext) -> Result<Self> {
        let builder = |field: &'a FieldRef| {
            let origin = TypeOrigin::of(field, context);
            let is_key = context.is_key(field.name());
            context.wants(field.name()).then(|| ValueBuilder::new(field, origin, is_key)).transpose()
        };
        let fields = layout.schema.fields();
        let mut members = MemberBuilders::new(fields, fields.iter().map(builder).collect::<Result<_>>()?, false);
        if layout.has_rest {
            members.rest = fields.last().and_then(|rest| members.places.remove(rest.name().as_bytes()));
            members.keys.pop();
        }
        Ok(Self { members, rows: 0 })
    }

    /// Appends a whole record, or nothing.
    pub fn append(&mut self, cursor: &mut JsonCursor<'_>) -> RecordResult<()> {
        let appended = cursor.begin().and_then(|()| self.members.append(cursor, self.rows)).and_then(|()| cursor.end());
        match appended {
            Ok(()) => self.rows += 1,
            Err(_) => self.members.truncate(self.rows),
        }
        appended
    }

    /// Makes room for `times` as many rows again.
    pub fn reserve_times(&mut self, times: usize) {
        for builder in self.members.builders.iter_mut().flatten() {
            if let ValueBuilder::Flat(column) = builder {
                column.reserve_times(times);
            }
        }
    }

    pub fn finish(self) -> Result<RecordBatch> {
        let (fields, columns) = self.members.finish()?;
        batch::assemble(Arc::new(Schema::new(fields)), columns, self.rows)
    }
}

/// Whether the field's values are JSON where they stand by themselves as text, as in a CSV cell.
pub(crate) fn is_written_as_json(field: &Field) -> bool {
    field.data_type().is_nested() || json_text::is_json(field)
}

/// Builds one column from values that are each a JSON text of their own, as in CSV cells.
pub(crate) struct JsonCellsBuilder<'a> {
    builder: ValueBuilder<'a>,
    scratch: Vec<u8>,
}

impl<'a> JsonCellsBuilder<'a> {
    pub fn new(field: &'a Field, context: &ReadContext) -> Result<Self> {
        Ok(Self { builder: ValueBuilder::new(field, TypeOrigin::of(field, context), false)?, scratch: Vec::new() })
    }

    /// After an error, part of the value may be left until [`JsonCellsBuilder::truncate`].
    pub fn push(&mut self, text: Option<&[u8]>) -> RecordResult<()> {
        let text = text.filter(|text| !text.trim_ascii().is_empty()).unwrap_or(b"null");
        let mut cursor = JsonCursor::new(text, 0, &[], &mut self.scratch);
        match (cursor.check_syntax(), &mut self.builder) {
            (Ok(()), builder) => cursor.value().and_then(|kind| builder.append(&mut cursor, kind)),
            // Among values of any kind, other text is a string.
            (Err(_), ValueBuilder::Json(column)) => {
                self.scratch.clear();
                write_json_string(text, &mut self.scratch);
                column.push(&self.scratch);
                Ok(())
            }
            (Err(_), _) => Err(RecordError::new(
                format_args!("{} is not JSON, which lists and structs are written in", excerpt(text)),
                None,
            )),
        }
    }

    pub fn truncate(&mut self, rows: usize) {
        self.builder.truncate(rows);
    }

    pub fn finish(self) -> Result<ArrayRef> {
        self.builder.finish()
    }
}

/// Where a field's type comes from, which decides what values it takes.
#[derive(Clone, Copy)]
enum TypeOrigin<'a> {
    Inferred,
    Declared,
    /// From this field of the table that the rows will join.
    Expected(&'a Field),
}

impl<'a> TypeOrigin<'a> {
    fn of(column: &Field, context: &'a ReadContext) -> Self {
        match context.expected(column.name()) {
            Some(field) => Self::Expected(field),
            None if context.declared(column.name()).is_some() => Self::Declared,
            None => Self::Inferred,
        }
    }

    /// The origin of a child field. `find` picks that child from the type that the table has.
    fn within(self, find: impl FnOnce(&'a DataType) -> Option<&'a FieldRef>) -> Self {
        let Self::Expected(field) = self else { return self };
        find(field.data_type()).filter(|inner| gives_type(inner)).map_or(Self::Inferred, |inner| Self::Expected(inner))
    }

    fn spelling(self) -> Spelling {
        Spelling {
            declared: matches!(self, Self::Declared),
            expected: matches!(self, Self::Expected(_)),
            ..Spelling::default()
        }
    }
}

/// The fields of the record, or of a struct.
struct MemberBuilders<'a> {
    fields: &'a Fields,
    places: HashMap<&'a [u8], usize>,
    keys: Vec<Option<KnownKey>>,
    /// `None` for a column that was not asked for.
    builders: Vec<Option<ValueBuilder<'a>>>,
    /// The map for keys that have no field.
    rest: Option<usize>,
    is_declared: bool,
}

impl<'a> MemberBuilders<'a> {
    fn new(fields: &'a Fields, builders: Vec<Option<ValueBuilder<'a>>>, is_declared: bool) -> Self {
        let places = fields.iter().enumerate().map(|(place, field)| (field.name().as_bytes(), place)).collect();
        let keys = fields.iter().map(|field| KnownKey::new(field.name())).collect();
        Self { fields, places, keys, builders, rest: None, is_declared }
    }

    /// Reads an object into fields that hold `rows` values so far.
    fn append(&mut self, cursor: &mut JsonCursor<'_>, rows: usize) -> RecordResult<()> {
        // Records tend to repeat their order of keys, and while they do, none can be there twice.
        let mut is_first = true;
        let mut is_ordered = true;
        let mut next = 0;
        let mut filled = 0;
        while cursor.has_key(mem::take(&mut is_first))? {
            let is_next = self.keys.get(next).and_then(Option::as_ref).is_some_and(|key| cursor.take_key(key));
            let Some(place) = (if is_next { Some(next) } else { self.find(cursor, next)? }) else { continue };
            is_ordered &= place >= next;
            next = place + 1;
            let kind = cursor.value()?;
            let name = || self.fields[place].name();
            match &mut self.builders[place] {
                None => cursor.skip()?,
                Some(builder) if !is_ordered && builder.len() > rows => {
                    return Err(RecordError::new(
                        format_args!("the key {:?} appears twice in one object", name()),
                        None,
                    ));
                }
                Some(builder) => {
                    builder.append(cursor, kind).map_err(|fault| fault.in_column(name()))?;
                    filled += 1;
                }
            }
        }
        if let Some(Some(ValueBuilder::Nested(map))) = self.rest.map(|rest| &mut self.builders[rest]) {
            map.end_row(true);
        }
        if filled < self.builders.len() {
            let missing = self.builders.iter_mut().flatten().filter(|builder| builder.len() == rows);
            count_nulls(missing.map(ValueBuilder::push_null).sum(), cursor)?;
        }
        Ok(())
    }

    /// Reads a key, and gives its field's place. If it has no field, its value is consumed too.
    fn find(&mut self, cursor: &mut JsonCursor<'_>, likely: usize) -> RecordResult<Option<usize>> {
        let key = cursor.any_key()?;
        let is_likely = likely < self.keys.len() && self.fields[likely].name().as_bytes() == key;
        if let Some(place) = if is_likely { Some(likely) } else { self.places.get(key).copied() } {
            return Ok(Some(place));
        }
        match self.rest.map(|rest| &mut self.builders[rest]) {
            Some(Some(ValueBuilder::Nested(map))) => {
                map.push_key(key)?;
                let kind = cursor.value()?;
                map.items.append(cursor, kind)?;
            }
            Some(_) => cursor.value().and_then(|_| cursor.skip())?,
            None => {
                return Err(RecordError::misfit(
                    format_args!("the key {} is not expected", excerpt(key)),
                    self.is_declared,
                ));
            }
        }
        Ok(None)
    }

    fn truncate(&mut self, rows: usize) {
        self.builders.iter_mut().flatten().for_each(|builder| builder.truncate(rows));
    }

    fn finish(self) -> Result<(Vec<FieldRef>, Vec<ArrayRef>)> {
        let built = self.fields.iter().zip(self.builders).filter_map(|(field, builder)| Some((field, builder?)));
        built.map(|(field, builder)| Ok((field.clone(), builder.finish()?))).collect()
    }
}

/// Builds the array of one field, of any type.
enum ValueBuilder<'a> {
    Flat(ColumnBuilder),
    Json(ColumnBuilder),
    Struct { members: MemberBuilders<'a>, nulls: NullBufferBuilder },
    Nested(Box<NestedBuilder<'a>>),
}

/// A list, or a map.
struct NestedBuilder<'a> {
    data_type: &'a DataType,
    is_declared: bool,
    /// How many items the rows so far hold. There is always a first, 0.
    ends: Vec<usize>,
    nulls: NullBufferBuilder,
    /// A list has none.
    keys: ColumnBuilder,
    items: ValueBuilder<'a>,
}

impl<'a> ValueBuilder<'a> {
    fn new(field: &'a Field, origin: TypeOrigin<'_>, is_key: bool) -> Result<Self> {
        let data_type = field.data_type();
        let nulls = NullBufferBuilder::new(0);
        let spelling = origin.spelling();
        let (key_type, items) = match data_type {
            DataType::Struct(fields) => {
                let member = |field: &'a FieldRef| {
                    let origin = origin.within(|table| match table {
                        DataType::Struct(members) => members.find(field.name()).map(|(_, member)| member),
                        _ => None,
                    });
                    Self::new(field, origin, false).map(Some)
                };
                let builders = fields.iter().map(member).collect::<Result<_>>()?;
                return Ok(Self::Struct { members: MemberBuilders::new(fields, builders, spelling.declared), nulls });
            }
            _ if let Some(item) = list_item(data_type) => {
                (&DataType::Null, Self::new(item, origin.within(list_item), false)?)
            }
            _ if let Some((key, value)) = map_parts(data_type) => {
                (key.data_type(), Self::new(value, origin.within(|table| Some(map_parts(table)?.1)), false)?)
            }
            _ if json_text::is_json(field) => {
                return ColumnBuilder::new(data_type, Spelling::default()).map(Self::Json);
            }
            _ => return ColumnBuilder::new(data_type, Spelling { is_key, ..spelling }).map(Self::Flat),
        };
        let is_declared = spelling.declared;
        let keys = ColumnBuilder::new(key_type, spelling)?;
        Ok(Self::Nested(Box::new(NestedBuilder { data_type, is_declared, ends: vec![0], nulls, keys, items })))
    }

    fn len(&self) -> usize {
        match self {
            Self::Flat(column) | Self::Json(column) => column.len(),
            Self::Struct { nulls, .. } => nulls.len(),
            Self::Nested(nested) => nested.nulls.len(),
        }
    }

    #[inline(always)]
    fn append(&mut self, cursor: &mut JsonCursor<'_>, kind: JsonKind) -> RecordResult<()> {
        match (self, kind) {
            (builder, JsonKind::Null) => count_nulls(builder.push_null(), cursor).and_then(|()| cursor.null()),
            (Self::Flat(column), _) => {
                let text = cursor.text(kind)?;
                let is_admitted = holds(column.values(), kind)
                    || column.is_declared()
                    || (column.spelling().expected && admits(column, kind, text));
                if is_admitted && column.push(text).is_some() {
                    return Ok(());
                }
                Err(RecordError::refused(text, column))
            }
            (Self::Json(column), _) => {
                column.push(cursor.json()?);
                Ok(())
            }
            (Self::Struct { members, nulls }, JsonKind::Object) => {
                members.append(cursor, nulls.len()).map(|()| nulls.append_non_null())
            }
            (Self::Struct { members, .. }, _) => Err(RecordError::misfit(
                format_args!("{} is not an object", excerpt(cursor.text(kind)?)),
                members.is_declared,
            )),
            (Self::Nested(nested), _) => nested.append(cursor, kind),
        }
    }

    /// Returns how many nulls that took.
    fn push_null(&mut self) -> usize {
        match self {
            Self::Flat(column) | Self::Json(column) => column.push_null(),
            Self::Struct { members, nulls } => {
                nulls.append_null();
                return members.builders.iter_mut().flatten().map(Self::push_null).sum();
            }
            Self::Nested(nested) => nested.end_row(false),
        }
        1
    }

    fn truncate(&mut self, rows: usize) {
        match self {
            Self::Flat(column) | Self::Json(column) => column.truncate(rows),
            Self::Struct { members, nulls } => {
                members.truncate(rows);
                nulls.truncate(rows);
            }
            Self::Nested(nested) => {
                nested.ends.truncate(rows + 1);
                nested.nulls.truncate(rows);
                nested.keys.truncate(nested.ends[rows].min(nested.keys.len()));
                nested.items.truncate(nested.ends[rows]);
            }
        }
    }

    fn finish(self) -> Result<ArrayRef> {
        match self {
            Self::Flat(column) | Self::Json(column) => column.finish(),
            Self::Struct { members, mut nulls } => {
                let (fields, columns) = members.finish()?;
                let rows = nulls.len();
                Ok(Arc::new(StructArray::try_new_with_length(fields.into(), columns, nulls.finish(), rows)?))
            }
            Self::Nested(nested) => nested.finish(),
        }
    }
}

fn count_nulls(nulls: usize, cursor: &mut JsonCursor<'_>) -> RecordResult<()> {
    cursor.nulls += nulls;
    if cursor.nulls <= MAX_RECORD_NULLS {
        return Ok(());
    }
    let cause = format_args!("the record's objects lack more than the limit of {MAX_RECORD_NULLS} values");
    let as_text = option("types").choose("text").for_column("COLUMN");
    Err(RecordError::with_hint(cause, message![as_text, " keeps a column as JSON text"]))
}

/// Whether a column with an inferred type takes JSON values of this kind.
#[inline]
fn holds(values: &TypedValues, kind: JsonKind) -> bool {
    matches!(
        (values, kind),
        (
            TypedValues::Text(_),
            JsonKind::Text | JsonKind::Number | JsonKind::Boolean | JsonKind::Timestamp | JsonKind::Binary
        ) | (TypedValues::Integer(..) | TypedValues::Unsigned(_) | TypedValues::Float(..), JsonKind::Number)
            | (TypedValues::Boolean(_), JsonKind::Boolean)
            | (TypedValues::Timestamp(..), JsonKind::Timestamp)
            | (TypedValues::Binary(_), JsonKind::Binary)
    )
}

impl NestedBuilder<'_> {
    fn append(&mut self, cursor: &mut JsonCursor<'_>, kind: JsonKind) -> RecordResult<()> {
        let mut is_first = true;
        match (kind, matches!(self.data_type, DataType::Map(..))) {
            (JsonKind::List, false) => {
                while let Some(kind) = cursor.item(mem::take(&mut is_first))? {
                    self.items.append(cursor, kind)?;
                }
                let length = self.items.len() - self.ends[self.nulls.len()];
                if matches!(self.data_type, DataType::FixedSizeList(_, size) if size.as_usize() != length) {
                    let cause = format_args!("a list of {length} cannot be read as {}", self.data_type);
                    return Err(RecordError::misfit(cause, self.is_declared));
                }
            }
            (JsonKind::Object, true) => {
                while let Some(key) = cursor.key(mem::take(&mut is_first))? {
                    if matches!(&self.items, ValueBuilder::Flat(column) if column.data_type().is_null()) {
                        return Err(RecordError::misfit("the object is expected to be empty", self.is_declared));
                    }
                    self.push_key(key)?;
                    let kind = cursor.value()?;
                    self.items.append(cursor, kind)?;
                }
            }
            _ => return Err(RecordError::misfit(does_not_fit(cursor.text(kind)?, self.data_type), self.is_declared)),
        }
        self.end_row(true);
        Ok(())
    }

    fn push_key(&mut self, key: &[u8]) -> RecordResult<()> {
        self.keys.push(key).ok_or_else(|| RecordError::refused(key, &self.keys))
    }

    fn end_row(&mut self, is_valid: bool) {
        self.ends.push(self.items.len());
        self.nulls.append(is_valid);
    }

    fn finish(mut self) -> Result<ArrayRef> {
        let ends = self.ends.into_iter().map(i32::try_from).collect::<Result<Vec<_>, _>>().map_err(Error::limit)?;
        let offsets = OffsetBuffer::new(ends.into());
        let items = self.items.finish()?;
        let nulls = self.nulls.finish();
        if let DataType::Map(entries, is_sorted) = self.data_type
            && let DataType::Struct(entry) = entries.data_type()
        {
            let pairs = StructArray::try_new(entry.clone(), vec![self.keys.finish()?, items], None)?;
            return Ok(Arc::new(MapArray::try_new(entries.clone(), offsets, pairs, nulls, *is_sorted)?));
        }
        let item = list_item(self.data_type).ok_or_else(|| Error::internal("a list has no items"))?.clone();
        cast_exactly(&ListArray::try_new(item, offsets, items, nulls)?, self.data_type)
    }
}
