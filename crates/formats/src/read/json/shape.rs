//! The narrowest types that hold some JSON records. Shapes only widen, so those of chunks can be merged.

use std::mem;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef, TimeUnit};
use foldhash::HashMap;

use super::cursor::{JsonCursor, JsonKind, RecordResult};
use super::guide::JsonGuide;
use crate::cell::number;
use crate::cell::time::ParsedDateTime;
use crate::json_text;
use crate::read::ReadContext;
use crate::read::context::RecordError;

/// A nested object with more different keys than this becomes a map. A rule of thumb.
pub(super) const MAX_STRUCT_FIELDS: usize = 256;
/// A nested object that would make more columns than this, with all that it holds, becomes a map too. A rule of thumb.
const MAX_STRUCT_LEAVES: usize = 4096;
/// Deeper values are kept as JSON text. Arrow's readers refuse much deeper schemas.
const MAX_TYPED_DEPTH: usize = 24;
/// Keys *drift* when records keep bringing new ones, as when ids are used as keys. That is assumed once there are more
/// keys than this, and more than [`DRIFT_RATIO`] times as many as in any one record. Both are rules of thumb.
const DRIFT_KEYS: usize = 1000;
const DRIFT_RATIO: usize = 8;
/// Once keys drift, one keeps its column only if at least one record in this many has it. A rule of thumb.
const RARE_KEY_RATIO: u64 = 100;
/// The most keys in one record.
const MAX_RECORD_KEYS: usize = 50_000;
/// The map that holds the rare fields of records whose keys keep changing.
const REST: &str = "_rest";

/// The shape of whole records.
#[derive(Default)]
pub(crate) struct RecordShape {
    object: ObjectShape,
    records: u64,
    /// The most keys in one record.
    widest: usize,
    /// Keys that are not in `object` have been seen, and no more are added.
    has_rest: bool,
}

/// The columns of JSON and Ion inputs.
pub(crate) struct JsonLayout {
    pub schema: SchemaRef,
    /// Whether the last column takes the keys that have no other.
    pub has_rest: bool,
}

/// The narrowest type that holds the values seen so far at one path in the records.
#[derive(Default)]
pub(super) enum ValueShape {
    #[default]
    Null,
    Boolean,
    Number(NumberTypes),
    Timestamp(TimestampUnits),
    Binary,
    /// Strings, and other single values that share a column with another kind, as they are written.
    Text,
    /// Anything, as JSON text. It is for lists and objects that share a column with another kind of value.
    Json,
    List(Box<ValueShape>),
    Object(Box<ObjectShape>),
    Map(Box<ValueShape>),
}

/// The keys seen so far in the objects at one path, and the shapes of their values.
#[derive(Default)]
pub(super) struct ObjectShape {
    /// In order of first appearance.
    members: Vec<MemberShape>,
    places: HashMap<Vec<u8>, usize>,
}

struct MemberShape {
    name: String,
    value: ValueShape,
    count: u64,
    /// Stands in for `value`, for a column that the table which the rows will join has a type for.
    guide: Option<JsonGuide>,
    is_key: bool,
    /// Whether it stays a column however rare it is, since the table has it or an option names it.
    is_required: bool,
}

impl MemberShape {
    fn observe_column(&mut self, cursor: &mut JsonCursor<'_>, kind: JsonKind) -> RecordResult<()> {
        match &mut self.guide {
            Some(guide) => guide.observe(cursor, kind, 1)?,
            None if self.is_key && kind == JsonKind::Number => {
                self.value.merge(ValueShape::Number(NumberTypes::of_key(cursor.text(kind)?)))
            }
            None => self.value.observe(cursor, kind, 1)?,
        }
        self.count += 1;
        Ok(())
    }
}

impl RecordShape {
    pub(super) fn observe(&mut self, cursor: &mut JsonCursor<'_>, context: &ReadContext) -> RecordResult<()> {
        cursor.begin()?;
        let mut keys = 0;
        let mut next = 0;
        while let Some(key) = cursor.key(keys == 0)? {
            keys += 1;
            if keys > MAX_RECORD_KEYS {
                return Err(RecordError::new(
                    format_args!("the record has more than the limit of {MAX_RECORD_KEYS} keys"),
                    None,
                ));
            }
            let place = self.object.find(key, next).or_else(|| self.add_column(key, context));
            let kind = cursor.value()?;
            match place {
                Some(place) => {
                    next = place + 1;
                    self.object.members[place].observe_column(cursor, kind)?;
                }
                None => cursor.skip()?,
            }
        }
        self.records += 1;
        self.widest = self.widest.max(keys);
        self.limit_drift();
        cursor.end()
    }

