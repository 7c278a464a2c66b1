//! Removes duplicates, and finds overlap with other texts.

use tatami_curate::{DedupeJob, Workers};
use tatami_formats::ReadOptions;
use tatami_runtime::{Action, action, message, option};

use crate::collection::{Collection, Snapshot};
use crate::convert::spilling_beside;
use crate::table::refuse_inputs_within;
use crate::{
    Dataset, DedupeOptions, Deduped, Error, Export, OverlapOptions, Resources, Result, Rows, Selection, Table,
};

/// The percentage of the memory budget for reading the inputs of an overlap.
const INPUT_SHARE: usize = 10;

/// What [`dedupe`] does with the duplicates.
#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "a job has one")]
pub enum DedupeAction {
    /// Writes the other rows, in order.
    Export(Export),
    /// Sets this column of a collection, as one commit: to null in a row that stays, and else to the kept row's key.
    Mark(String),
    /// Deletes them from a collection, as one commit.
    Delete,
}

/// Finds the clusters of equal or similar rows in `source`, and keeps one row of each.
///
/// A mark or a delete compares and changes the collection's latest version, whichever `source` was opened at.
pub fn dedupe(source: &Dataset, options: &DedupeOptions, action: DedupeAction) -> Result<Deduped> {
    dedupe_on(source, options, action, None)
}

/// The same, with `workers` to read the rows.
pub fn dedupe_on(
    source: &Dataset,
    options: &DedupeOptions,
    action: DedupeAction,
    workers: Option<&dyn Workers>,
) -> Result<Deduped> {
    match action {
        DedupeAction::Export(export) => {
            let resources = &spilling_beside(&export.output, source.resources());
            let mut table = Table::Stored(source.with_resources(resources.share(2 * Table::MEMORY_SHARE)));
            check_output(&table, &export, options.against.as_ref())?;
            let (kept, deduped) = DedupeJob { options, workers, resources }.kept_rows(source)?;
            table.export(&Selection { among: Some(kept), ..Selection::default() }, export, resources)?;
            Ok(deduped)
        }
        DedupeAction::Mark(column) => {
            let collection = collection_of(source, "mark")?;
            DedupeJob { options, workers, resources: collection.resources() }.mark(&collection, &column)
        }
        DedupeAction::Delete => {
            let collection = collection_of(source, "delete")?;
            DedupeJob { options, workers, resources: collection.resources() }.delete(&collection)
        }
    }
}

/// Like [`dedupe`], but it streams the rows that stay, and writes nothing.
pub fn dedupe_rows(source: &Dataset, options: &DedupeOptions) -> Result<(Rows, Deduped)> {
    let (kept, deduped) = DedupeJob { options, workers: None, resources: source.resources() }.kept_rows(source)?;
    Ok((source.scan().among(0, kept).batches()?.into(), deduped))
}

/// Fails for an output that would be refused only once the long search is over, or that is the `other` input.
pub fn check_output(table: &Table, export: &Export, other: Option<&Dataset>) -> Result<()> {
    export.check()?;
    export.format()?;
    let other = other.map(|other| Table::Stored(other.clone()));
    for input in std::iter::once(table).chain(&other) {
        input.refuse_as_output(&export.output)?;
        if export.is_folder() {
            refuse_inputs_within(&export.output, input.files())?;
        }
    }
    // Creating a file that exists fails in the usual words.
    if !export.replace && !export.output.is_remote() && export.output.stat()?.is_some() {
        export.output.create(false)?;
    }
    Ok(())
}

fn collection_of(source: &Dataset, asked: &'static str) -> Result<Collection> {
    let snapshot = Snapshot::of(source).ok_or_else(|| {
        let hint = message![action(Action::CollectionAdd).on("DIR").on(source.location()), " makes one"];
        Error::usage(message![option(asked), " changes a collection, and this is not one"])
            .at(source.location())
            .with_hint(hint.and(message![option("output"), " writes the rows that stay"]))
    })?;
    Ok(snapshot.collection().with_resources(source.resources()))
}

/// A row for each pair of a row of `inputs` and a row of `source` that share an n-gram of words.
///
/// Its columns are `_query` (the input's row), `_row`, the source's key if it has one, `share` (of the input row's
/// n-grams) and `_snippet`. The rows are in the order of the first two.
pub fn overlap(source: &Dataset, inputs: &[String], read: &ReadOptions, options: &OverlapOptions) -> Result<Rows> {
    overlap_table(source, &mut open_queries(inputs, read, source.resources())?, options)
}

/// Opens the inputs of an overlap.
pub fn open_queries(inputs: &[String], read: &ReadOptions, resources: &Resources) -> Result<Table> {
    Table::open(inputs, read, None, &resources.share(INPUT_SHARE))
}

/// Like [`overlap`], for inputs that are open.
pub fn overlap_table(source: &Dataset, queries: &mut Table, options: &OverlapOptions) -> Result<Rows> {
    let selection = Selection { columns: Some(vec![options.column.clone()]), ..Selection::default() };
    let pairs = queries.attempt(&selection, |rows| overlap_rows(source, rows, options))?;
    queries.commit_rejects()?;
    Ok(pairs)
}

/// Like [`overlap`], for a stream of rows.
pub fn overlap_rows(source: &Dataset, mut queries: Rows, options: &OverlapOptions) -> Result<Rows> {
    let schema = queries.schema().clone();
    let (schema, batches) = tatami_curate::overlap(source, &schema, &mut queries, options, source.resources())?;
    Ok(Rows::new(schema, batches))
}
