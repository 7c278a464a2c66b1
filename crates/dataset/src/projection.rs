//! The columns that a request asks for, `_row`, `_file` and the fields of structs among them.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, StringArray, UInt64Array, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use tatami_expr::schema::{RowChange, conform_array, restate};
use tatami_expr::{ColumnPath, Predicate, col};
use tatami_runtime::{Error, Result};

use crate::Dataset;

/// A row's 0-based position in its dataset.
pub const ROW_COLUMN: &str = "_row";
/// The file that holds a row.
pub const FILE_COLUMN: &str = "_file";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ColumnRef {
    /// By its index in the table's schema.
    Stored(usize),
    /// A field within such a column, by its index among the column's [paths](ColumnPath::all).
    Field(usize, usize),
    Row,
    File,
}

impl ColumnRef {
    pub fn named(table: &Schema, name: &str) -> Result<Self> {
        match (table.fields().find(name), name) {
            (Some((index, _)), _) => Ok(Self::Stored(index)),
            (None, ROW_COLUMN) => Ok(Self::Row),
            (None, FILE_COLUMN) => Ok(Self::File),
            _ => Self::field_named(table, name),
        }
    }

    fn field_named(table: &Schema, name: &str) -> Result<Self> {
        let paths_of = |column: usize| ColumnPath::all(column, table.field(column).data_type());
        if let Some((path, _)) = ColumnPath::named(table.fields(), name, |data_type| data_type)
            && let Ok(number) = paths_of(path.column).binary_search(&path)
        {
            return Ok(Self::Field(path.column, number));
        }
        let paths = (0..table.fields().len()).flat_map(paths_of);
        let known: Vec<String> = paths.map(|path| names_along(table, &path).join(".")).collect();
        Err(Error::unknown_column(name, known.iter().map(String::as_str)))
    }

    /// What a filter calls it.
    pub fn in_filter(self, table: &Schema) -> tatami_expr::Column {
        match self {
            Self::Stored(index) => col(table.field(index).name()),
            Self::Field(index, number) => {
                let names = names_along(table, &path_of(table, index, number));
                names[1..].iter().fold(col(names[0]), |column, &name| column.field(name))
            }
            Self::Row => col(ROW_COLUMN),
            Self::File => col(FILE_COLUMN),
        }
    }
}

fn path_of(table: &Schema, index: usize, number: usize) -> ColumnPath {
    ColumnPath::all(index, table.field(index).data_type()).swap_remove(number)
}

/// The column, and each field on the way down.
fn fields_along<'a>(table: &'a Schema, path: &ColumnPath) -> Vec<&'a FieldRef> {
    let mut along = vec![&table.fields()[path.column]];
    for &index in &path.fields {
        if let DataType::Struct(fields) = along[along.len() - 1].data_type() {
            along.push(&fields[index]);
        }
    }
    along
}

fn names_along<'a>(table: &'a Schema, path: &ColumnPath) -> Vec<&'a str> {
    fields_along(table, path).into_iter().map(|field| field.name().as_str()).collect()
}

/// Some columns of a table, in the order asked for.
#[derive(Clone, Debug)]
pub struct Projection {
    table: SchemaRef,
    pub(crate) columns: Vec<ColumnRef>,
    pub(crate) schema: SchemaRef,
}

impl Projection {
    /// The columns of `table` that `names` lists, or all that it stores. `meta.lang` names a field of a struct.
    pub fn new(table: &SchemaRef, names: Option<&[impl AsRef<str>]>) -> Result<Self> {
        let Some(names) = names else { return Ok(Self::all(table)) };
        Ok(Self::of(table, names.iter().map(|name| ColumnRef::named(table, name.as_ref())).collect::<Result<_>>()?))
    }

    pub(crate) fn all(table: &SchemaRef) -> Self {
        let columns = (0..table.fields().len()).map(ColumnRef::Stored).collect();
        Self { table: table.clone(), columns, schema: table.clone() }
    }

    pub(crate) fn of(table: &SchemaRef, columns: Vec<ColumnRef>) -> Self {
        let field = |column: &ColumnRef| -> FieldRef {
            match *column {
                ColumnRef::Stored(index) => table.fields()[index].clone(),
                ColumnRef::Field(index, number) => {
                    let path = path_of(table, index, number);
                    let field = fields_along(table, &path)[path.fields.len()].as_ref().clone();
                    field.with_name(names_along(table, &path).join(".")).with_nullable(true).into()
                }
                ColumnRef::Row => Field::new(ROW_COLUMN, DataType::UInt64, false).into(),
                ColumnRef::File => Field::new(FILE_COLUMN, DataType::Utf8, false).into(),
            }
        };
        let fields: Vec<_> = columns.iter().map(field).collect();
        Self {
            table: table.clone(),
            columns,
            schema: Schema::new_with_metadata(fields, table.metadata().clone()).into(),
        }
    }

    /// Every column that a filter can name: the stored ones, then `_row` and `_file` unless the table has its own.
    pub fn everything(table: &SchemaRef) -> Self {
        let added = [(ROW_COLUMN, ColumnRef::Row), (FILE_COLUMN, ColumnRef::File)];
        let added = added.into_iter().filter(|(name, _)| table.fields().find(name).is_none()).map(|(_, column)| column);
        Self::of(table, (0..table.fields().len()).map(ColumnRef::Stored).chain(added).collect())
    }

