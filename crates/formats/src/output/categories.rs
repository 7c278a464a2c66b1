//! One list of categories for a column whose batches each bring their own dictionary.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int32Array, RecordBatch, make_array, new_empty_array};
use arrow::compute::{filter, is_not_null, take};
use arrow::datatypes::{DataType, Field, FieldRef, Int32Type, Schema, SchemaRef};
use arrow::row::{RowConverter, SortField};
use foldhash::HashMap;
use tatami_codec::{MergedDictionaries, raw_bytes};
use tatami_runtime::{Error, Result};

use crate::batch;
use crate::cell::cast_exactly;
use crate::nested::{leaves, map_leaf_arrays, map_leaf_fields, retyped};

/// Dictionaries are merged all at once if they can be, since the order of two values may only show in a late one.
const VALUES_BEFORE_MERGING: usize = 1 << 16;

fn is_same(a: &ArrayRef, b: &ArrayRef) -> bool {
    Arc::ptr_eq(a, b) || a.to_data().ptr_eq(&b.to_data()) || a == b
}

/// The dictionaries that one field has had so far.
#[derive(Default)]
pub(super) struct Dictionaries {
    distinct: Vec<ArrayRef>,
    /// How many values all but the first have.
    later_values: usize,
}

impl Dictionaries {
    pub fn add(&mut self, values: &ArrayRef) -> Result<()> {
        let Some(first) = self.distinct.first() else {
            self.distinct.push(values.clone());
            return Ok(());
        };
        let limit = first.len().max(VALUES_BEFORE_MERGING);
        if self.distinct.last().is_some_and(|last| is_same(last, values)) {
            return Ok(());
        }
        self.distinct.push(values.clone());
        self.later_values += values.len() + 1;
        if self.later_values > limit {
            *self = Self { distinct: vec![self.merged()?], later_values: 0 };
        }
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        self.distinct.iter().map(|values| raw_bytes(values, 0..values.len())).sum()
    }

    fn merged(&self) -> Result<ArrayRef> {
        Ok(MergedDictionaries::new(&self.distinct.iter().collect::<Vec<_>>())?.values)
    }

    /// Every value but null, once, in an order that agrees with each dictionary's own if there is one.
    pub fn finish(self, value_type: &DataType) -> Result<CategoryList> {
        let merged = if self.distinct.is_empty() { new_empty_array(value_type) } else { self.merged()? };
        let values = filter(&merged, &is_not_null(&merged)?)?;
        let converter = RowConverter::new(vec![SortField::new(value_type.clone())])?;
        let rows = converter.convert_columns(std::slice::from_ref(&values))?;
        let places = rows.iter().map(|row| row.data().into()).zip(0..).collect();
        Ok(CategoryList { values, converter, places, latest: None })
    }
}

/// The categories of one field.
pub(super) struct CategoryList {
    pub values: ArrayRef,
    converter: RowConverter,
    places: HashMap<Box<[u8]>, i32>,
    /// The last dictionary that was looked up, and the place of each of its values.
    latest: Option<(ArrayRef, Int32Array)>,
}

impl CategoryList {
    /// For each row of a dictionary array, the place of its value in the list.
    pub fn keys_of(&mut self, array: &dyn Array) -> Result<Int32Array> {
        let dictionary = array.as_any_dictionary();
        let places = match self.latest.take() {
            Some((values, places)) if is_same(&values, dictionary.values()) => places,
            _ => {
                let rows = self.converter.convert_columns(std::slice::from_ref(dictionary.values()))?;
                rows.iter().map(|row| self.places.get(row.data()).copied()).collect()
            }
        };
        let keys = take(&places, dictionary.keys(), None)?;
        self.latest = Some((dictionary.values().clone(), places));
        Ok(keys.as_primitive::<Int32Type>().clone())
    }
}

/// Collects the categories of a table's dictionary columns, at any depth, in a first pass over its rows.
pub struct Categories {
    schema: SchemaRef,
    is_chosen: fn(&Field) -> bool,
    columns: Vec<usize>,
    /// One for each chosen leaf.
    found: Vec<Dictionaries>,
}

impl Categories {
    /// For the dictionaries whose order has a meaning.
    pub fn ordered(schema: &SchemaRef) -> Self {
        Self::new(schema, |field| field.dict_is_ordered() == Some(true))
    }

