use std::ops::Range;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tatami_runtime::Resources;
use tatami_storage::Location;

use crate::noise;

fn cached(source: &Location, folder: &Path, size: Option<u64>) -> Location {
    source.cached(&Resources { cache_dir: Some(folder.into()), cache_size: size, ..Resources::default() }).unwrap()
}

/// Checks these ranges of a freshly opened file, and returns how many bytes were fetched for them.
fn fetched(file: &Location, ranges: &[Range<u64>], content: &[u8]) -> u64 {
    let object = file.open().unwrap();
    for (range, bytes) in ranges.iter().zip(object.read_many(ranges).unwrap()) {
        assert!(bytes == content[range.start as usize..range.end as usize], "{range:?}");
    }
    object.io().bytes_read
}

fn segments(folder: &Path) -> Vec<PathBuf> {
    walkdir::WalkDir::new(folder).min_depth(4).into_iter().map(|entry| entry.unwrap().into_path()).collect()
}

#[test]
fn what_was_read_comes_from_the_disk_unless_it_is_damaged_or_out_of_date() {
    let folder = tempfile::tempdir().unwrap();
    let source = Location::in_memory("source").seemingly_remote();
    let content = noise(5_000_001);
    source.join("file").write(&content, false).unwrap();
    let file = cached(&source, folder.path(), None).join("file");
    let ranges = [4_999_000..5_000_001, 0..1, 4_100_000..4_300_000, 70_000..70_000, 4_200_000..4_200_001];
    assert!((201_002..260_000).contains(&fetched(&file, &ranges, &content)));
    assert_eq!(fetched(&file, &ranges, &content), 0);
    assert_eq!(folder.path().join("tatami-cache").metadata().unwrap().permissions().mode() & 0o077, 0);

    for segment in segments(folder.path()) {
        let mut bytes = std::fs::read(&segment).unwrap();
        bytes[5] ^= 1;
        bytes.pop();
        std::fs::write(segment, bytes).unwrap();
    }
    assert!((1..=4 << 14).contains(&fetched(&file, &ranges, &content)));
    assert_eq!(fetched(&file, &ranges, &content), 0);

    let replaced: Vec<u8> = content.iter().map(|byte| !byte).collect();
    source.join("file").write(&replaced, true).unwrap();
    assert!(fetched(&file, &ranges, &replaced) > 200_000);

    file.forget_cached(|name| name == "other").unwrap();
    assert!(!segments(folder.path()).is_empty());
    file.forget_cached(|name| name == "file").unwrap();
    assert!(segments(folder.path()).is_empty());
}

#[test]
fn racing_readers_get_the_content_and_stay_within_the_size() {
    const SIZE: u64 = 1_000_000;
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("the user's"), "kept").unwrap();
    let source = Location::in_memory("source").seemingly_remote();
    let content = noise(600_000);
    for name in 0..8 {
        source.join(&name.to_string()).write(&content, false).unwrap();
    }
    let read = |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let source = cached(&source, folder.path(), Some(SIZE));
        for _ in 0..100 {
            let start = random.u64(..550_000);
            let range = start..start + random.u64(..50_000);
            fetched(&source.join(&random.u8(..8).to_string()), &[range], &content);
        }
        Ok(())
    };
    Resources { threads: 4, ..Resources::default() }.map(0..4, read).unwrap();
    read(4).unwrap();
    let held: u64 = segments(folder.path()).iter().map(|segment| segment.metadata().unwrap().blocks() * 512).sum();
    assert!((1..=SIZE).contains(&held), "{held}");
    assert!(folder.path().join("the user's").exists());
}
