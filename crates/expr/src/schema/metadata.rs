//! What other programs say about a table in its schema's metadata, kept only as far as it is still true.
//!
//! pandas, Hugging Face, Spark and GeoParquet each store a description of the columns, and some also of the rows. Their
//! readers trust it over the data, so a stale one gives wrong values or an error. There is one rule: a statement about a
//! column goes when the column goes or changes its type, and a statement about the rows goes when they are no longer the
//! same rows in the same order. Metadata of any other kind is carried along unread.

use arrow::datatypes::{DataType, Fields, Schema};
use foldhash::HashMap;
use serde_json::{Map, Value};
use tatami_runtime::{Error, Place, Result};

/// Whether a table has the rows of its source: all of them, no others, and in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowChange {
    /// It has.
    Same,
    /// Rows were filtered, limited, sorted, or joined by others.
    Changed,
}

/// A kind of description, which is a JSON object under `key`.
struct Convention {
    key: &'static str,
    /// Removes what is no longer true. `None` if nothing of use is left.
    restate: fn(&mut Value, &SchemaChange) -> Option<()>,
    /// Adds what the description of another file says. Fails if the two give the same values different meanings.
    merge: fn(&mut Value, &Value) -> Result<()>,
}

const CONVENTIONS: [Convention; 3] = [
    Convention { key: "pandas", restate: restate_pandas, merge: merge_pandas },
    Convention { key: "huggingface", restate: restate_hugging_face, merge: merge_hugging_face },
    Convention { key: "geo", restate: restate_geo, merge: merge_geo },
];

/// Copies of the whole schema in another notation. Spark reads no column that its copy lacks.
const SCHEMA_COPIES: [&str; 4] =
    ["org.apache.spark.sql.parquet.row.metadata", "parquet.avro.schema", "avro.schema", "iceberg.schema"];

/// How a table differs from the one that was described.
struct SchemaChange<'a> {
    before: HashMap<&'a str, &'a DataType>,
    after: HashMap<&'a str, &'a DataType>,
    rows: RowChange,
}

impl SchemaChange<'_> {
    fn keeps(&self, column: &str) -> bool {
        self.after.get(column).is_some_and(|data_type| self.before.get(column) == Some(data_type))
    }

    /// Whether the column holds the same bytes, perhaps in another of Arrow's layouts.
    fn keeps_bytes(&self, column: &str) -> bool {
        let is_binary = |types: &HashMap<&str, &DataType>| types.get(column).is_some_and(|found| found.is_binary());
        self.keeps(column) || (is_binary(&self.before) && is_binary(&self.after))
    }
}

fn types_by_name(fields: &Fields) -> HashMap<&str, &DataType> {
    fields.iter().map(|field| (field.name().as_str(), field.data_type())).collect()
}

/// The schema of a table that was made from `source` and has `fields`, with the metadata that is true of it.
pub fn restate(source: &Schema, fields: impl Into<Fields>, rows: RowChange) -> Schema {
    let fields = fields.into();
    let mut metadata = source.metadata().clone();
    let has_same_columns = fields == *source.fields();
    if metadata.is_empty() || (has_same_columns && rows == RowChange::Same) {
        return Schema::new_with_metadata(fields, metadata);
    }
    if !has_same_columns {
        metadata.retain(|key, _| !SCHEMA_COPIES.contains(&key.as_str()));
    }
    let change = SchemaChange { before: types_by_name(source.fields()), after: types_by_name(&fields), rows };
    for convention in &CONVENTIONS {
        let Some(text) = source.metadata().get(convention.key) else { continue };
        // What cannot be read cannot be shown to hold.
        let Ok(original) = serde_json::from_str::<Value>(text) else {
            metadata.remove(convention.key);
            continue;
        };
        let mut description = original.clone();
        if (convention.restate)(&mut description, &change).is_none() {
            metadata.remove(convention.key);
        } else if description != original {
            metadata.insert(convention.key, description.to_string());
        }
    }
    Schema::new_with_metadata(fields.clone(), metadata)
}

/// The schema of a table that has `fields` and the rows of both `first` and `second`. Other metadata is `first`'s.
pub(super) fn merge(first: &Schema, second: &Schema, fields: Fields) -> Result<Schema> {
    let mut merged = restate(first, fields.clone(), RowChange::Changed);
    let other = restate(second, fields, RowChange::Changed);
    for convention in &CONVENTIONS {
        let parse = |schema: &Schema| serde_json::from_str::<Value>(schema.metadata().get(convention.key)?).ok();
        // A column that widens loses its description, but its values must have meant the same.
        if first.fields() != second.fields()
            && let (Some(mut ours), Some(theirs)) = (parse(first), parse(second))
        {
            (convention.merge)(&mut ours, &theirs)?;
        }
        let original = parse(&merged);
        let theirs = parse(&other);
        let Some(mut description) = original.clone().or_else(|| theirs.clone()) else { continue };
        (convention.merge)(&mut description, &theirs.unwrap_or_default())?;
        if original.is_none() {
            // Nothing is known of the first file's rows.
            (convention.merge)(&mut description, &Value::Null)?;
        }
        if original.as_ref() != Some(&description) {
            merged.metadata.insert(convention.key, description.to_string());
        }
    }
    Ok(merged)
}

/// The Arrow column that one of pandas' entries is about.
fn pandas_field(entry: &Value) -> Option<&str> {
    entry.get("field_name").or_else(|| entry.get("name"))?.as_str()
}

