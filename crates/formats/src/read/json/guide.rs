//! The types of JSON values that are going to join a table: the table's own, widened only where a value needs it.

use std::mem;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields};
use foldhash::HashMap;
use tatami_expr::schema::{is_empty_object, list_item};

use super::cursor::{JsonCursor, JsonKind, RecordResult};
use super::shape::{MAX_STRUCT_FIELDS, ObjectShape, ValueShape};
use crate::cell::{ColumnBuilder, Fit, Spelling, TypedValues};
use crate::json_text;

/// Follows one field of the table that the rows will join, and widens its type as far as the values seen so far need. A
/// value that no wider type would hold changes nothing here: the builder refuses it later, and can name its line.
pub(crate) struct JsonGuide {
    field: FieldRef,
    /// How many values were not null.
    present: u64,
    node: GuideNode,
}

enum GuideNode {
    /// The table has had no value to take a type from.
    Unknown(ValueShape),
    /// JSON text, which holds anything.
    Json,
    Flat(Box<Fit>),
    List {
        items: Box<JsonGuide>,
        count: u64,
        /// Whether a list's length is not the one that the type fixes.
        is_ragged: bool,
    },
    Map {
        keys: Box<Fit>,
        values: Box<JsonGuide>,
        count: u64,
    },
    Struct {
        members: Vec<JsonGuide>,
        places: HashMap<Vec<u8>, usize>,
        /// The keys that the table lacks.
        new: ObjectShape,
    },
}

/// The key and the value of a map.
pub(super) fn map_parts(data_type: &DataType) -> Option<(&FieldRef, &FieldRef)> {
    let DataType::Map(entries, _) = data_type else { return None };
    let DataType::Struct(parts) = entries.data_type() else { return None };
    parts.first().zip(parts.get(1))
}

/// Whether values are read as the type of `field`. If not, their own type is inferred.
pub(crate) fn gives_type(field: &Field) -> bool {
    let is_flat = |data_type| Fit::new(data_type, Spelling::default()).is_some();
    match field.data_type() {
        DataType::Struct(_) => true,
        map if let Some((key, _)) = map_parts(map) => !is_empty_object(map) && is_flat(key.data_type()),
        other => list_item(other).is_some() || is_flat(other),
    }
}

/// Whether a column of the table's type takes this kind of value. Each takes what its own values are exported as.
#[inline]
pub(super) fn admits(column: &ColumnBuilder, kind: JsonKind, text: &[u8]) -> bool {
    match column.values() {
        TypedValues::Null => false,
        TypedValues::Text(_) => true,
        TypedValues::Boolean(_) => kind == JsonKind::Boolean,
        TypedValues::Integer(..) | TypedValues::Unsigned(_) => kind == JsonKind::Number,
        TypedValues::Float(..) => kind == JsonKind::Number || matches!(text, b"NaN" | b"Infinity" | b"-Infinity"),
        // Many programs quote decimals, so that no reader rounds them.
        TypedValues::Decimal { .. } | TypedValues::WideDecimal { .. } => {
            matches!(kind, JsonKind::Number | JsonKind::Text)
        }
        TypedValues::Binary(_) | TypedValues::FixedBinary(..) => matches!(kind, JsonKind::Text | JsonKind::Binary),
        TypedValues::Date(_)
        | TypedValues::Time(..)
        | TypedValues::Timestamp(..)
        | TypedValues::Duration(..)
        | TypedValues::Interval(_) => {
            matches!(kind, JsonKind::Text | JsonKind::Timestamp)
        }
    }
}

impl JsonGuide {
    pub fn new(field: &FieldRef, is_key: bool) -> Self {
        let node = gives_type(field).then(|| GuideNode::new(field, is_key)).flatten();
        Self { field: field.clone(), present: 0, node: node.unwrap_or(GuideNode::Unknown(ValueShape::Null)) }
    }

    /// Takes a value that stands by itself, as in a CSV cell. What is not JSON is left for the builder to refuse.
    pub fn observe_text(&mut self, text: &[u8]) {
        let mut unescaped = Vec::new();
        let mut cursor = JsonCursor::new(text, 0, &[], &mut unescaped);
        let is_observed =
            cursor.check_syntax().is_ok() && cursor.value().and_then(|kind| self.observe(&mut cursor, kind, 1)).is_ok();
        self.present += u64::from(!is_observed);
    }