    /// `None` if the key goes with the rest.
    fn add_column(&mut self, key: &[u8], context: &ReadContext) -> Option<usize> {
        let name = String::from_utf8_lossy(key);
        let expected = context.expected(&name);
        let is_key = context.is_key(&name);
        let is_required = is_key || expected.is_some() || context.declared(&name).is_some();
        if self.has_rest && !is_required {
            return None;
        }
        let place = self.object.add(name.into());
        self.object.members[place].guide = expected.map(|field| JsonGuide::new(field, is_key));
        self.object.members[place].is_key = is_key;
        self.object.members[place].is_required = is_required;
        Some(place)
    }

    pub fn merge(&mut self, mut other: Self) {
        // A key that either side has put with the rest stays there: its type is no longer known.
        if other.has_rest {
            self.object.retain(|member| other.object.places.contains_key(member.name.as_bytes()));
        }
        if self.has_rest {
            other.object.retain(|member| self.object.places.contains_key(member.name.as_bytes()));
        }
        self.object.merge(other.object);
        self.records += other.records;
        self.widest = self.widest.max(other.widest);
        self.has_rest |= other.has_rest;
        self.limit_drift();
    }

    /// If keys drift, moves the rare ones to the [`REST`] column, where all new ones then go too.
    fn limit_drift(&mut self) {
        if self.object.members.len() > DRIFT_KEYS.max(self.widest * DRIFT_RATIO) {
            self.has_rest = true;
            self.object.retain(|member| member.count * RARE_KEY_RATIO >= self.records);
        }
    }

    pub fn layout(self, declared: &[(String, DataType)]) -> JsonLayout {
        let mut rest = REST.to_owned();
        while self.object.places.contains_key(rest.as_bytes()) {
            rest.push('_');
        }
        let fields = self.object.members.into_iter().map(|MemberShape { name, value, guide, .. }| {
            match (declared.iter().rfind(|(declared, _)| *declared == name), guide) {
                (Some((_, chosen)), _) => Field::new(&name, chosen.clone(), true),
                (None, Some(guide)) => guide.into_field(self.records),
                (None, None) => value.field(&name),
            }
        });
        let rest = self.has_rest.then(|| Field::new(rest, ValueShape::Json.map_type(), true));
        JsonLayout { schema: Arc::new(Schema::new(fields.chain(rest).collect::<Fields>())), has_rest: self.has_rest }
    }
}

impl ObjectShape {
    /// Records tend to repeat their order of keys, so `likely` is tried first.
    fn find(&self, key: &[u8], likely: usize) -> Option<usize> {
        let is_likely = self.members.get(likely).is_some_and(|member| member.name.as_bytes() == key);
        if is_likely { Some(likely) } else { self.places.get(key).copied() }
    }

    fn add(&mut self, name: String) -> usize {
        self.places.insert(name.clone().into(), self.members.len());
        self.members.push(MemberShape {
            name,
            value: ValueShape::Null,
            count: 0,
            guide: None,
            is_key: false,
            is_required: false,
        });
        self.members.len() - 1
    }

    /// The shape of a key's values. `None` for a new key, if there are `limit` already.
    pub(super) fn member(&mut self, key: &[u8], limit: usize) -> Option<&mut ValueShape> {
        let has_room = self.members.len() < limit;
        let place = self.find(key, 0).or_else(|| has_room.then(|| self.add(String::from_utf8_lossy(key).into())))?;
        Some(&mut self.members[place].value)
    }

    pub(super) fn into_fields(self) -> impl Iterator<Item = Field> {
        self.members.into_iter().map(|member| member.value.field(&member.name))
    }

    /// Required columns are always kept.
    fn retain(&mut self, mut keep: impl FnMut(&MemberShape) -> bool) {
        self.members.retain(|member| member.is_required || keep(member));
        self.places =
            self.members.iter().enumerate().map(|(place, member)| (member.name.clone().into(), place)).collect();
    }

    pub(super) fn merge(&mut self, other: Self) {
        for (likely, MemberShape { name, value, count, guide, is_required, .. }) in
            other.members.into_iter().enumerate()
        {
            let place = self.find(name.as_bytes(), likely).unwrap_or_else(|| self.add(name));
            self.members[place].value.merge(value);
            self.members[place].count += count;
            self.members[place].is_required |= is_required;
            match (&mut self.members[place].guide, guide) {
                (Some(ours), Some(theirs)) => ours.merge(theirs),
                (ours @ None, theirs) => *ours = theirs,
                (Some(_), None) => {}
            }
        }
    }

