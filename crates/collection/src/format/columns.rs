//! The columns of all files together, and how they widen.
//!
//! No type holds every 64-bit integer and every float, but JSON and CSV make such columns of `2` and `2.5`. So they do
//! widen to floats, once a scan has shown that every integer in them survives. Timestamps get nanoseconds the same way.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use serde::{Deserialize, Serialize};
use tatami_expr::schema::{
    RowChange, common_type, copy_with_type_hint, needs_check, needs_rewrite, restate, type_name, types_option, unify,
};
use tatami_runtime::{Error, ErrorKind, Message, Place, Result, message, option};

/// A schema that remembers where its types came from, so that a conflict can name both sides.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TableColumns {
    #[serde(with = "as_ipc")]
    pub schema: SchemaRef,
    /// Inputs, each with the columns that it added or widened.
    sources: Vec<(String, Vec<usize>)>,
}

/// A column that widens to a type which may not hold all its values.
pub(crate) struct Promotion {
    pub column: String,
    /// Whether the earlier files must be checked too, and not just the new ones.
    pub is_of_earlier_files: bool,
    /// The two inputs that disagree.
    inputs: Place,
    /// The type that the column had in the collection.
    earlier_type: DataType,
}

impl Default for TableColumns {
    fn default() -> Self {
        Self { schema: Schema::empty().into(), sources: Vec::new() }
    }
}

impl TableColumns {
    /// Makes room for the rows of `input`. Files that are already written must pass the promotions' checks.
    /// Hints do not offer to turn the `fixed` columns into text.
    pub fn widen(&mut self, schema: &Schema, input: &str, fixed: &[String]) -> Result<Vec<Promotion>> {
        let old = self.schema.clone();
        if old.as_ref() == schema {
            return Ok(Vec::new());
        }
        // Rows come and go, so nothing that the first input says of its own stays true.
        let widened = match self.sources.is_empty() {
            true => restate(schema, schema.fields().clone(), RowChange::Changed),
            false => unify(&old, schema).map_err(|error| self.conflict(error, schema, input, fixed))?,
        };
        let given = types_by_name(schema);
        let mut promotions = Vec::new();
        for (field, wider) in old.fields().iter().zip(widened.fields()) {
            let is_of_earlier_files = needs_check(field.data_type(), wider.data_type());
            if is_of_earlier_files || given.get(field.name()).is_some_and(|own| needs_check(own, wider.data_type())) {
                let column = field.name().clone();
                let earlier_type = field.data_type().clone();
                promotions.push(Promotion {
                    column,
                    is_of_earlier_files,
                    inputs: self.both_inputs(Some(field), input),
                    earlier_type,
                });
            }
        }
        let is_new = |&index: &usize| {
            old.fields().get(index).is_none_or(|field| field.data_type() != widened.field(index).data_type())
        };
        let changed: Vec<usize> = (0..widened.fields().len()).filter(is_new).collect();
        if !changed.is_empty() {
            self.sources.push((input.to_owned(), changed));
        }
        self.schema = Arc::new(widened);
        Ok(promotions)
    }

    /// Makes `column` text, if it holds single values of another kind.
    pub fn turn_into_text(&mut self, column: &str) {
        let retype = |field: &FieldRef| match field.name() == column && can_become_text(field.data_type()) {
            true => Field::new(column, DataType::Utf8, field.is_nullable()).into(),
            false => field.clone(),
        };
        let fields: Vec<FieldRef> = self.schema.fields().iter().map(retype).collect();
        self.schema = Arc::new(restate(&self.schema, fields, RowChange::Same));
    }

    pub fn rename(&mut self, from: &str, to: &str) {
        let rename = |field: &FieldRef| match field.name() == from {
            true => field.as_ref().clone().with_name(to).into(),
            false => field.clone(),
        };
        let fields: Vec<FieldRef> = self.schema.fields().iter().map(rename).collect();
        self.schema = Arc::new(restate(&self.schema, fields, RowChange::Same));
    }

    pub fn remove(&mut self, column: &str) {
        let Ok(removed) = self.schema.index_of(column) else { return };
        let mut fields = self.schema.fields().to_vec();
        fields.remove(removed);
        self.schema = Arc::new(restate(&self.schema, fields, RowChange::Same));
        for (_, indexes) in &mut self.sources {
            indexes.retain(|&index| index != removed);
            indexes.iter_mut().filter(|index| **index > removed).for_each(|index| *index -= 1);
        }
    }