fn restate_pandas(description: &mut Value, change: &SchemaChange) -> Option<()> {
    let columns = description.get_mut("columns")?.as_array_mut()?;
    columns.retain(|entry| pandas_field(entry).is_some_and(|name| change.keeps(name)));
    // An index is the name of a column, or a range that numbers the rows in their order.
    description.get_mut("index_columns")?.as_array_mut()?.retain(|index| match index.as_str() {
        Some(name) => change.keeps(name),
        None => change.rows == RowChange::Same,
    });
    Some(())
}

fn merge_pandas(ours: &mut Value, theirs: &Value) -> Result<()> {
    let Some(columns) = ours.get_mut("columns").and_then(Value::as_array_mut) else { return Ok(()) };
    let known: foldhash::HashSet<String> = columns.iter().filter_map(pandas_field).map(str::to_owned).collect();
    let is_new = |entry: &&Value| pandas_field(entry).is_some_and(|name| !known.contains(name));
    columns.extend(theirs["columns"].as_array().into_iter().flatten().filter(is_new).cloned());
    Ok(())
}

fn features(description: &mut Value) -> Option<&mut Map<String, Value>> {
    description.pointer_mut("/info/features")?.as_object_mut()
}

fn restate_hugging_face(description: &mut Value, change: &SchemaChange) -> Option<()> {
    // The fingerprint names the exact table, and results are cached under it.
    description.as_object_mut()?.shift_remove("fingerprint");
    if let Some(features) = features(description) {
        features.retain(|name, _| change.keeps(name));
    }
    Some(())
}

fn merge_hugging_face(ours: &mut Value, theirs: &Value) -> Result<()> {
    let (Some(ours), Some(theirs)) = (features(ours), theirs["info"]["features"].as_object()) else { return Ok(()) };
    for (column, theirs) in theirs {
        let ours = ours.entry(column).or_insert_with(|| theirs.clone());
        merge_labels(ours, theirs).map_err(|error| error.at(Place::column(column)))?;
    }
    Ok(())
}

/// A `ClassLabel` is stored as its place in a list of names, so two lists must agree as far as both go.
fn merge_labels(ours: &mut Value, theirs: &Value) -> Result<()> {
    let is_label = |feature: &Value| feature["_type"] == "ClassLabel";
    if is_label(theirs) && ours["_type"] == "Value" {
        ours.clone_from(theirs);
    } else if is_label(ours) && is_label(theirs) {
        let (Some(our_names), Some(their_names)) = (ours["names"].as_array(), theirs["names"].as_array()) else {
            return Ok(());
        };
        if let Some((number, (a, b))) = our_names.iter().zip(their_names).enumerate().find(|(_, (a, b))| a != b) {
            return Err(Error::input(format_args!("the class label {number} is {a} in one file and {b} in another"))
                .with_hint(
                    "give the files one ClassLabel, with `align_labels_with_mapping` in Hugging Face datasets",
                ));
        }
        if their_names.len() > our_names.len() {
            ours.clone_from(theirs);
        }
    } else if let Some(members) = ours.as_object_mut() {
        // A list is written as `[feature]`, or as an object with that member.
        let item = theirs.get(0);
        for (name, member) in members {
            merge_labels(member, item.filter(|_| name == "feature").unwrap_or(&theirs[name]))?;
        }
    } else if let Some(item) = ours.get_mut(0) {
        merge_labels(item, theirs.get(0).unwrap_or(&theirs["feature"]))?;
    }
    Ok(())
}

fn restate_geo(description: &mut Value, change: &SchemaChange) -> Option<()> {
    let primary = description["primary_column"].as_str().unwrap_or_default().to_owned();
    let columns = description.get_mut("columns")?.as_object_mut()?;
    columns.retain(|name, _| change.keeps_bytes(name));
    for column in columns.values_mut().filter_map(Value::as_object_mut) {
        if change.rows == RowChange::Changed {
            column.shift_remove("bbox");
        }
        let covering = column.get("covering").and_then(|covering| covering["bbox"]["xmin"][0].as_str());
        if covering.is_some_and(|name| !change.keeps(name)) {
            column.shift_remove("covering");
        }
    }
    if !columns.contains_key(&primary) {
        let first = columns.keys().next()?.clone();
        description["primary_column"] = first.into();
    }
    Some(())
}

fn merge_geo(ours: &mut Value, theirs: &Value) -> Result<()> {
    let Some(columns) = ours.get_mut("columns").and_then(Value::as_object_mut) else { return Ok(()) };
    for (name, column) in theirs["columns"].as_object().into_iter().flatten() {
        columns.entry(name).or_insert_with(|| column.clone());
    }
    for (name, ours) in columns.iter_mut().filter(|(_, column)| column.is_object()) {
        let theirs = &theirs["columns"][name];
        if theirs.is_object() && reference_system(ours) != reference_system(theirs) {
            return Err(Error::input(format_args!(
                "column {name:?} has coordinates in {} in one file and in {} in another",
                reference_system(ours),
                reference_system(theirs)
            ))
            .with_hint("transform the files to one coordinate reference system"));
        }
        // An empty list stands for any types.
        if ours["geometry_types"] != theirs["geometry_types"] {
            ours["geometry_types"] = Value::Array(Vec::new());
        }
    }
    Ok(())
}

/// The name of a geometry column's coordinate reference system.
fn reference_system(column: &Value) -> String {
    const DEFAULT: &str = "OGC:CRS84";
    let Some(system) = column.get("crs") else { return DEFAULT.to_owned() };
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let name = match system.get("id") {
        Some(id) => format!("{}:{}", text(&id["authority"]), text(&id["code"])),
        None => text(system),
    };
    // The two differ only in the order of their axes, which GeoParquet fixes.
    if name == "EPSG:4326" { DEFAULT.to_owned() } else { name }
}