    /// The one shape that holds the values of all keys, for when the object becomes a map.
    fn into_map_value(self) -> ValueShape {
        let mut all = ValueShape::Null;
        self.members.into_iter().for_each(|member| all.merge(member.value));
        all
    }
}

impl ValueShape {
    pub(super) fn observe(&mut self, cursor: &mut JsonCursor<'_>, kind: JsonKind, depth: usize) -> RecordResult<()> {
        match (&mut *self, kind) {
            (_, JsonKind::Null) => return cursor.null(),
            (Self::Json, _) => return cursor.skip(),
            (Self::Text, JsonKind::Text) | (Self::Boolean, JsonKind::Boolean) | (Self::Binary, JsonKind::Binary) => {
                cursor.text(kind)?;
            }
            (Self::Number(fits), JsonKind::Number) => *fits = fits.and(NumberTypes::of(cursor.text(kind)?)),
            (Self::Timestamp(fits), JsonKind::Timestamp) => {
                *fits = fits.and(TimestampUnits::of(cursor.text(kind)?));
            }
            (Self::List(items), JsonKind::List) => {
                let mut is_first = true;
                while let Some(kind) = cursor.item(mem::take(&mut is_first))? {
                    items.observe(cursor, kind, depth + 1)?;
                }
            }
            (Self::Object(_) | Self::Map(_), JsonKind::Object) => self.observe_object(cursor, depth)?,
            (Self::Null, _) => {
                *self = match kind {
                    JsonKind::Boolean => Self::Boolean,
                    JsonKind::Number => Self::Number(NumberTypes::ALL),
                    JsonKind::Timestamp => Self::Timestamp(TimestampUnits::ALL),
                    JsonKind::Binary => Self::Binary,
                    JsonKind::List if depth < MAX_TYPED_DEPTH => Self::List(Box::default()),
                    JsonKind::Object if depth < MAX_TYPED_DEPTH => Self::Object(Box::default()),
                    JsonKind::List | JsonKind::Object => Self::Json,
                    JsonKind::Text | JsonKind::Null => Self::Text,
                };
                return self.observe(cursor, kind, depth);
            }
            _ => {
                *self = if self.is_nested() || matches!(kind, JsonKind::List | JsonKind::Object) {
                    Self::Json
                } else {
                    Self::Text
                };
                return cursor.skip();
            }
        }
        Ok(())
    }

    fn observe_object(&mut self, cursor: &mut JsonCursor<'_>, depth: usize) -> RecordResult<()> {
        let mut is_first = true;
        let mut next = 0;
        while let Some(key) = cursor.key(mem::take(&mut is_first))? {
            let value = match &mut *self {
                Self::Object(object) => {
                    next =
                        1 + object.find(key, next).unwrap_or_else(|| object.add(String::from_utf8_lossy(key).into()));
                    &mut object.members[next - 1].value
                }
                Self::Map(values) => values,
                other => other,
            };
            let kind = cursor.value()?;
            value.observe(cursor, kind, depth + 1)?;
            self.limit_fields();
        }
        Ok(())
    }

