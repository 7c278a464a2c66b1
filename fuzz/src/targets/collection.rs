//! A collection with one forged piece. An input is a byte each for the sample, piece and action, and then the content.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use tatami_collection::{Changed, Collection, InputRecord, NewInput, Settings, Staged};
use tatami_dataset::Layout;
use tatami_expr::Filter;
use tatami_runtime::Result;
use tatami_search::IndexSpec;
use tatami_storage::{Entry, Location};

use super::Target;
use super::dataset::READS;
use crate::Files;
use crate::forgery::{self, Forgery};
use crate::samples::{one_thread, pages};

pub const TARGET: Target = Target { name: "collection", seeds, run, files: Some(files) };

static SAMPLES: LazyLock<[Forgery; 2]> =
    LazyLock::new(|| [kept("changed", changed), kept("checkpointed", checkpointed)].map(Forgery::of_collection));

const ACTIONS: [fn(&Collection) -> Result<()>; 8] = [
    describe,
    |collection| collection.add(&[stage(collection, &[("a", 3..5), ("z", 50..51)])?]).map(drop),
    |collection| collection.delete(&Filter::parse("id IN (2, 9)")?).map(drop),
    |collection| collection.purge(&Filter::parse("id = 6")?).map(drop),
    |collection| collection.compact().map(drop),
    |collection| collection.snapshot(None)?.merge_due().map(drop),
    |collection| collection.restore(1).map(drop),
    |collection| collection.vacuum(Duration::ZERO).map(drop),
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
    let layout = Layout { index: IndexSpec::parse("name^2,body").ok(), ..Layout::default() };
    let mut stager = collection.stager(Settings { key: Some("id".into()), layout, ..Settings::default() })?;
    for (name, ids) in inputs {
        let (rows, input) = (pages(ids.clone()), input(name, ids.start));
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

fn checkpointed(collection: &Collection) -> Result<()> {
    let parts = (0..66).map(|id| stage(collection, &[(&id.to_string(), id..id + 1)]));
    collection.add(&parts.collect::<Result<Vec<_>>>()?)?;
    collection.add(&[stage(collection, &[("a", 70..72)])?]).map(drop)
}

fn describe(collection: &Collection) -> Result<()> {
    let snapshot = collection.snapshot(None)?;
    let _ = (snapshot.files(), snapshot.created());
    let log = snapshot.log().try_for_each(|commit| commit.map(drop));
    let inputs = snapshot.inputs().and(snapshot.taken(&[&input("b", 4).path]));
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
    if usize::from(sample) % SAMPLES.len() > 0 {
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
