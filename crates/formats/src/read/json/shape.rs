//! The narrowest types that hold some JSON records. Shapes only widen, so those of chunks can be merged.

use std::mem;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef, TimeUnit};
use foldhash::HashMap;

use super::cursor::{Cursor, Kind, Step};
use super::guide::Guide;
use crate::cell::number;
use crate::cell::time::Moment;
use crate::json_text;
use crate::read::Context;
use crate::read::context::Fault;

/// A nested object with more different keys than this becomes a map.
pub(super) const MAX_STRUCT_FIELDS: usize = 256;
/// So does one that would make more columns than this, with all that it holds.
const MAX_STRUCT_LEAVES: usize = 4096;
/// Deeper values are kept as JSON text. Arrow's readers refuse much deeper schemas.
const MAX_TYPED_DEPTH: usize = 24;
/// Records' keys keep changing if there are over this many, and over `DRIFT_RATIO` times as many as in any one record.
const DRIFT_KEYS: usize = 1000;
const DRIFT_RATIO: usize = 8;
/// The most keys in one record.
const MAX_RECORD_KEYS: usize = 50_000;
/// The map that holds the rare fields of records whose keys keep changing.
const REST: &str = "_rest";

/// The shape of whole records.
#[derive(Default)]
pub(crate) struct Shape {
    object: Object,
    records: u64,
    /// The most keys in one record.
    widest: usize,
    /// Keys that are not in `object` have been seen, and no more are added.
    has_rest: bool,
}

/// The columns of JSON and Ion inputs.
pub(crate) struct Layout {
    pub schema: SchemaRef,
    /// Whether the last column takes the keys that have no other.
    pub has_rest: bool,
}

#[derive(Default)]
pub(super) enum Value {
    #[default]
    Null,
    Boolean,
    /// Which of `NUMBER_TYPES` hold every value, a bit each.
    Number(u8),
    /// Which of `TIMESTAMP_UNITS` do.
    Timestamp(u8),
    Binary,
    /// Strings, and other single values that share a column with another kind, as they are written.
    Text,
    /// Anything, as JSON text. It is for lists and objects that share a column with another kind of value.
    Json,
    List(Box<Value>),
    Object(Box<Object>),
    Map(Box<Value>),
}

const NUMBER_TYPES: [DataType; 3] = [DataType::Int64, DataType::UInt64, DataType::Float64];
const TIMESTAMP_UNITS: [TimeUnit; 2] = [TimeUnit::Microsecond, TimeUnit::Nanosecond];

#[derive(Default)]
pub(super) struct Object {
    /// In order of first appearance.
    members: Vec<Member>,
    places: HashMap<Vec<u8>, usize>,
}

struct Member {
    name: String,
    value: Value,
    count: u64,
    /// Stands in for `value`, for a column that the table which the rows will join has a type for.
    guide: Option<Guide>,
    is_key: bool,
}

impl Member {
    fn observe_column(&mut self, cursor: &mut Cursor<'_>, kind: Kind) -> Step<()> {
        match &mut self.guide {
            Some(guide) => guide.observe(cursor, kind, 1)?,
            None if self.is_key && kind == Kind::Number => {
                self.value.merge(Value::Number(key_types(cursor.text(kind)?)))
            }
            None => self.value.observe(cursor, kind, 1)?,
        }
        self.count += 1;
        Ok(())
    }
}