    pub(super) fn all(schema: &SchemaRef) -> Self {
        Self::new(schema, |field| matches!(field.data_type(), DataType::Dictionary(..)))
    }

    fn new(schema: &SchemaRef, is_chosen: fn(&Field) -> bool) -> Self {
        let mut columns = Vec::new();
        let mut found = Vec::new();
        for (column, field) in schema.fields().iter().enumerate() {
            let chosen = leaves(std::slice::from_ref(field)).into_iter().filter(|leaf| is_chosen(leaf)).count();
            columns.extend((chosen > 0).then_some(column));
            found.resize_with(found.len() + chosen, Dictionaries::default);
        }
        Self { schema: schema.clone(), is_chosen, columns, found }
    }

    /// The places of the columns that have such dictionaries.
    pub fn columns(&self) -> &[usize] {
        &self.columns
    }

    /// Takes in a batch that has only the [`Categories::columns`].
    pub fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut found = self.found.iter_mut();
        for (&column, array) in self.columns.iter().zip(batch.columns()) {
            map_leaf_arrays(self.schema.field(column), array, &mut |leaf, array| {
                if (self.is_chosen)(leaf)
                    && let (Some(found), Some(dictionary)) = (found.next(), array.as_any_dictionary_opt())
                {
                    found.add(dictionary.values())?;
                }
                Ok(array.clone())
            })?;
        }
        Ok(())
    }

    pub(super) fn bytes(&self) -> usize {
        self.found.iter().map(Dictionaries::bytes).sum()
    }

    /// Ends the first pass.
    pub fn finish(self) -> Result<Recoder> {
        let Self { schema, is_chosen, columns, found } = self;
        let mut lists = Vec::new();
        for (leaf, found) in leaves(schema.fields()).into_iter().filter(|leaf| is_chosen(leaf)).zip(found) {
            if let DataType::Dictionary(_, value_type) = leaf.data_type() {
                lists.push(found.finish(value_type)?);
            }
        }
        let mut counts = lists.iter().map(|list| list.values.len());
        let fields = map_leaf_fields(schema.fields(), |_, leaf| match is_chosen(leaf).then(|| counts.next()) {
            Some(Some(count)) => with_keys_for(count, leaf),
            _ => leaf.clone(),
        });
        let schema = Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()));
        Ok(Recoder { schema, is_chosen, columns, lists })
    }
}

/// The dictionary field, with wider keys if its own cannot number `count` values.
fn with_keys_for(count: usize, field: &FieldRef) -> FieldRef {
    let DataType::Dictionary(keys, values) = field.data_type() else { return field.clone() };
    let capacity = match **keys {
        DataType::Int8 => 1 << 7,
        DataType::UInt8 => 1 << 8,
        DataType::Int16 => 1 << 15,
        DataType::UInt16 => 1 << 16,
        _ => usize::MAX,
    };
    if count <= capacity {
        return field.clone();
    }
    retyped(field, DataType::Dictionary(Box::new(DataType::Int32), values.clone()))
}

/// Gives every batch of a table the same dictionaries, in a second pass over its rows.
pub struct Recoder {
    schema: SchemaRef,
    is_chosen: fn(&Field) -> bool,
    columns: Vec<usize>,
    lists: Vec<CategoryList>,
}

impl Recoder {
    /// The table's schema, with wider keys where the categories of all batches together need them.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// The same rows in [`Recoder::schema`].
    pub fn recode(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        let mut arrays = batch.columns().to_vec();
        let mut lists = self.lists.iter_mut();
        for &column in &self.columns {
            arrays[column] = map_leaf_arrays(self.schema.field(column), &arrays[column], &mut |leaf, array| {
                if (self.is_chosen)(leaf)
                    && let (Some(list), DataType::Dictionary(key_type, _)) = (lists.next(), leaf.data_type())
                {
                    let keys = list.keys_of(array)?;
                    // A value that the first pass did not see has no key, and must not pass for a null.
                    if keys.null_count() != array.logical_null_count() {
                        return Err(Error::input("the input changed while it was being read"));
                    }
                    let keys = cast_exactly(&keys, key_type)?.to_data().into_builder();
                    let data = keys.data_type(leaf.data_type().clone()).child_data(vec![list.values.to_data()]);
                    return Ok(make_array(data.build()?));
                }
                Ok(array.clone())
            })?;
        }
        batch::assemble(self.schema.clone(), arrays, batch.num_rows())
    }
}
