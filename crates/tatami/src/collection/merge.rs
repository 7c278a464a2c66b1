//! Merges the columns of inputs into a collection.

use tatami_formats::ReadOptions;

use super::add_job::reading;
use super::{Collection, Updated};
use crate::{Result, Rows, Selection, Table};

/// What a merge reads, and how it matches rows.
#[derive(Clone, Default)]
pub struct MergeOptions {
    /// The column to match rows by, or several with commas between them. By default it is the collection's key.
    pub on: Option<String>,
    /// How inputs in other formats are read.
    pub read: ReadOptions,
    /// The columns to merge, and the input's rows to take. The columns of `on` need not be among them.
    pub selection: Selection,
}

/// Gives the rows whose key is in `inputs` the other columns of those, as one commit. Only these columns are written.
/// Other rows keep their values, or have nulls in a new column. A key must not come twice in the inputs.
pub fn merge(collection: &Collection, inputs: &[String], options: &MergeOptions) -> Result<Updated> {
    let base = collection.snapshot(None)?;
    let on = base.columns_to_merge_on(options.on.as_deref())?;
    let mut read = options.read.clone();
    read.expected = Some(base.schema().clone());
    read.fixed_types = base.schema().fields().iter().map(|field| field.name().clone()).collect();
    read.keys.clone_from(&on);
    let mut selection = options.selection.clone();
    if let Some(columns) = &mut selection.columns {
        columns.retain(|name| !on.contains(name));
        columns.extend(on.iter().cloned());
    }
    let name = match inputs {
        [only] => tatami_runtime::redact(only).into_owned(),
        _ => "the inputs".to_owned(),
    };
    let mut table = Table::open(inputs, &read, None, &reading(collection))?;
    if let Some(settings) = base.settings() {
        table.with_models(&settings.layout.vectors, &selection)?;
    }
    let updated = table
        .attempt(&selection, |mut rows| base.merge_columns(&on, None, &name, &rows.schema().clone(), &mut rows))?;
    // The values are in, and a caller that saw an error would think that they are not.
    if let Err(error) = table.commit_rejects() {
        collection.resources().note(tatami_runtime::message!["warning: the rejects were not saved: ", error.summary()]);
    }
    Ok(updated)
}

/// Like [`merge`], for a stream of rows. Of the `options`, it follows `on` and the selection's columns.
pub fn merge_rows(collection: &Collection, mut rows: Rows, options: &MergeOptions) -> Result<Updated> {
    let base = collection.snapshot(None)?;
    let on = base.columns_to_merge_on(options.on.as_deref())?;
    let columns = options.selection.columns.as_deref();
    base.merge_columns(&on, columns, "the merged rows", &rows.schema().clone(), &mut rows)
}