    pub(super) fn observe(&mut self, cursor: &mut JsonCursor<'_>, kind: JsonKind, depth: usize) -> RecordResult<()> {
        if kind == JsonKind::Null {
            return cursor.null();
        }
        let mut is_first = true;
        match (&mut self.node, kind) {
            (GuideNode::Unknown(value), _) => value.observe(cursor, kind, depth)?,
            (GuideNode::Flat(fit), _) => {
                let text = cursor.text(kind)?;
                if admits(fit.column(), kind, text) {
                    fit.observe(text);
                }
            }
            (GuideNode::List { items, count, is_ragged }, JsonKind::List) => {
                let mut length = 0;
                while let Some(kind) = cursor.item(mem::take(&mut is_first))? {
                    items.observe(cursor, kind, depth + 1)?;
                    length += 1;
                }
                *count += length;
                if let DataType::FixedSizeList(_, size) = self.field.data_type() {
                    *is_ragged |= length != u64::from(size.unsigned_abs());
                }
            }
            (GuideNode::Map { keys, values, count }, JsonKind::Object) => {
                while let Some(key) = cursor.key(mem::take(&mut is_first))? {
                    keys.observe(key);
                    let kind = cursor.value()?;
                    values.observe(cursor, kind, depth + 1)?;
                    *count += 1;
                }
            }
            (GuideNode::Struct { members, places, new }, JsonKind::Object) => {
                let mut next = 0;
                while let Some(key) = cursor.key(mem::take(&mut is_first))? {
                    let is_next = members.get(next).is_some_and(|member| member.field.name().as_bytes() == key);
                    if let Some(place) = if is_next { Some(next) } else { places.get(key).copied() } {
                        next = place + 1;
                        let kind = cursor.value()?;
                        members[place].observe(cursor, kind, depth + 1)?;
                    } else if let Some(value) = new.member(key, MAX_STRUCT_FIELDS) {
                        let kind = cursor.value()?;
                        value.observe(cursor, kind, depth + 1)?;
                    } else {
                        cursor.value().and_then(|_| cursor.skip())?;
                    }
                }
            }
            _ => cursor.skip()?,
        }
        self.present += 1;
        Ok(())
    }

    /// Adds what another guide for the same field has seen.
    pub fn merge(&mut self, other: Self) {
        self.present += other.present;
        match (&mut self.node, other.node) {
            (GuideNode::Unknown(ours), GuideNode::Unknown(theirs)) => ours.merge(theirs),
            (GuideNode::Flat(ours), GuideNode::Flat(theirs)) => ours.merge(*theirs),
            (
                GuideNode::List { items, count, is_ragged },
                GuideNode::List { items: other, count: more, is_ragged: theirs },
            ) => {
                items.merge(*other);
                *count += more;
                *is_ragged |= theirs;
            }
            (
                GuideNode::Map { keys, values, count },
                GuideNode::Map { keys: other_keys, values: other_values, count: more },
            ) => {
                keys.merge(*other_keys);
                values.merge(*other_values);
                *count += more;
            }
            (GuideNode::Struct { members, new, .. }, GuideNode::Struct { members: others, new: other_new, .. }) => {
                members.iter_mut().zip(others).for_each(|(ours, theirs)| ours.merge(theirs));
                new.merge(other_new);
            }
            _ => {}
        }
    }

    /// The widened field. It becomes nullable if it had fewer values than the `slots` that could have held one.
    pub fn into_field(self, slots: u64) -> Field {
        let Self { field, present, node } = self;
        let data_type = match node {
            GuideNode::Unknown(value) => return value.field(field.name()),
            GuideNode::Json => field.data_type().clone(),
            GuideNode::Flat(fit) => fit.data_type(),
            GuideNode::List { items, count, is_ragged } => {
                let item = Arc::new(items.into_field(count));
                match field.data_type() {
                    DataType::FixedSizeList(_, size) if !is_ragged => DataType::FixedSizeList(item, *size),
                    DataType::LargeList(_) => DataType::LargeList(item),
                    DataType::ListView(_) => DataType::ListView(item),
                    DataType::LargeListView(_) => DataType::LargeListView(item),
                    _ => DataType::List(item),
                }
            }
            GuideNode::Map { keys, values, count } => match (field.data_type(), map_parts(field.data_type())) {
                (DataType::Map(entries, _), Some((key, _))) => {
                    let parts = vec![Field::clone(key).with_data_type(keys.data_type()), values.into_field(count)];
                    DataType::Map(Field::clone(entries).with_data_type(DataType::Struct(parts.into())).into(), false)
                }
                (other, _) => other.clone(),
            },
            GuideNode::Struct { members, new, .. } => {
                let known = members.into_iter().map(|member| member.into_field(present));
                DataType::Struct(known.chain(new.into_fields()).collect::<Fields>())
            }
        };
        Field::clone(&field).with_data_type(data_type).with_nullable(field.is_nullable() || present < slots)
    }
}

impl GuideNode {
    fn new(field: &Field, is_key: bool) -> Option<Self> {
        let fit = |data_type| Fit::new(data_type, Spelling { expected: true, is_key, ..Spelling::default() });
        let guide = |field| JsonGuide::new(field, false);
        Some(match field.data_type() {
            _ if json_text::is_json(field) => Self::Json,
            DataType::Struct(fields) => Self::Struct {
                members: fields.iter().map(guide).collect(),
                places: fields.iter().map(|field| field.name().clone().into_bytes()).zip(0..).collect(),
                new: ObjectShape::default(),
            },
            list if let Some(item) = list_item(list) => {
                Self::List { items: guide(item).into(), count: 0, is_ragged: false }
            }
            map if let Some((key, value)) = map_parts(map) => {
                Self::Map { keys: fit(key.data_type())?.into(), values: guide(value).into(), count: 0 }
            }
            flat => Self::Flat(fit(flat)?.into()),
        })
    }
}
