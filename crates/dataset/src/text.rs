//! Arrow columns as the text that the index reads.
//!
//! An indexed field is a column, or a path into one through structs and lists, such as `links.anchor`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, LargeListArray, RecordBatch, StructArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema};
use tatami_expr::ColumnPath;
use tatami_expr::schema::list_item;
use tatami_runtime::{Error, Message, Result, message, option};
use tatami_search::{IndexSpec, TextRows};

/// Whether values of this type can be indexed: strings, lists of them, or nothing but nulls.
fn is_text(data_type: &DataType) -> bool {
    match within_lists(data_type) {
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View | DataType::Null => true,
        DataType::Dictionary(_, values) => is_text(values),
        _ => false,
    }
}

fn within_lists(data_type: &DataType) -> &DataType {
    list_item(data_type).map_or(data_type, |item| within_lists(item.data_type()))
}

/// The path to the indexed field `name`, and its type. Unlike a filter's, it may lead through lists.
fn resolve<'a>(fields: &'a Fields, name: &str) -> Option<(ColumnPath, &'a DataType)> {
    ColumnPath::named(fields, name, within_lists)
}

/// Which column holds the indexed field `name`.
pub fn column_of_field(schema: &Schema, name: &str) -> Option<usize> {
    resolve(schema.fields(), name).map(|(path, _)| path.column)
}

/// Whether the indexed field `name` lies in a list.
pub(crate) fn is_in_list(schema: &Schema, name: &str) -> bool {
    let outside_lists = ColumnPath::named(schema.fields(), name, |data_type| data_type);
    outside_lists.is_none_or(|(_, data_type)| list_item(data_type).is_some())
}

/// The columns that hold the fields of `spec`, each once.
pub(crate) fn indexed_columns(schema: &Schema, spec: &IndexSpec) -> Vec<usize> {
    let mut columns: Vec<usize> = spec.fields.iter().filter_map(|field| column_of_field(schema, &field.name)).collect();
    columns.sort_unstable();
    columns.dedup();
    columns
}

/// Every column and path that can be indexed.
pub fn text_fields(fields: &Fields) -> Vec<String> {
    let paths = |field: &FieldRef| match within_lists(field.data_type()) {
        DataType::Struct(children) => {
            text_fields(children).iter().map(|rest| format!("{}.{rest}", field.name())).collect()
        }
        other => Vec::from_iter(is_text(other).then(|| field.name().clone())),
    };
    fields.iter().flat_map(paths).collect()
}

/// Fails unless every field of `spec` is text in `schema`.
pub fn check_indexable(spec: &IndexSpec, schema: &Schema) -> Result<()> {
    for name in spec.fields.iter().map(|field| &field.name) {
        let Some((_, data_type)) = resolve(schema.fields(), name) else {
            let paths = text_fields(schema.fields());
            let known = schema.fields().iter().map(|field| field.name()).chain(&paths);
            return Err(Error::unknown_column(name, known.map(String::as_str)));
        };
        if !is_text(data_type) {
            let hint = match text_fields(&vec![Field::new(name, data_type.clone(), true)].into()).first() {
                Some(path) => format!("name the text within it, such as {path}").into(),
                None => Message::from("strings and lists of strings can")
                    .and(message![option("where"), " filters by the other columns"]),
            };
            return Err(Error::usage(format_args!("column {name:?} holds {data_type}, so it cannot be indexed"))
                .with_hint(hint));
        }
    }
    Ok(())
}

/// The indexed fields of a batch, in the order of the index.
pub(crate) struct BatchText {
    rows: usize,
    fields: Vec<Option<ArrayRef>>,
}

impl BatchText {
    /// A field that the batch lacks has no text.
    pub fn new(batch: &RecordBatch, spec: &IndexSpec) -> Result<Self> {
        let fields = spec.fields.iter().map(|field| field_of(batch, &field.name)).collect::<Result<_>>()?;
        Ok(Self { rows: batch.num_rows(), fields })
    }

    /// Every string of a row, with its field.
    pub fn texts(&self, row: usize) -> Vec<(usize, &str)> {
        let mut texts = Vec::new();
        for (field, column) in self.fields.iter().enumerate() {
            if let Some(array) = column {
                each_string(array, row, &mut |text| texts.push((field, text)));
            }
        }
        texts
    }
}

/// Visits every string of one of the batch's [`text_fields`].
pub fn strings_of(batch: &RecordBatch, name: &str, visit: &mut dyn FnMut(&str)) -> Result<()> {
    if let Some(array) = field_of(batch, name)? {
        (0..array.len()).for_each(|row| each_string(&array, row, &mut |text| visit(text)));
    }
    Ok(())
}

fn field_of(batch: &RecordBatch, name: &str) -> Result<Option<ArrayRef>> {
    let path = resolve(batch.schema_ref().fields(), name);
    path.map(|(path, _)| readable(batch.column(path.column), &path.fields)).transpose()
}

/// The text at the end of `steps`, in the types that [`each_string`] reads. No text is copied.
fn readable(array: &ArrayRef, steps: &[usize]) -> Result<ArrayRef> {
    let field_for = |inner: &ArrayRef| Arc::new(Field::new_list_field(inner.data_type().clone(), true));
    Ok(match (list_item(array.data_type()), steps, array.data_type()) {
        (Some(item), ..) => {
            let list = cast(array, &DataType::LargeList(item.clone()))?;
            let (_, offsets, values, nulls) = list.as_list::<i64>().clone().into_parts();
            let values = readable(&values, steps)?;
            Arc::new(LargeListArray::try_new(field_for(&values), offsets, values, nulls)?)
        }
        // The struct stays, for its nulls: its child may have values under them.
        (None, [step, rest @ ..], _) => {
            let child = readable(array.as_struct().column(*step), rest)?;
            Arc::new(StructArray::try_new([field_for(&child)].into(), vec![child], array.nulls().cloned())?)
        }
        (None, [], DataType::Utf8 | DataType::LargeUtf8) => array.clone(),
        (None, [], _) => cast(array, &DataType::Utf8View)?,
    })
}

fn each_string<'a>(array: &'a dyn Array, row: usize, visit: &mut dyn FnMut(&'a str)) {
    match array.data_type() {
        _ if array.is_null(row) => {}
        DataType::Utf8 => visit(array.as_string::<i32>().value(row)),
        DataType::LargeUtf8 => visit(array.as_string::<i64>().value(row)),
        DataType::Utf8View => visit(array.as_string_view().value(row)),
        DataType::Struct(_) => each_string(array.as_struct().column(0), row, visit),
        _ => {
            let list = array.as_list::<i64>();
            let items = list.offsets()[row] as usize..list.offsets()[row + 1] as usize;
            items.for_each(|item| each_string(list.values(), item, visit));
        }
    }
}

impl TextRows for BatchText {
    fn rows(&self) -> usize {
        self.rows
    }

    fn bytes(&self) -> usize {
        // Not the size of the buffers, which a slice of string views shares with all its other rows.
        let mut bytes = 0;
        for array in self.fields.iter().flatten() {
            (0..self.rows).for_each(|row| each_string(array, row, &mut |text| bytes += text.len()));
        }
        bytes
    }

    fn visit(&self, row: usize, field: usize, element: &mut dyn FnMut(&str)) {
        if let Some(array) = &self.fields[field] {
            each_string(array, row, &mut |text| element(text));
        }
    }
}