impl Shape {
    pub(super) fn observe(&mut self, cursor: &mut Cursor<'_>, context: &Context) -> Step<()> {
        cursor.begin()?;
        let (mut keys, mut next) = (0, 0);
        while let Some(key) = cursor.key(keys == 0)? {
            keys += 1;
            if keys > MAX_RECORD_KEYS {
                return Err(Fault::new(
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
        (self.records, self.widest) = (self.records + 1, self.widest.max(keys));
        self.limit_drift();
        cursor.end()
    }

    /// `None` if the key goes with the rest.
    fn add_column(&mut self, key: &[u8], context: &Context) -> Option<usize> {
        let name = String::from_utf8_lossy(key);
        let (expected, is_key) = (context.expected(&name), context.is_key(&name));
        if self.has_rest && expected.is_none() {
            return None;
        }
        let place = self.object.add(name.into());
        self.object.members[place].guide = expected.map(|field| Guide::new(field, is_key));
        self.object.members[place].is_key = is_key;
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

    fn limit_drift(&mut self) {
        if self.object.members.len() > DRIFT_KEYS.max(self.widest * DRIFT_RATIO) {
            self.has_rest = true;
            self.object.retain(|member| member.count * 100 >= self.records);
        }
    }

    pub fn layout(self, declared: &[(String, DataType)]) -> Layout {
        let mut rest = REST.to_owned();
        while self.object.places.contains_key(rest.as_bytes()) {
            rest.push('_');
        }
        let fields = self.object.members.into_iter().map(|Member { name, value, guide, .. }| {
            match (declared.iter().rfind(|(declared, _)| *declared == name), guide) {
                (Some((_, chosen)), _) => Field::new(&name, chosen.clone(), true),
                (None, Some(guide)) => guide.into_field(self.records),
                (None, None) => value.field(&name),
            }
        });
        let rest = self.has_rest.then(|| Field::new(rest, Value::Json.map_type(), true));
        Layout { schema: Arc::new(Schema::new(fields.chain(rest).collect::<Fields>())), has_rest: self.has_rest }
    }
}

impl Object {
    /// Records tend to repeat their order of keys, so `likely` is tried first.
    fn find(&self, key: &[u8], likely: usize) -> Option<usize> {
        let is_likely = self.members.get(likely).is_some_and(|member| member.name.as_bytes() == key);
        if is_likely { Some(likely) } else { self.places.get(key).copied() }
    }

    fn add(&mut self, name: String) -> usize {
        self.places.insert(name.clone().into(), self.members.len());
        self.members.push(Member { name, value: Value::Null, count: 0, guide: None, is_key: false });
        self.members.len() - 1
    }

    /// The shape of a key's values. `None` for a new key, if there are `limit` already.
    pub(super) fn member(&mut self, key: &[u8], limit: usize) -> Option<&mut Value> {
        let has_room = self.members.len() < limit;
        let place = self.find(key, 0).or_else(|| has_room.then(|| self.add(String::from_utf8_lossy(key).into())))?;
        Some(&mut self.members[place].value)
    }

    pub(super) fn into_fields(self) -> impl Iterator<Item = Field> {
        self.members.into_iter().map(|member| member.value.field(&member.name))
    }

    /// The columns that the table has already are always kept.
    fn retain(&mut self, mut keep: impl FnMut(&Member) -> bool) {
        self.members.retain(|member| member.guide.is_some() || keep(member));
        self.places =
            self.members.iter().enumerate().map(|(place, member)| (member.name.clone().into(), place)).collect();
    }

    pub(super) fn merge(&mut self, other: Self) {
        for (likely, Member { name, value, count, guide, .. }) in other.members.into_iter().enumerate() {
            let place = self.find(name.as_bytes(), likely).unwrap_or_else(|| self.add(name));
            self.members[place].value.merge(value);
            self.members[place].count += count;
            match (&mut self.members[place].guide, guide) {
                (Some(ours), Some(theirs)) => ours.merge(theirs),
                (ours @ None, theirs) => *ours = theirs,
                (Some(_), None) => {}
            }
        }
    }

    /// What the values would be, were this a map.
    fn into_map_value(self) -> Value {
        let mut all = Value::Null;
        self.members.into_iter().for_each(|member| all.merge(member.value));
        all
    }
}

impl Value {
    pub(super) fn observe(&mut self, cursor: &mut Cursor<'_>, kind: Kind, depth: usize) -> Step<()> {
        match (&mut *self, kind) {
            (_, Kind::Null) => return cursor.null(),
            (Self::Json, _) => return cursor.skip(),
            (Self::Text, Kind::Text) | (Self::Boolean, Kind::Boolean) | (Self::Binary, Kind::Binary) => {
                cursor.text(kind)?;
            }
            (Self::Number(fits), Kind::Number) => *fits &= number_types(cursor.text(kind)?),
            (Self::Timestamp(fits), Kind::Timestamp) => {
                let moment = Moment::parse(cursor.text(kind)?, None);
                *fits &= bits(TIMESTAMP_UNITS.map(|unit| moment.and_then(|moment| moment.ticks(unit)).is_some()));
            }
            (Self::List(items), Kind::List) => {
                let mut is_first = true;
                while let Some(kind) = cursor.item(mem::take(&mut is_first))? {
                    items.observe(cursor, kind, depth + 1)?;
                }
            }
            (Self::Object(_) | Self::Map(_), Kind::Object) => self.observe_object(cursor, depth)?,
            (Self::Null, _) => {
                *self = match kind {
                    Kind::Boolean => Self::Boolean,
                    Kind::Number => Self::Number(u8::MAX),
                    Kind::Timestamp => Self::Timestamp(u8::MAX),
                    Kind::Binary => Self::Binary,
                    Kind::List if depth < MAX_TYPED_DEPTH => Self::List(Box::default()),
                    Kind::Object if depth < MAX_TYPED_DEPTH => Self::Object(Box::default()),
                    Kind::List | Kind::Object => Self::Json,
                    Kind::Text | Kind::Null => Self::Text,
                };
                return self.observe(cursor, kind, depth);
            }
            _ => {
                *self =
                    if self.is_nested() || matches!(kind, Kind::List | Kind::Object) { Self::Json } else { Self::Text };
                return cursor.skip();
            }
        }
        Ok(())
    }

    fn observe_object(&mut self, cursor: &mut Cursor<'_>, depth: usize) -> Step<()> {
        let (mut is_first, mut next) = (true, 0);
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
            (Self::Number(a), Self::Number(b)) => Self::Number(a & b),
            (Self::Timestamp(a), Self::Timestamp(b)) => Self::Timestamp(a & b),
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
            Self::Number(fits) => NUMBER_TYPES.get(fits.trailing_zeros() as usize).cloned().unwrap_or(DataType::Utf8),
            Self::Timestamp(fits) => (TIMESTAMP_UNITS.get(fits.trailing_zeros() as usize))
                .map_or(DataType::Utf8, |unit| DataType::Timestamp(*unit, Some("UTC".into()))),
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

fn bits<const N: usize>(flags: [bool; N]) -> u8 {
    flags.into_iter().rev().fold(0, |bits, flag| bits << 1 | u8::from(flag))
}

/// A key is a number only if it prints back as it is written, so that `1.1` and `1.10` stay two keys.
fn key_types(text: &[u8]) -> u8 {
    if number::is_printed_integer(text) { number_types(text) & bits([true, true, false]) } else { 0 }
}

fn number_types(text: &[u8]) -> u8 {
    match number::integer(text) {
        Some(integer) => bits([i64::try_from(integer).is_ok(), integer >= 0, number::fits_float(integer)]),
        None => bits([false, false, number::float(text).is_some()]),
    }
}