    fn limit_fields(&mut self) {
        if let Self::Object(object) = self
            && object.members.len() > MAX_STRUCT_FIELDS
        {
            *self = Self::Map(Box::new(mem::take(object).into_map_value()));
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        *self = match (mem::take(self), other) {
            (Self::Null, one) | (one, Self::Null) => one,
            (Self::Boolean, Self::Boolean) => Self::Boolean,
            (Self::Binary, Self::Binary) => Self::Binary,
            (Self::Number(a), Self::Number(b)) => Self::Number(a.and(b)),
            (Self::Timestamp(a), Self::Timestamp(b)) => Self::Timestamp(a.and(b)),
            (Self::List(a), Self::List(b)) => Self::List(a.merged(*b)),
            (Self::Map(a), Self::Map(b)) => Self::Map(a.merged(*b)),
            (Self::Map(values), Self::Object(object)) | (Self::Object(object), Self::Map(values)) => {
                Self::Map(values.merged(object.into_map_value()))
            }
            (Self::Object(mut a), Self::Object(b)) => {
                a.merge(*b);
                Self::Object(a)
            }
            (a, b) if a.is_nested() || b.is_nested() => Self::Json,
            _ => Self::Text,
        };
        self.limit_fields();
    }

    fn is_nested(&self) -> bool {
        matches!(self, Self::Json | Self::List(_) | Self::Object(_) | Self::Map(_))
    }

    fn merged(mut self: Box<Self>, other: Self) -> Box<Self> {
        self.merge(other);
        self
    }

    fn leaves(&self) -> usize {
        match self {
            Self::List(inner) | Self::Map(inner) => inner.leaves(),
            Self::Object(object) => object.members.iter().map(|member| member.value.leaves()).sum(),
            _ => 1,
        }
    }

    pub(super) fn field(self, name: &str) -> Field {
        let leaves = self.leaves();
        let data_type = match self {
            Self::Null => DataType::Null,
            Self::Boolean => DataType::Boolean,
            Self::Binary => DataType::Binary,
            Self::Text => DataType::Utf8,
            Self::Json => return json_text::field(name),
            Self::Number(fits) => fits.data_type(),
            Self::Timestamp(fits) => fits.data_type(),
            Self::List(items) => DataType::List(Arc::new(items.field(Field::LIST_FIELD_DEFAULT_NAME))),
            // Parquet has no struct without fields. No value fits this map, so a first key is seen to widen it.
            Self::Object(object) if object.members.is_empty() => Self::Null.map_type(),
            Self::Object(object) if leaves > MAX_STRUCT_LEAVES => {
                return Self::Map(Box::new(object.into_map_value())).field(name);
            }
            Self::Object(object) => DataType::Struct(object.into_fields().collect()),
            Self::Map(values) if matches!(*values, Self::Null) => Self::Text.map_type(),
            Self::Map(values) => values.map_type(),
        };
        Field::new(name, data_type, true)
    }

    /// The type of a map to such values.
    fn map_type(self) -> DataType {
        let entry = vec![Field::new("key", DataType::Utf8, false), self.field("value")];
        DataType::Map(Arc::new(Field::new_struct("entries", entry, false)), false)
    }
}

/// Which types hold every number seen so far.
#[derive(Clone, Copy)]
pub(super) struct NumberTypes {
    signed: bool,
    unsigned: bool,
    float: bool,
}

impl NumberTypes {
    const ALL: Self = Self { signed: true, unsigned: true, float: true };
    const NONE: Self = Self { signed: false, unsigned: false, float: false };

    fn of(text: &[u8]) -> Self {
        match number::integer(text) {
            Some(integer) => Self {
                signed: i64::try_from(integer).is_ok(),
                unsigned: integer >= 0,
                float: number::fits_float(integer),
            },
            None => Self { float: number::float(text).is_some(), ..Self::NONE },
        }
    }

    /// A key is a number only if it prints back as it is written, so that `1.1` and `1.10` stay two keys.
    fn of_key(text: &[u8]) -> Self {
        if number::is_printed_integer(text) { Self { float: false, ..Self::of(text) } } else { Self::NONE }
    }

    fn and(self, other: Self) -> Self {
        Self {
            signed: self.signed && other.signed,
            unsigned: self.unsigned && other.unsigned,
            float: self.float && other.float,
        }
    }

    fn data_type(self) -> DataType {
        match self {
            Self { signed: true, .. } => DataType::Int64,
            Self { unsigned: true, .. } => DataType::UInt64,
            Self { float: true, .. } => DataType::Float64,
            _ => DataType::Utf8,
        }
    }
}

/// Which units hold every timestamp seen so far exactly.
#[derive(Clone, Copy)]
pub(super) struct TimestampUnits {
    microseconds: bool,
    nanoseconds: bool,
}

impl TimestampUnits {
    const ALL: Self = Self { microseconds: true, nanoseconds: true };

    fn of(text: &[u8]) -> Self {
        let parsed = ParsedDateTime::parse(text, None);
        let holds = |unit| parsed.and_then(|parsed| parsed.ticks(unit)).is_some();
        Self { microseconds: holds(TimeUnit::Microsecond), nanoseconds: holds(TimeUnit::Nanosecond) }
    }

    fn and(self, other: Self) -> Self {
        Self {
            microseconds: self.microseconds && other.microseconds,
            nanoseconds: self.nanoseconds && other.nanoseconds,
        }
    }

    fn data_type(self) -> DataType {
        match self {
            Self { microseconds: true, .. } => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            Self { nanoseconds: true, .. } => DataType::Timestamp(TimeUnit::Nanosecond, Some("UTC".into())),
            _ => DataType::Utf8,
        }
    }
}