    /// The same columns, with only the metadata that is true of a part of the table: these columns of any rows.
    #[must_use]
    pub fn of_part(self) -> Self {
        const REMEMBERED: usize = 4;
        thread_local! {
            /// Reading the metadata takes longer than looking a row up, and a program that does so asks again and again.
            static RECENT: RefCell<VecDeque<Projection>> = const { RefCell::new(VecDeque::new()) };
        }
        if self.table.metadata().is_empty() {
            return self;
        }
        RECENT.with_borrow_mut(|recent| {
            let is_same = |other: &&Self| Arc::ptr_eq(&other.table, &self.table) && other.columns == self.columns;
            if let Some(known) = recent.iter().find(is_same) {
                return known.clone();
            }
            let schema = restate(&self.table, self.schema.fields().clone(), RowChange::Changed);
            let part = Self { schema: schema.into(), ..self };
            recent.truncate(REMEMBERED - 1);
            recent.push_front(part.clone());
            part
        })
    }

    /// Whether it is the table's own schema.
    pub(crate) fn is_whole_table(&self) -> bool {
        Arc::ptr_eq(&self.schema, &self.table)
    }

    /// The columns at `indices` in this projection.
    #[must_use]
    pub fn subset(&self, indices: &[usize]) -> Self {
        Self::of(&self.table, indices.iter().map(|&index| self.columns[index]).collect())
    }

    /// The same columns, of which the named ones become dictionary arrays.
    pub(crate) fn coding(self, names: &[String]) -> Self {
        let coded = |field: &FieldRef| match names.contains(field.name()) {
            true => Field::clone(field).with_data_type(coded_type(field.data_type())).into(),
            false => field.clone(),
        };
        let fields: Vec<FieldRef> = self.schema.fields().iter().map(coded).collect();
        Self { schema: Schema::new_with_metadata(fields, self.schema.metadata().clone()).into(), ..self }
    }

    /// The indices in the table's schema of the columns that [`Projection::coding`] named.
    pub(crate) fn coded(&self) -> impl Iterator<Item = usize> {
        self.columns.iter().zip(self.schema.fields()).filter_map(|(column, field)| match *column {
            ColumnRef::Stored(index) if field.data_type() != self.table.field(index).data_type() => Some(index),
            _ => None,
        })
    }

    /// The schema of the result.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// The indices in the table's schema of the stored columns that it needs.
    pub fn stored(&self) -> impl Iterator<Item = usize> {
        self.columns.iter().filter_map(|column| match *column {
            ColumnRef::Stored(index) | ColumnRef::Field(index, _) => Some(index),
            ColumnRef::Row | ColumnRef::File => None,
        })
    }

    /// Like [`Projection::assemble`] for rows of a dataset's fragment, whose folders may give columns too.
    pub(crate) fn assemble_in(
        &self,
        (dataset, fragment): (&Dataset, usize),
        rows: usize,
        stored: impl Fn(usize) -> Option<ArrayRef>,
        row_numbers: impl Fn() -> Result<UInt64Array>,
    ) -> Result<RecordBatch> {
        let mut of_folders = BTreeMap::new();
        for column in self.stored() {
            if let Some(array) = dataset.folder_column(fragment, column, rows) {
                of_folders.insert(column, array?);
            }
        }
        let column = |index| stored(index).or_else(|| of_folders.get(&index).cloned());
        self.assemble(rows, column, row_numbers, dataset.fragments()[fragment].location())
    }

    /// Builds the result from `rows` rows of `file`. `stored` gives a column by its index in the table, if the file has it.
    pub fn assemble(
        &self,
        rows: usize,
        stored: impl Fn(usize) -> Option<ArrayRef>,
        row_numbers: impl Fn() -> Result<UInt64Array>,
        file: &dyn std::fmt::Display,
    ) -> Result<RecordBatch> {
        let conformed = |array: Option<ArrayRef>, data_type: &DataType| match array {
            Some(array) if array.data_type() == data_type => Ok(array),
            Some(array) => conform_array(&array, data_type),
            None => Ok(new_null_array(data_type, rows)),
        };
        let array = |(column, field): (&ColumnRef, &FieldRef)| -> Result<ArrayRef> {
            Ok(match *column {
                ColumnRef::Stored(index) => conformed(stored(index), field.data_type())?,
                ColumnRef::Field(index, number) => {
                    let whole = conformed(stored(index), self.table.field(index).data_type())?;
                    let selected = path_of(&self.table, index, number).select(&whole)?;
                    // A run-end field comes out flat if a struct above it has nulls.
                    cast(&selected, field.data_type())?
                }
                ColumnRef::Row => Arc::new(row_numbers()?),
                ColumnRef::File => Arc::new(StringArray::new_repeated(file.to_string(), rows)),
            })
        };
        let arrays = self.columns.iter().zip(self.schema.fields()).map(array).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(self.schema.clone(), arrays, &options)?)
    }
}

/// The type in which [`Scan::coded`](crate::Scan::coded) gives a column.
pub fn coded_type(values: &DataType) -> DataType {
    DataType::Dictionary(DataType::UInt32.into(), values.clone().into())
}

/// Evaluates `predicate` on a batch that holds just its columns, in the order that it lists them.
pub fn evaluate(predicate: &Predicate, batch: &RecordBatch, sets: &[BooleanBuffer]) -> Result<BooleanBuffer> {
    let indices = predicate.columns();
    let column = |index| batch.column(indices.iter().position(|&held| held == index).unwrap_or_default()).clone();
    predicate.evaluate(&column, batch.num_rows(), sets)
}
