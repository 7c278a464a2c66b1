//! Folders of shards and partitions when storage fails, and the shuffled scan.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use tatami::{Cancel, ErrorKind, Export, Location, Resources, Rows, ShuffleOptions, col};
use tatami_storage::{Call, Fault};

use crate::corpus::{batch, pages, row_numbers, split};

fn export(output: Location, resources: &Resources) -> tatami::Result<()> {
    let mut rows = Rows::from(batch(&pages(60, &mut fastrand::Rng::with_seed(1))));
    let partition_by = vec!["status".to_owned()];
    Export { shards: Some(2), partition_by, shuffle: Some(1), ..Export::to(output) }.write(&mut rows, resources)
}

#[test]
fn a_failure_at_any_call_leaves_no_shard() {
    let parent = tempfile::tempdir().unwrap();
    // A store in memory has no folders to rename, as a bucket has none.
    for folder in [Location::in_memory("out"), Location::from(parent.path().join("out").as_path())] {
        for fault in [Fault::Refused, Fault::ReplyLost] {
            for number in 0.. {
                let calls = AtomicUsize::new(0);
                let failing = folder.intercept(move |_, _| (calls.fetch_add(1, SeqCst) == number).then_some(fault));
                let outcome = export(failing, &Resources::default());
                let files: Vec<_> = folder.list().unwrap().into_iter().map(|file| file.location).collect();
                if outcome.is_ok() {
                    assert!(number > 12 && files.len() == 6, "{number} {files:?}");
                    folder.store().delete(&files).unwrap();
                    folder.as_path().map(std::fs::remove_dir_all).transpose().unwrap();
                    break;
                }
                assert_eq!((files, parent.path().read_dir().unwrap().count()), (vec![], 0), "{number}");
            }
        }
    }
}

#[test]
fn a_cancelled_export_takes_its_shards_back() {
    let folder = Location::in_memory("out");
    let resources = Resources::default();
    let cancel = resources.cancel.clone();
    let cancelling = folder.intercept(move |call, _| {
        if call == Call::Commit {
            cancel.cancel();
        }
        // Remote stores give up on a cancelled job's requests.
        Cancel::check_current().is_err().then_some(Fault::Refused).filter(|_| call == Call::Delete)
    });
    let error = resources.cancel.scope(|| export(cancelling, &resources)).unwrap_err();
    assert_eq!((error.kind(), folder.list().unwrap()), (ErrorKind::Cancelled, vec![]));
}

#[test]
fn a_shuffled_scan_gives_each_passing_row_once_and_resumes() {
    let mut random = fastrand::Rng::with_seed(2);
    let folder = tempfile::tempdir().unwrap();
    let pages = pages(1500, &mut random);
    let dataset = split(&pages, 4, folder.path(), &mut random);
    let options = ShuffleOptions { columns: Some(vec!["_row".to_owned()]), ..ShuffleOptions::new(1) };
    let scan = dataset.shuffled(Some(col("status").eq(404)), options).unwrap();
    let rows_of = |scan: &tatami::ShuffledScan| row_numbers(&scan.batches().map(Result::unwrap).collect::<Vec<_>>());
    let mut rows = rows_of(&scan);
    assert_eq!(rows_of(&scan.resume(&scan.position(100).unwrap()).unwrap()), rows[100..]);
    rows.sort_unstable();
    assert!(rows.into_iter().eq((0..1500).filter(|&row| pages[row as usize].status == Some(404))));
}
