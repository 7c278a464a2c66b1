//! A collection with one forged piece. An input is a byte each for the sample, piece and action, and then the content.

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime};

use arrow::array::{Int64Array, RecordBatch};
use tatami_collection::{
    Backfill, Changed, Collection, InputRecord, Missing, NewInput, Settings, Staged, Target as RowTarget,
};
use tatami_expr::Filter;
use tatami_file::WriteOptions;
use tatami_runtime::{Error, Result};
use tatami_storage::{Entry, Location};

use super::Target;
use super::dataset::READS;
use crate::Files;
use crate::forgery::{self, Forgery};
use crate::samples::{layout, one_thread, pages, with_vectors};

pub const TARGET: Target = Target { name: "collection", seeds, run, files: Some(files) };

static SAMPLES: LazyLock<[Forgery; 3]> = LazyLock::new(|| {
    [kept("changed", changed), kept("checkpointed", checkpointed), kept("reshaped", reshaped)]
        .map(Forgery::of_collection)
});
const CHECKPOINTED: usize = 1;

const ACTIONS: [fn(&Collection) -> Result<()>; 13] = [
    describe,
    |collection| collection.add(&[stage(collection, &[("a", 3..5), ("z", 50..51)])?]).map(drop),
    |collection| collection.delete(&Filter::parse("id IN (2, 9)")?).map(drop),
    |collection| collection.purge(&Filter::parse("id = 6")?).map(drop),
    |collection| collection.compact().map(drop),
    |collection| collection.snapshot(None)?.merge_due().map(drop),
    |collection| collection.restore(1).map(drop),
    |collection| collection.vacuum(Duration::ZERO).map(drop),
    |collection| set(collection, "name", "body"),
    |collection| collection.rename("meta", "about").and(collection.drop_columns(&["about"])).map(drop),
    |collection| collection.block(key(5)).map(drop),
    |collection| collection.tag("new", None).and(collection.untag("new")).map(drop),
    |collection| collection.diff(&1.into(), None)?.batches.take(20).try_for_each(|batch| batch.map(drop)),
];

/// Objects have random names, so a corpus is only good for the sample that it grew from. `fuzz/run` keeps both.
fn kept(name: &str, make: fn(&Collection) -> Result<()>) -> Files {
    let folder = std::env::var_os("TATAMI_FUZZ_SAMPLES").map(|samples| PathBuf::from(samples).join(name));
    if let Some(folder) = folder.as_deref().filter(|folder| folder.exists()) {
        return Files::read(&folder.into());
    }
    let root = Location::in_memory("sample");
    make(&Collection::with_key(&root, None, &one_thread())).unwrap();
    let files = Files::read(&root);
    folder.inspect(|folder| files.save(folder));
    files
}

fn input(name: &str, etag: i64) -> InputRecord {
    let location = Location::in_memory(name);
    InputRecord::new(&Entry { location, size: 1, modified: SystemTime::UNIX_EPOCH, etag: etag.to_string() }, "json")
}

fn stage(collection: &Collection, inputs: &[(&str, std::ops::Range<i64>)]) -> Result<Staged> {
    let layout = layout(&with_vectors(&pages(0..1)), WriteOptions::default());
    let settings = Settings { key: Some("id".into()), layout, missing: Some(Missing::Keep), ..Settings::default() };
    let mut stager = collection.stager(settings)?;
    for (name, ids) in inputs {
        let rows = with_vectors(&pages(ids.clone()));
        let input = input(name, ids.start);
        stager.begin(name, &rows.schema())?;
        stager.write(&rows, Some(&input.path))?;
        stager.record(NewInput { changed: Some(Changed::Replace), ..input.into() });
    }
    stager.finish()
}

fn changed(collection: &Collection) -> Result<()> {
    collection.add(&[stage(collection, &[("a", 0..4), ("b", 4..8)])?])?;
    collection.add(&[stage(collection, &[("c", 7..12)])?])?;
    collection.delete(&Filter::parse("id = 1")?).map(drop)
}

fn key(id: i64) -> RowTarget {
    RowTarget::Keys(Arc::new(Int64Array::from(vec![id])))
}

fn set(collection: &Collection, column: &str, from: &str) -> Result<()> {
    collection.backfill(&Backfill::new(column, &[from], "copy"), &mut |rows| Ok(rows.column(0).clone())).map(drop)
}

