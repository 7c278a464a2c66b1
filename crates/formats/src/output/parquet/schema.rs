//! The Parquet schema of a table, and the Arrow schema that is stored beside it.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema, TimeUnit};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, ArrowSchemaConverter, encode_arrow_schema};
use parquet::basic::LogicalType;
use parquet::errors::Result;
use parquet::file::metadata::KeyValue;
use parquet::schema::types::{Type, TypePtr};

use crate::logical::logical_type;
use crate::nested::{children, map_leaf_fields, retyped, with_children};

/// Some of a schema's maps, by their places among all its maps, depth first.
pub(super) type MapIndexes = BTreeSet<usize>;

/// Whether values of this type are Parquet's byte arrays, the only ones that other readers give back as categories.
pub(super) fn is_byte_array(data_type: &DataType) -> bool {
    data_type.is_string() || matches!(data_type, DataType::Binary | DataType::LargeBinary | DataType::BinaryView)
}

/// The type under an encoding that Parquet has no place for: runs, or a dictionary of anything but text and binary.
pub(super) fn decoded_type(data_type: &DataType) -> Option<&DataType> {
    match data_type {
        DataType::RunEndEncoded(_, values) => Some(values.data_type()),
        DataType::Dictionary(_, values) if !is_byte_array(values) => Some(values),
        _ => None,
    }
}

/// Parquet has no seconds and no 64-bit dates. Left as they are, other readers would see bare integers.
pub(super) fn stored_type(leaf: &DataType) -> DataType {
    match leaf {
        DataType::Date64 => DataType::Date32,
        DataType::Time32(TimeUnit::Second) => DataType::Time32(TimeUnit::Millisecond),
        DataType::Timestamp(TimeUnit::Second, zone) => DataType::Timestamp(TimeUnit::Millisecond, zone.clone()),
        other => other.clone(),
    }
}

/// `field` in the types that its values are stored as.
pub(super) fn stored_field(field: &FieldRef) -> FieldRef {
    let stored = map_leaf_fields(std::slice::from_ref(field), |_, leaf| match decoded_type(leaf.data_type()) {
        Some(values) => stored_field(&retyped(leaf, values.clone())),
        None => retyped(leaf, stored_type(leaf.data_type())),
    });
    stored[0].clone()
}

/// The Parquet schema of stored fields. The maps in `as_lists` are declared as lists of their entries.
pub(super) fn parquet_schema(stored: &[FieldRef], as_lists: &MapIndexes) -> Result<TypePtr> {
    let converted = ArrowSchemaConverter::new().convert(&Schema::new(stored.to_vec()))?;
    let mut annotator = Annotator { as_lists, maps: 0 };
    let fields = annotator.fields(stored, converted.root_schema().get_fields())?;
    Ok(Arc::new(Type::group_type_builder(converted.name()).with_fields(fields).build()?))
}

/// Adds the logical types that the library's conversion does not know.
struct Annotator<'a> {
    as_lists: &'a MapIndexes,
    /// How many maps have been passed.
    maps: usize,
}

impl Annotator<'_> {
    fn fields(&mut self, fields: &[FieldRef], types: &[TypePtr]) -> Result<Vec<TypePtr>> {
        fields.iter().zip(types).map(|(field, converted)| self.field(field, converted)).collect()
    }

    fn field(&mut self, field: &Field, converted: &TypePtr) -> Result<TypePtr> {
        let info = converted.get_basic_info();
        let mut logical = logical_type(field);
        if let Type::PrimitiveType { physical_type, type_length, .. } = **converted {
            if logical.is_none() {
                return Ok(converted.clone());
            }
            let builder = Type::primitive_type_builder(info.name(), physical_type)
                .with_repetition(info.repetition())
                .with_id(info.has_id().then(|| info.id()))
                .with_length(type_length);
            return Ok(Arc::new(builder.with_logical_type(logical).build()?));
        }
        let inner = converted.get_fields();
        let fields = match field.data_type() {
            DataType::Struct(fields) => self.fields(fields, inner)?,
            DataType::Map(entries, _) => {
                // The levels are the same: in a list, a repeated group of several fields is itself the item.
                logical = self.as_lists.contains(&self.maps).then_some(LogicalType::List);
                self.maps += 1;
                vec![self.field(entries, &inner[0])?]
            }
            list => vec![regrouped(&inner[0], self.fields(children(list), inner[0].get_fields())?, None)?],
        };
        regrouped(converted, fields, logical.or_else(|| info.logical_type_ref().cloned()))
    }
}

/// A group with the name, repetition and id of `group`.
fn regrouped(group: &Type, fields: Vec<TypePtr>, logical: Option<LogicalType>) -> Result<TypePtr> {
    let info = group.get_basic_info();
    let mut builder = Type::group_type_builder(info.name()).with_id(info.has_id().then(|| info.id()));
    if info.has_repetition() {
        builder = builder.with_repetition(info.repetition());
    }
    Ok(Arc::new(builder.with_fields(fields).with_logical_type(logical).build()?))
}

/// For each of the schema's columns, a schema with only the path down to it.
pub(super) fn single_column_schemas(schema: &TypePtr) -> Result<Vec<TypePtr>> {
    if schema.is_primitive() {
        return Ok(vec![schema.clone()]);
    }
    let mut schemas = Vec::new();
    for field in schema.get_fields() {
        for path in single_column_schemas(field)? {
            schemas.push(regrouped(schema, vec![path], None)?);
        }
    }
    Ok(schemas)
}

/// The file's metadata: the Arrow schema, and the table's own pairs for readers that know nothing of Arrow.
pub(super) fn key_values(schema: &Schema, as_lists: &MapIndexes) -> Vec<KeyValue> {
    let mut maps = 0;
    let fields: Vec<_> = schema.fields().iter().map(|field| declared_field(field, as_lists, &mut maps)).collect();
    let declared = Schema::new_with_metadata(fields, schema.metadata().clone());
    let mut pairs = vec![KeyValue::new(ARROW_SCHEMA_META_KEY.to_owned(), encode_arrow_schema(&declared))];
    // Metadata that was copied from another file may hold that file's schema, which readers would take for this one's.
    let own = schema.metadata().iter().filter(|(key, _)| key.as_str() != ARROW_SCHEMA_META_KEY);
    pairs.extend(own.map(|(key, value)| KeyValue::new(key.clone(), value.clone())));
    pairs
}

/// The field as the stored Arrow schema has it. Its shape must be that of the Parquet schema.
fn declared_field(field: &FieldRef, as_lists: &MapIndexes, maps: &mut usize) -> FieldRef {
    let data_type = field.data_type();
    if let Some(values) = decoded_type(data_type) {
        return declared_field(&retyped(field, values.clone()), as_lists, maps);
    }
    let is_map = matches!(data_type, DataType::Map(..));
    let is_list = is_map && as_lists.contains(maps);
    *maps += usize::from(is_map);
    let inner: Vec<_> = children(data_type).iter().map(|child| declared_field(child, as_lists, maps)).collect();
    retyped(field, if is_list { DataType::List(inner[0].clone()) } else { with_children(data_type, inner) })
}
