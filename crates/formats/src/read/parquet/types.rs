//! The types that a Parquet file's columns are given, and those that the library decodes them as on the way.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, Field, FieldRef, Fields, IntervalUnit, Schema, SchemaRef, TimeUnit};
use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, parquet_to_arrow_schema};
use parquet::basic::{ConvertedType, LogicalType};
use parquet::errors::ParquetError;
use parquet::file::metadata::FileMetaData;
use parquet::schema::types::{BasicTypeInfo, SchemaDescPtr, SchemaDescriptor, Type, TypePtr};
use tatami_runtime::{Resources, Result};

use super::footer::{ParquetFooter, damaged};
use crate::cell::cast_exactly;
use crate::logical::{self, INTERVAL_BYTES};
use crate::nested::{children, is_leaf, leaves, map_leaf_arrays, map_leaf_fields, retyped, with_children};
use crate::read::InputSource;

const FULL_INTERVAL: DataType = DataType::Interval(IntervalUnit::MonthDayNano);

pub(super) struct ParquetTypes {
    /// What batches are converted to.
    pub schema: SchemaRef,
    /// The file's schema, with bare bytes in place of the intervals that the library would cut short.
    pub decoded_schema: SchemaDescPtr,
}

impl ParquetTypes {
    pub fn new(footer: &ParquetFooter, source: &InputSource, resources: &Resources) -> Result<Self> {
        let file = &footer.file;
        let stored = file.schema_descr();
        let plain = parquet_to_arrow_schema(stored, file.key_value_metadata()).map_err(damaged)?;
        let declared = declared_schema(file);
        let mut declared = declared.as_ref().map(|schema| leaves(schema.fields())).unwrap_or_default();
        if declared.len() != stored.num_columns() {
            declared.clear();
        }
        let beyond_nanoseconds = footer.leaves_beyond_nanoseconds(source, resources)?;
        let fields = map_leaf_fields(plain.fields(), |leaf, field| {
            let declared = declared.get(leaf).map(|field| field.data_type());
            let info = stored.columns()[leaf].self_type().get_basic_info();
            Arc::new(leaf_field(field, info, declared, beyond_nanoseconds.contains(&leaf)))
        });
        let fields = with_marked_groups(&fields, stored.root_schema());

        let all_leaves = leaves(&fields).into_iter().enumerate();
        let intervals = all_leaves.filter(|(_, field)| *field.data_type() == FULL_INTERVAL).map(|(leaf, _)| leaf);
        let intervals: BTreeSet<usize> = intervals.collect();
        let decoded_schema = if intervals.is_empty() {
            file.schema_descr_ptr()
        } else {
            Arc::new(SchemaDescriptor::new(as_bytes(&stored.root_schema_ptr(), &intervals, &mut 0).map_err(damaged)?))
        };
        Ok(Self { schema: Arc::new(Schema::new_with_metadata(fields, plain.metadata().clone())), decoded_schema })
    }

    /// What the library is asked to decode. The text of the leaves that are `large` comes as views of its pages.
    pub fn decoded_fields(&self, is_large: impl Fn(usize) -> bool) -> Fields {
        map_leaf_fields(self.schema.fields(), |leaf, field| {
            let decoded = match field.data_type() {
                DataType::Utf8 | DataType::LargeUtf8 if is_large(leaf) => DataType::Utf8View,
                DataType::Binary | DataType::LargeBinary if is_large(leaf) => DataType::BinaryView,
                // The library refuses a dictionary that uses all its keys.
                DataType::Dictionary(key, values) if key.primitive_width() < Some(4) => {
                    DataType::Dictionary(Box::new(DataType::Int32), values.clone())
                }
                &FULL_INTERVAL => DataType::FixedSizeBinary(INTERVAL_BYTES),
                _ => return field.clone(),
            };
            retyped(field, decoded)
        })
    }
}

/// A decoded column in the type of `field`.
pub(super) fn convert(field: &Field, decoded: &ArrayRef) -> Result<ArrayRef> {
    map_leaf_arrays(field, decoded, &mut |leaf, array| match (array.data_type(), leaf.data_type()) {
        (from, to) if from == to => Ok(array.clone()),
        (DataType::FixedSizeBinary(_), &FULL_INTERVAL) => {
            Ok(Arc::new(logical::intervals_from_bytes(array.as_fixed_size_binary())))
        }
        (_, to) => cast_exactly(array, to),
    })
}

/// The Arrow schema that the writer stored, if it did.
fn declared_schema(file: &FileMetaData) -> Option<Schema> {
    let pair = file.key_value_metadata()?.iter().rfind(|pair| pair.key == ARROW_SCHEMA_META_KEY)?;
    let bytes = BASE64_STANDARD.decode(pair.value.as_ref()?).ok()?;
    arrow::ipc::convert::try_schema_from_ipc_buffer(&bytes).ok()
}