/// It has column parts, an index part, a rename, a drop, a tag, a blocklist and half a backfill.
fn reshaped(collection: &Collection) -> Result<()> {
    collection.add(&[stage(collection, &[("a", 0..4), ("b", 4..12)])?])?;
    set(collection, "body", "body")?;
    set(collection, "first", "id")?;
    collection.rename("first", "second")?;
    collection.tag("old", None)?;
    collection.drop_columns(&["second"])?;
    collection.block(key(1))?;
    collection.block(&Filter::parse("id > 100")?)?;

    let mut batches = 0;
    let mut fail_soon = |rows: &RecordBatch| {
        batches += 1;
        if batches > 1 { Err(Error::input("stopped")) } else { Ok(rows.column(0).clone()) }
    };
    let backfill = Backfill { batch_rows: 4, ..Backfill::new("half", &["id"], "copy") };
    assert!(collection.backfill(&backfill, &mut fail_soon).is_err());
    Ok(())
}

fn checkpointed(collection: &Collection) -> Result<()> {
    let parts = (0..66).map(|id| stage(collection, &[(&id.to_string(), id..id + 1)]));
    collection.add(&parts.collect::<Result<Vec<_>>>()?)?;
    collection.add(&[stage(collection, &[("a", 70..72)])?]).map(drop)
}

/// What workers send to the process that commits: staged rows, and staged values.
pub fn staged_messages() -> Result<[Vec<u8>; 2]> {
    let collection = Collection::with_key(&Location::in_memory("sample"), None, &one_thread());
    let rows = stage(&collection, &[("a", 0..4)])?;
    let rows_message = rows.to_bytes()?;
    collection.add(&[rows])?;
    let backfill = Backfill::new("copy", &["id"], "copy");
    let files = backfill.pending(&collection, &mut Default::default())?;
    let values = backfill.stage(&collection, &files[0], &mut |rows| Ok(rows.column(0).clone()))?.values;
    Ok([rows_message, values.unwrap().to_bytes()?])
}

fn describe(collection: &Collection) -> Result<()> {
    let snapshot = collection.snapshot(None)?;
    let _ = (snapshot.files(), snapshot.created());
    let log = snapshot.log().try_for_each(|commit| commit.map(drop));
    let inputs = snapshot.inputs().and(snapshot.taken(&[&input("b", 4).path]));
    for (_, version) in snapshot.tags() {
        collection.snapshot(Some(version))?.dataset(&one_thread()).take(&[0])?;
    }
    log.and(inputs).and(snapshot.origins()).and(snapshot.at(1)).map(drop)
}

fn seeds() -> Vec<Vec<u8>> {
    forgery::seeds(&*SAMPLES, READS.len() + ACTIONS.len())
}

fn files(input: &[u8]) -> Files {
    forgery::files(&*SAMPLES, input)
}

fn run(input: &[u8]) -> Result<()> {
    let &[sample, _, action, ..] = input else { return Ok(()) };
    let collection = Collection::with_key(&files(input).in_memory(), None, &one_thread());
    if usize::from(sample) % SAMPLES.len() == CHECKPOINTED {
        // Opening all the files of a checkpoint would take most of the time.
        return collection.delete(&Filter::parse("id = 9")?).map(drop);
    }
    let action = usize::from(action) % (READS.len() + ACTIONS.len());
    match READS.get(action) {
        Some(read) => read(&collection.snapshot(None)?.dataset(&one_thread())),
        None => ACTIONS[action - READS.len()](&collection),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Tests are built with overflow checks, so a sum that wraps is a panic.
    #[test]
    fn the_largest_count_anywhere_in_a_manifest_overflows_no_commit() {
        let (largest, add) = (postcard::to_stdvec(&u64::MAX).unwrap(), READS.len() + 1);
        let (mut committed, mut refused) = (0, 0);
        let manifest = SAMPLES[0].latest_manifest();
        let is_tried =
            |seed: &&Vec<u8>| seed[0] == 0 && manifest.contains(&seed[1].into()) && usize::from(seed[2]) == add;
        for seed in seeds().iter().filter(is_tried) {
            // Counts in so small a table are one byte, and not one of text.
            for place in (3..seed.len()).filter(|&place| seed[place] < b' ') {
                let outcome = run(&[&seed[..place], &largest, &seed[place + 1..]].concat());
                *if outcome.is_ok() { &mut committed } else { &mut refused } += 1;
            }
        }
        assert!(committed > 0 && refused > 0, "{committed} committed, {refused} refused");
    }
}