    /// Makes room for new values in the columns of `given`. Unlike [`Self::widen`], it leaves the others as they are.
    pub fn widen_some(&mut self, given: &Schema, input: &str) -> Result<Vec<Promotion>> {
        let mut fields = self.schema.fields().to_vec();
        for field in given.fields() {
            // Rows that get no value have nulls.
            let field = Arc::new(field.as_ref().clone().with_nullable(true));
            let Some((index, own)) = self.schema.fields().find(field.name()) else {
                fields.push(field);
                continue;
            };
            let common = common_type(own.data_type(), field.data_type());
            if common.is_none_or(|common| needs_rewrite(own.data_type(), &common)) {
                let [own, new] = [own, &field].map(|field| type_name(field.data_type()));
                return Err(Error::input(format_args!(
                    "column {:?} holds {own}, and the new values are {new}",
                    field.name()
                ))
                .at(input)
                .with_hint("convert the new values, or give them a column of their own"));
            }
            fields[index] = field;
        }
        self.widen(&restate(&self.schema, fields, RowChange::Same), input, &[])
    }

    /// Adds both inputs, and a way out, to the error of unifying with `schema`.
    fn conflict(&self, error: Error, schema: &Schema, input: &str, fixed: &[String]) -> Error {
        let given = types_by_name(schema);
        let clashes = |field: &&FieldRef| {
            given.get(field.name()).is_some_and(|own| common_type(field.data_type(), own).is_none())
        };
        let clashing = self.schema.fields().iter().find(clashes);
        let error = error.at(self.both_inputs(clashing, input));
        match clashing {
            Some(field) => error.with_hint(conversion_hint(field.name(), field.data_type(), fixed)),
            None => error,
        }
    }

    /// Names the input that gave `column` its type, and `input`.
    fn both_inputs(&self, column: Option<&FieldRef>, input: &str) -> Place {
        let index = column.and_then(|column| self.schema.index_of(column.name()).ok());
        let source = self.sources.iter().rfind(|(_, indexes)| index.is_some_and(|index| indexes.contains(&index)));
        Place::two_files(source.map_or("the collection", |(source, _)| source), input)
    }
}

impl Promotion {
    /// Adds the two inputs, and a way out, to the error of reading the column as its wider type.
    pub fn explain(&self, error: Error, fixed: &[String]) -> Error {
        if error.kind() != ErrorKind::Input {
            return error;
        }
        let error = error.at(Place::column(&self.column)).at(self.inputs.clone());
        error.with_hint(conversion_hint(&self.column, &self.earlier_type, fixed))
    }
}

fn conversion_hint(column: &str, earlier_type: &DataType, fixed: &[String]) -> Message {
    if earlier_type.is_nested() {
        return message![option("columns"), " can leave the column out"];
    }
    let as_earlier = types_option(column, earlier_type);
    let hint = message![as_earlier, " converts the new values to the collection's type, where they fit it"];
    if !can_become_text(earlier_type) {
        return hint;
    }
    if fixed.iter().any(|name| name == column) {
        return hint.and(copy_with_type_hint(column, &DataType::Utf8));
    }
    let as_text = types_option(column, &DataType::Utf8);
    hint.and(message![as_text, " turns the column into text, in the earlier rows too"])
}

fn can_become_text(data_type: &DataType) -> bool {
    !data_type.is_nested() && !data_type.is_binary() && common_type(data_type, &DataType::Utf8).is_none()
}

/// The columns of `before` that have another type in `after`, each with what it becomes.
pub(crate) fn changed_fields<'a>(
    before: &'a Schema,
    after: &'a Schema,
) -> impl Iterator<Item = (&'a Field, &'a Field)> {
    // Repeated names pair up in order.
    let mut by_name: HashMap<&String, Vec<&Field>> = HashMap::new();
    for field in after.fields().iter().rev() {
        by_name.entry(field.name()).or_default().push(field);
    }
    let pairs = before.fields().iter().filter_map(move |old| Some((old.as_ref(), by_name.get_mut(old.name())?.pop()?)));
    pairs.filter(|(old, new)| old.data_type() != new.data_type())
}

/// What to tell the user of each column whose values have changed their type.
pub(crate) fn describe_widenings(before: &Schema, after: &Schema) -> Vec<String> {
    let describe = |(old, new): (&Field, &Field)| {
        let from = type_name(old.data_type());
        let to = type_name(new.data_type());
        (!old.data_type().is_null() && from != to)
            .then(|| format!("column {:?} was widened from {from} to {to}", old.name()))
    };
    changed_fields(before, after).filter_map(describe).collect()
}

fn types_by_name(schema: &Schema) -> HashMap<&String, &DataType> {
    schema.fields().iter().rev().map(|field| (field.name(), field.data_type())).collect()
}

pub(crate) mod as_ipc {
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