/// Mends what the library made of a column. `declared` is the column's type in the writer's Arrow schema.
fn leaf_field(
    field: &Field,
    stored: &BasicTypeInfo,
    declared: Option<&DataType>,
    is_beyond_nanoseconds: bool,
) -> Field {
    let field = logical::marked(field.clone(), stored);
    let is_enum =
        stored.converted_type() == ConvertedType::ENUM || stored.logical_type_ref() == Some(&LogicalType::Enum);
    let is_utc_time = matches!(stored.logical_type_ref(), Some(LogicalType::Time(time)) if time.is_adjusted_to_u_t_c);
    match (field.data_type().clone(), declared) {
        (DataType::Timestamp(TimeUnit::Nanosecond, zone), _) if is_beyond_nanoseconds => {
            field.with_data_type(DataType::Timestamp(TimeUnit::Microsecond, zone))
        }
        // The library forgets the zone where the writer changed the unit, as it must for seconds.
        (DataType::Timestamp(unit, Some(_)), Some(DataType::Timestamp(_, Some(zone)))) => {
            field.with_data_type(DataType::Timestamp(unit, Some(zone.clone())))
        }
        (DataType::Interval(_), Some(DataType::Interval(IntervalUnit::YearMonth | IntervalUnit::DayTime))) => field,
        _ if stored.converted_type() == ConvertedType::INTERVAL => field.with_data_type(FULL_INTERVAL),
        (DataType::Binary, None) if is_enum => field.with_data_type(DataType::Utf8),
        // Arrow's writers long said UTC of every time, though Arrow's times have no zone.
        (_, None) if is_utc_time => logical::in_utc(field),
        // Only of text and binary does a file keep the categories' order. Others come in the order of the rows.
        (DataType::Dictionary(_, values), _) if !values.is_string() && !values.is_binary() => {
            field.with_dict_is_ordered(false)
        }
        _ => field,
    }
}

/// Marks the structs whose Parquet groups have a logical type, such as VARIANT.
fn with_marked_groups(fields: &Fields, root: &Type) -> Fields {
    /// Lists and maps have different levels in the two schemas, so a group is known by a leaf directly inside it.
    type Groups<'a> = HashMap<usize, &'a BasicTypeInfo>;

    fn find<'a>(group: &'a Type, next_leaf: &mut usize, found: &mut Groups<'a>) {
        let info = group.get_basic_info();
        for child in group.get_fields() {
            if child.is_group() {
                find(child, next_leaf, found);
                continue;
            }
            if matches!(info.logical_type_ref(), Some(LogicalType::Variant(_) | LogicalType::File)) {
                found.insert(*next_leaf, info);
            }
            *next_leaf += 1;
        }
    }

    fn mark(field: &FieldRef, next_leaf: &mut usize, groups: &Groups<'_>) -> FieldRef {
        if is_leaf(field.data_type()) {
            *next_leaf += 1;
            return field.clone();
        }
        let mut own_group = None;
        let mut inner = Vec::new();
        for child in children(field.data_type()) {
            if is_leaf(child.data_type()) {
                own_group = own_group.or(groups.get(next_leaf));
            }
            inner.push(mark(child, next_leaf, groups));
        }
        let field = field.as_ref().clone().with_data_type(with_children(field.data_type(), inner));
        Arc::new(match own_group {
            Some(group) => logical::marked(field, group),
            None => field,
        })
    }

    let mut groups = Groups::new();
    find(root, &mut 0, &mut groups);
    let mut next_leaf = 0;
    fields.iter().map(|field| mark(field, &mut next_leaf, &groups)).collect()
}

/// `stored`, with no annotation on the `intervals` among its leaves.
fn as_bytes(stored: &TypePtr, intervals: &BTreeSet<usize>, next_leaf: &mut usize) -> Result<TypePtr, ParquetError> {
    let info = stored.get_basic_info();
    if stored.is_group() {
        let fields = stored.get_fields().iter().map(|field| as_bytes(field, intervals, next_leaf));
        return Ok(Arc::new(Type::GroupType { basic_info: info.clone(), fields: fields.collect::<Result<_, _>>()? }));
    }
    *next_leaf += 1;
    if !intervals.contains(&(*next_leaf - 1)) {
        return Ok(stored.clone());
    }
    let bytes = Type::primitive_type_builder(info.name(), stored.get_physical_type()).with_length(INTERVAL_BYTES);
    Ok(Arc::new(bytes.with_repetition(info.repetition()).build()?))
}
