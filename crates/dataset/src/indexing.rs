//! Arrow columns as the text that the index reads, and indexing files that exist already.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema};
use tatami_file::SectionKind;
use tatami_runtime::{Error, Result, Unit};
use tatami_search::{Index, IndexBuilder, IndexSpec, TextRows};
use tatami_storage::{Entry, Output, Paged};

use crate::{Dataset, Fragment};

/// Whether a column of this type can be indexed: strings, lists of them, or nothing but nulls.
pub fn is_text(data_type: &DataType) -> bool {
    match data_type {
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View | DataType::Null => true,
        DataType::Dictionary(_, values) => is_text(values),
        other => list_item(other).is_some_and(|item| is_text(item.data_type())),
    }
}

fn list_item(data_type: &DataType) -> Option<&Field> {
    use DataType::{FixedSizeList, LargeList, LargeListView, List, ListView};
    match data_type {
        List(item) | LargeList(item) | FixedSizeList(item, _) | ListView(item) | LargeListView(item) => Some(item),
        _ => None,
    }
}

/// Fails unless every field of `spec` is a text column of `schema`.
pub fn check_indexable(spec: &IndexSpec, schema: &Schema) -> Result<()> {
    for name in spec.fields.iter().map(|field| &field.name) {
        let names = schema.fields().iter().map(|field| field.name().as_str());
        let data_type = schema.field_with_name(name).map_err(|_| Error::unknown_column(name, names))?.data_type();
        if !is_text(data_type) {
            return Err(Error::usage(format_args!("column {name:?} holds {data_type}, so it cannot be indexed"))
                .with_hint("strings and lists of strings can; --where filters by the other columns"));
        }
    }
    Ok(())
}

/// The indexed columns of a batch, in the order of the index's fields.
pub(crate) struct BatchText {
    rows: usize,
    columns: Vec<Option<ArrayRef>>,
}

impl BatchText {
    /// A field that the batch lacks has no text.
    pub fn new(batch: &RecordBatch, spec: &IndexSpec) -> Result<Self> {
        let column =
            |name| batch.column_by_name(name).map(|array| cast(array, &readable(array.data_type()))).transpose();
        let columns = spec.fields.iter().map(|field| column(&field.name)).collect::<Result<_, _>>()?;
        Ok(Self { rows: batch.num_rows(), columns })
    }

    /// Every string of a row, with its field.
    pub fn texts(&self, row: usize) -> Vec<(usize, &str)> {
        let mut texts = Vec::new();
        for (field, column) in self.columns.iter().enumerate() {
            column.iter().for_each(|array| each_string(array, row, &mut |text| texts.push((field, text))));
        }
        texts
    }
}

/// Visits every string of a column that [`is_text`].
pub fn strings_of(column: &dyn Array, visit: &mut dyn FnMut(&str)) -> Result<()> {
    let column = cast(column, &readable(column.data_type()))?;
    (0..column.len()).for_each(|row| each_string(&column, row, &mut |text| visit(text)));
    Ok(())
}

/// The nearest type that `each_string` reads. Casting to it copies no text.
fn readable(data_type: &DataType) -> DataType {
    match (data_type, list_item(data_type)) {
        (DataType::Utf8 | DataType::LargeUtf8, _) => data_type.clone(),
        (_, Some(item)) => DataType::new_large_list(readable(item.data_type()), true),
        _ => DataType::Utf8View,
    }
}

fn each_string<'a>(array: &'a dyn Array, row: usize, visit: &mut dyn FnMut(&'a str)) {
    match array.data_type() {
        _ if array.is_null(row) => {}
        DataType::Utf8 => visit(array.as_string::<i32>().value(row)),
        DataType::LargeUtf8 => visit(array.as_string::<i64>().value(row)),
        DataType::Utf8View => visit(array.as_string_view().value(row)),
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
        for array in self.columns.iter().flatten() {
            (0..self.rows).for_each(|row| each_string(array, row, &mut |text| bytes += text.len()));
        }
        bytes
    }

    fn visit(&self, row: usize, field: usize, element: &mut dyn FnMut(&str)) {
        if let Some(array) = &self.columns[field] {
            each_string(array, row, &mut |text| element(text));
        }
    }
}

impl Dataset {
    /// Replaces the index of each file, one whole file at a time, or a collection's in one commit.
    /// The columns are copied, not encoded again.
    pub fn reindex(&self, spec: &IndexSpec) -> Result<()> {
        check_indexable(spec, self.schema()).map_err(|error| error.at(self.location()))?;
        if let Some(snapshot) = self.snapshot() {
            return snapshot.reindex(spec, &self.resources);
        }
        for fragment in self.fragments() {
            self.copy_with_index(fragment, spec, fragment.location().create(true)?)?;
        }
        Ok(())
    }

    /// Writes a fragment's file to `output`, with a new index.
    pub(crate) fn copy_with_index(&self, fragment: &Fragment, spec: &IndexSpec, output: Output) -> Result<Entry> {
        let reader = fragment.reader()?;
        let index = self.build_index(fragment, spec)?;
        let mut closing = reader.copy_columns(output, true, &self.resources)?;
        closing.add_section(SectionKind::Search, |out| index.finish(out))?;
        reader.object().check_unchanged()?;
        closing.commit()
    }

    /// The same dataset with an index that lives in memory, and changes no file.
    pub fn with_temporary_index(&self, spec: &IndexSpec) -> Result<Self> {
        check_indexable(spec, self.schema()).map_err(|error| error.at(self.location()))?;
        let indexed = |fragment: &Fragment| {
            let mut body = Vec::new();
            let head = self.build_index(fragment, spec)?.finish(&mut body)?;
            fragment.with_index(Index::open(Paged::from_bytes(&body)?, &head)?)
        };
        let fragments = self.fragments().iter().map(indexed).collect::<Result<_>>()?;
        let key = self.key().map(str::to_owned);
        Ok(Self::from_fragments(self.location().clone(), self.schema().clone(), key, fragments, &self.resources))
    }

    fn build_index(&self, fragment: &Fragment, spec: &IndexSpec) -> Result<IndexBuilder> {
        self.resources.begin(
            &format!("indexing {}", fragment.location().name()),
            Some(fragment.stored_rows()),
            Unit::Items,
        );
        let mut builder = IndexBuilder::new(spec.clone(), &self.resources.share(55))?;
        for text in self.stored_text(fragment, spec)? {
            builder.push(text?)?;
        }
        Ok(builder)
    }

    /// The text of every row of a fragment's file, deleted or not.
    pub(crate) fn stored_text(
        &self,
        fragment: &Fragment,
        spec: &IndexSpec,
    ) -> Result<impl Iterator<Item = Result<Arc<dyn TextRows>>> + use<>> {
        let reader = fragment.reader()?;
        let whole = vec![Fragment::from_reader(reader.clone())];
        let resources = self.resources.share(30);
        let file = Self::from_fragments(fragment.location().clone(), reader.schema().clone(), None, whole, &resources);
        let names = spec.fields.iter().map(|field| &field.name);
        let batches = file.scan().columns(names.filter(|name| file.schema().index_of(name).is_ok())).batches()?;
        let spec = spec.clone();
        Ok(batches.map(move |batch| {
            let batch = batch?;
            resources.advance(batch.num_rows() as u64);
            Ok(Arc::new(BatchText::new(&batch, &spec)?) as _)
        }))
    }
}
