//! What the machines of one job send each other, and the position that a loader saves. An input is a byte for the kind
//! of message, a byte for the search that it belongs to, and the message.

use std::sync::LazyLock;

use tatami::collection::Pending;
use tatami::internal::TaskRunner;
use tatami_collection::{Staged, StagedValues};
use tatami_dataset::{Dataset, DistributedSearch, MessageKind, SearchRequest, ShuffleOptions, ShuffledScan};
use tatami_expr::Filter;
use tatami_runtime::{Error, Result};
use tempfile::NamedTempFile;

use super::Target;
use super::collection::staged_messages;
use super::dataset::check;
use crate::parts::pick;
use crate::samples::{PAGES, one_thread};

pub const TARGET: Target = Target { name: "message", seeds, run, files: None };

/// Reads a message, and acts on it.
type Reader = fn(&DistributedSearch, &[u8]) -> Result<()>;

const READERS: [Reader; 9] = [
    |_, message| answer(&DistributedSearch::from_bytes(message)?).map(drop),
    |search, statistics| search.hits(&PAGES, &search.merge_statistics(&[statistics, statistics])?).map(drop),
    |search, hits| search.merge_responses(&PAGES, &[hits, hits]).and(search.merge_hits(&PAGES, &[hits])).map(drop),
    |_, message| fetch_some(&ShuffledScan::from_bytes(&PAGES, message)?),
    |_, position| fetch_some(&SCAN.resume(&serde_json::from_slice(position).map_err(Error::input)?)?),
    |_, task| dedupe_task(task),
    |_, message| Pending::from_bytes(message).map(|input| drop(format!("{input:?}"))),
    |_, message| Staged::from_bytes(message).map(drop),
    |_, message| StagedValues::from_bytes(message).map(drop),
];

static SEARCHES: LazyLock<[DistributedSearch; 4]> = LazyLock::new(|| {
    let requests = [
        r#"{"count": true, "suggest": true, "fuzzy": true, "where": "id > 2"}"#,
        r#"{"facet": ["name"], "histogram": ["id"], "offset": 1}"#,
        r#"{"sort": {"column": "id", "descending": true}, "distinct": "name"}"#,
        r#"{"near": [1, 2, 3], "k": 3}"#,
    ];
    requests.map(|request| {
        let request: SearchRequest = serde_json::from_str(request).unwrap();
        DistributedSearch::new(&PAGES, request, vec!["\"é text\" a*".into(), "txet~ name:aab".into()]).unwrap()
    })
});

static SCAN: LazyLock<ShuffledScan> = LazyLock::new(|| {
    let options = ShuffleOptions { epochs: 2, shard: (1, 2), pad: true, block_rows: 3, ..ShuffleOptions::new(4) };
    PAGES.shuffled(Filter::parse("id > 2").ok(), options).unwrap()
});

/// The statistics and the hits of a worker.
fn answer(search: &DistributedSearch) -> Result<[Vec<u8>; 2]> {
    let statistics = search.statistics(&PAGES)?;
    let hits = search.hits(&PAGES, &search.merge_statistics(&[&statistics])?)?;
    Ok([statistics, hits])
}

fn fetch_some(scan: &ShuffledScan) -> Result<()> {
    let position = scan.position(scan.steps().min(1))?;
    // A batch may honestly have millions of rows.
    if position.rows_done - scan.position(0)?.rows_done > 1000 {
        return Ok(());
    }
    scan.batches().take(2).try_for_each(|batch| batch.map(|batch| check(&batch)))
}

/// A task starts with the name of its source. That part is not the input's, so that nothing else is ever opened.
fn dedupe_task(rest: &[u8]) -> Result<()> {
    let file = NamedTempFile::with_suffix(".tatami")?;
    std::fs::write(&file, PAGES.location().read()?)?;
    let fingerprint = Dataset::of_file(&file.path().into(), &one_thread())?.portable_fingerprint()?;
    let source = MessageKind::DedupeTask.encode(&(file.path().to_str().unwrap(), None::<u64>, fingerprint))?;
    TaskRunner::default().run(&[&source, rest].concat(), &one_thread()).map(drop)
}

fn seeds() -> Vec<Vec<u8>> {
    let seed = |reader: u8, search: u8, message: &[u8]| [&[reader, search], message].concat();
    let mut seeds = Vec::new();
    for (search, number) in SEARCHES.iter().zip(0..) {
        let [statistics, hits] = answer(search).unwrap();
        seeds.extend([
            seed(0, number, &search.to_bytes().unwrap()),
            seed(1, number, &statistics),
            seed(2, number, &hits),
        ]);
    }
    let [staged, values] = staged_messages().unwrap();
    seeds.extend([
        seed(3, 0, &SCAN.to_bytes().unwrap()),
        seed(4, 0, &serde_json::to_vec(&SCAN.position(1).unwrap()).unwrap()),
        seed(5, 0, &postcard::to_stdvec(&("body", 0u8, 2u64, 30u64, None::<Vec<u32>>)).unwrap()),
        seed(5, 0, &postcard::to_stdvec(&("body", 2u8, 0u64, 9u64, Some(vec![1u32, 8]))).unwrap()),
        seed(5, 0, &postcard::to_stdvec(&("body", 1u8, (4usize, 2usize), 0u64, 9u64, None::<Vec<u32>>)).unwrap()),
        seed(6, 0, &MessageKind::PendingInput.encode(&("day=1/a.csv", 9u64, vec![("day", Some("1"))])).unwrap()),
        seed(7, 0, &staged),
        seed(8, 0, &values),
    ]);
    seeds
}

fn run(input: &[u8]) -> Result<()> {
    let &[reader, search, ref message @ ..] = input else { return Ok(()) };
    pick(&READERS, reader)(pick(&*SEARCHES, search), message)
}
