//! The columns of all files together, and how they widen.
//!
//! No type holds every 64-bit integer and every float, but JSON and CSV make such columns of `2` and `2.5`. So they do
//! widen to floats, once a scan has shown that every integer in them survives.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Fields, Schema, SchemaRef};
use serde::{Deserialize, Serialize};
use tatami_expr::schema::{unify, unify_types};
use tatami_runtime::{Error, ErrorKind, Result};

use super::Snapshot;
use super::data_file::DataFile;

/// A schema that remembers where its types came from, so that a conflict can name both sides.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Columns {
    #[serde(with = "as_ipc")]
    pub schema: SchemaRef,
    /// Inputs, each with the columns that it added or widened.
    sources: Vec<(String, Vec<usize>)>,
}

/// A column whose 64-bit integers are to be read as floats.
pub(super) struct Promotion {
    pub column: String,
    /// Whether they are in the earlier files, and not just the new ones.
    pub is_of_earlier_files: bool,
    /// The two inputs that disagree.
    inputs: String,
}

impl Default for Columns {
    fn default() -> Self {
        Self { schema: Schema::empty().into(), sources: Vec::new() }
    }
}

impl Columns {
    /// Makes room for the rows of `input`. Files that are already written must pass the promotions' checks.
    pub fn widen(&mut self, schema: &Schema, input: &str) -> Result<Vec<Promotion>> {
        let old = self.schema.clone();
        if old.fields() == schema.fields() {
            return Ok(Vec::new());
        }
        let (ours, theirs) =
            (promote_fields(old.fields(), schema.fields()), promote_fields(schema.fields(), old.fields()));
        let mut promotions = Vec::new();
        for (is_of_earlier_files, before, after) in [(true, old.fields(), &ours), (false, schema.fields(), &theirs)] {
            promotions.extend(before.iter().zip(after).filter(|(before, after)| before != after).map(|(field, _)| {
                Promotion { column: field.name().clone(), is_of_earlier_files, inputs: self.both(Some(field), input) }
            }));
        }
        let (ours, theirs) = (Schema::new_with_metadata(ours, old.metadata().clone()), Schema::new(theirs));
        let widened = if self.sources.is_empty() { Ok(schema.clone()) } else { unify(&ours, &theirs) };
        let widened = widened.map_err(|error| {
            let clashes = |field: &&FieldRef| {
                theirs
                    .field_with_name(field.name())
                    .is_ok_and(|other| unify_types(field.data_type(), other.data_type()).is_none())
            };
            conflict(error, &self.both(ours.fields().iter().find(clashes), input))
        })?;
        let is_new = |&place: &usize| {
            old.fields().get(place).is_none_or(|field| field.data_type() != widened.field(place).data_type())
        };
        let changed: Vec<usize> = (0..widened.fields().len()).filter(is_new).collect();
        if !changed.is_empty() {
            self.sources.push((input.to_owned(), changed));
        }
        self.schema = Arc::new(widened);
        Ok(promotions)
    }

    /// Names the input that gave `column` its type, and `input`.
    fn both(&self, column: Option<&FieldRef>, input: &str) -> String {
        let place = column.and_then(|column| self.schema.index_of(column.name()).ok());
        let source = self.sources.iter().rfind(|(_, places)| place.is_some_and(|place| places.contains(&place)));
        format!("{} and {input}", source.map_or("the collection", |(source, _)| source))
    }
}

impl Promotion {
    /// Reads the column of `files`, deleted rows too, as the type that `table` gives it.
    pub fn check(&self, table: &Snapshot, files: &[Arc<DataFile>]) -> Result<()> {
        let whole: Vec<_> = files.iter().map(|file| file.whole()).collect();
        let mut batches =
            table.dataset_of(&whole, &table.collection().resources).scan().columns([&self.column]).batches()?;
        batches.try_for_each(|batch| batch.map(drop)).map_err(|error| match error.kind() {
            ErrorKind::Input => conflict(error.at(format_args!("column {:?}", self.column)), &self.inputs),
            _ => error,
        })
    }
}

fn conflict(error: Error, inputs: &str) -> Error {
    error.at(inputs).with_hint("--types reads a column as the collection's type, and --columns leaves it out")
}

/// `fields`, with floats in place of the 64-bit integers where `others` have floats.
fn promote_fields(fields: &Fields, others: &Fields) -> Fields {
    let promote = |(place, field): (usize, &FieldRef)| {
        // Trying the same place first is quick on wide tables.
        let other = others
            .get(place)
            .filter(|other| other.name() == field.name())
            .or_else(|| Some(others.find(field.name())?.1));
        other.map_or_else(|| field.clone(), |other| promote(field, other))
    };
    fields.iter().enumerate().map(promote).collect()
}

fn promote(field: &FieldRef, other: &FieldRef) -> FieldRef {
    use DataType::{Float64, Int64, LargeList, List, Struct, UInt64};
    let data_type = match (field.data_type(), other.data_type()) {
        (Int64 | UInt64, other) if other.is_floating() => Float64,
        (Struct(fields), Struct(others)) => Struct(promote_fields(fields, others)),
        (List(item), List(other) | LargeList(other)) => List(promote(item, other)),
        (LargeList(item), List(other) | LargeList(other)) => LargeList(promote(item, other)),
        _ => return field.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

pub(super) mod as_ipc {
    use arrow::datatypes::SchemaRef;
    use serde::{Deserialize, Deserializer, Serializer, de, ser};
    use tatami_file::{schema_from_bytes, schema_to_bytes};

    pub fn serialize<S: Serializer>(schema: &SchemaRef, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&schema_to_bytes(schema).map_err(ser::Error::custom)?)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(deserializer: D) -> Result<SchemaRef, D::Error> {
        schema_from_bytes(&Vec::<u8>::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
