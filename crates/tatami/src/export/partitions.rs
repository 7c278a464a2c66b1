//! Groups rows by the Hive-style folder, such as `lang=en/`, that they belong in.
//!
//! The rows are sorted by their partition, so that the partitions can be written one after another. However many there
//! are, few files are open.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, RecordBatch, UInt32Array};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use tatami_expr::Partition;
use tatami_expr::schema::{RowChange, restate};
use tatami_file::Sorter;
use tatami_formats::TextValues;
use tatami_runtime::{message, option};

use crate::table::CategoryKeeper;
use crate::{Error, Place, Resources, Result, Rows};

/// More are nearly always a mistake, such as a column of URLs, and would take hours and every inode.
const MAX_PARTITIONS: usize = 100_000;
/// The longest name that common file systems take.
const MAX_NAME_BYTES: usize = 255;

/// The rows of one folder.
pub(super) struct PartitionRows {
    /// Its path, with a slash at the end.
    pub path: String,
    pub rows: u64,
}

/// The columns to partition by, checked against a table's.
pub(super) struct Partitioning {
    by: Vec<usize>,
    /// The columns that the files hold.
    kept: Vec<usize>,
}

impl Partitioning {
    /// Unless the files `keep_columns`, only the names of the folders hold those.
    pub fn new(schema: &Schema, names: &[String], keep_columns: bool) -> Result<Self> {
        let mut by = Vec::new();
        for name in names {
            let known = schema.fields().iter().map(|field| field.name().as_str());
            let column = schema.index_of(name).map_err(|_| Error::unknown_column(name, known))?;
            let data_type = schema.field(column).data_type();
            if name.is_empty() || !can_name_folders(data_type) {
                return Err(Error::usage(format_args!("column {name:?} of type {data_type} cannot name folders"))
                    .with_hint("partition by text, numbers, booleans or dates"));
            }
            if by.contains(&column) {
                return Err(Error::usage(message![option("partition_by"), format!(" names {name:?} twice")]));
            }
            by.push(column);
        }
        let kept: Vec<_> = (0..schema.fields().len()).filter(|column| keep_columns || !by.contains(column)).collect();
        if kept.is_empty() {
            return Err(Error::usage(message![option("partition_by"), " leaves no column for the files"]));
        }
        Ok(Self { by, kept })
    }

    /// Reads all of `rows`, and gives them back one partition after another, each in the order that it came in.
    pub fn group(&self, rows: &mut Rows, resources: &Resources) -> Result<(Vec<PartitionRows>, Rows)> {
        let fields = rows.schema().project(&self.kept)?.fields;
        let schema = SchemaRef::new(restate(rows.schema(), fields, RowChange::Changed));
        let mut fields = schema.fields().to_vec();
        fields.push(Arc::new(Field::new("partition", DataType::UInt32, false)));
        let numbered = SchemaRef::new(Schema::new_with_metadata(fields, schema.metadata().clone()));

        let mut sorter = Sorter::new(numbered.clone(), self.kept.len(), resources)?;
        let mut categories = CategoryKeeper::new(&schema);
        let mut found = FoundPartitions::default();
        for batch in rows {
            let batch = batch?;
            let kept = batch.project(&self.kept)?;
            categories.add(&kept)?;
            let mut columns = kept.columns().to_vec();
            columns.push(Arc::new(found.numbers(&batch.project(&self.by)?)?));
            sorter.push(RecordBatch::try_new(numbered.clone(), columns)?)?;
        }
        let sorted = sorter.finish()?.map(|batch| {
            let mut batch = batch?;
            batch.remove_column(batch.num_columns() - 1);
            Ok(batch)
        });
        let total = found.partitions.iter().map(|partition| partition.rows).sum();
        let grouped = categories.restore(Rows::new(schema, sorted))?;
        Ok((found.partitions, grouped.reporting("writing partitions", Some(total), resources)))
    }
}

fn can_name_folders(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => can_name_folders(values),
        DataType::RunEndEncoded(_, values) => can_name_folders(values.data_type()),
        DataType::Null | DataType::Boolean | DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => true,
        other => other.is_primitive(),
    }
}

/// The partitions so far, numbered as they turned up.
#[derive(Default)]
struct FoundPartitions {
    partitions: Vec<PartitionRows>,
    /// By their values' text, joined with bytes that no text has.
    numbers: HashMap<Box<[u8]>, u32>,
}

impl FoundPartitions {
    const NULL: u8 = 0xfe;
    const END: u8 = 0xff;

    /// The partition of each row of `keys`, which has only the columns to partition by.
    fn numbers(&mut self, keys: &RecordBatch) -> Result<UInt32Array> {
        let fields = keys.schema_ref().fields();
        let texts = fields.iter().zip(keys.columns()).map(|(field, column)| TextValues::of_field(field, column));
        let texts = texts.collect::<Result<Vec<_>>>()?;
        let nulls: Vec<_> = keys.columns().iter().map(Array::logical_nulls).collect();
        let is_null = |column: usize, row| nulls[column].as_ref().is_some_and(|nulls| nulls.is_null(row));
        let mut key = Vec::new();
        let mut numbers = Vec::with_capacity(keys.num_rows());
        for row in 0..keys.num_rows() {
            key.clear();
            for (column, text) in texts.iter().enumerate() {
                text.write(row, &mut key);
                key.push(if is_null(column, row) { Self::NULL } else { Self::END });
            }
            let number = match self.numbers.get(&key[..]) {
                Some(&number) => number,
                None => {
                    let values = (0..texts.len()).map(|column| (!is_null(column, row)).then(|| texts[column].get(row)));
                    self.add(&key, path_of(fields.iter().map(|field| field.name()).zip(values))?)?
                }
            };
            self.partitions[number as usize].rows += 1;
            numbers.push(number);
        }
        Ok(numbers.into())
    }

    fn add(&mut self, key: &[u8], path: String) -> Result<u32> {
        if self.partitions.len() == MAX_PARTITIONS {
            return Err(Error::limit(format_args!("there are more than {MAX_PARTITIONS} partitions")).with_hint(
                message!["partition by a column with fewer values, or split the rows with ", option("shards")],
            ));
        }
        let number = u32::try_from(self.partitions.len()).map_err(Error::internal)?;
        self.partitions.push(PartitionRows { path, rows: 0 });
        self.numbers.insert(key.into(), number);
        Ok(number)
    }
}

fn path_of<'a>(values: impl Iterator<Item = (&'a String, Option<String>)>) -> Result<String> {
    let mut path = String::new();
    for (column, value) in values {
        let name = Partition::folder_name(column, value.as_deref());
        if name.len() > MAX_NAME_BYTES {
            let start: String = value.unwrap_or_default().chars().take(40).collect();
            let cause = format!("the value that starts {start:?} is too long for the name of a folder");
            let hint = format!("a name has at most {MAX_NAME_BYTES} bytes, and each escaped byte takes three");
            return Err(Error::limit(cause).at(Place::column(column)).with_hint(hint));
        }
        path.push_str(&name);
        path.push('/');
    }
    Ok(path)
}
