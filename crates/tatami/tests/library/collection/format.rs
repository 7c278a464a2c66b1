//! What a newer tatami, or a forger, may have left in the folder.

use std::time::Duration;

use tatami::collection::{Collection, MergeOptions, Missing, Settings, SigningKey, merge_rows};
use tatami::{Location, Resources, col};
use tatami_storage::checksum;

use super::at;
use super::model::{Change, batch, changes, fixture, open, rows_of, settings, stage};

/// Sets a word of the latest manifest's header.
fn patch(folder: &Location, offset: usize, word: u32) {
    let manifest = folder.join("versions").list().unwrap().remove(0).location;
    let mut bytes = manifest.read().unwrap().to_vec();
    bytes[offset..offset + 4].copy_from_slice(&word.to_le_bytes());
    let (content, sum) = bytes.split_last_chunk_mut().unwrap();
    *sum = checksum(content).to_le_bytes();
    manifest.write(&bytes, true).unwrap();
}

#[test]
fn a_newer_version_or_reader_feature_is_refused() {
    for (offset, cause) in [(8, "version 128 of the format"), (12, "reading it needs features 0x80")] {
        let folder = fixture(&settings(None, None)).0;
        patch(&folder, offset, 0x80);
        let error = at(&folder).latest().err().unwrap();
        assert!(error.message().contains(cause) && error.hint().as_deref() == Some("upgrade tatami"), "{error}");
    }
}

#[test]
fn an_unknown_writer_feature_allows_reading_and_no_change() {
    let settings = settings(Some("id"), None);
    let (folder, history) = fixture(&settings);
    patch(&folder, 16, 0x80);
    let before = folder.list().unwrap();
    for change in changes() {
        assert!(change.apply(&folder, &settings).unwrap_err().message().contains("changing it needs features 0x80"));
    }
    assert_eq!(folder.list().unwrap(), before);
    history[&3].check(&open(&folder));
}

#[test]
fn a_feature_is_set_once_it_is_used_and_not_before() {
    let features = |folder: &Location| {
        let manifest = folder.join("versions").list().unwrap().remove(0).location.read().unwrap();
        (manifest[12], manifest[16])
    };
    let mut plain = settings(Some("id"), None);
    assert_eq!(features(&fixture(&plain).0), (0, 4));
    plain.layout.index.as_mut().unwrap().analyser = tatami::Analyser::V1;
    let add = Change::Add(vec![(9, 0, vec![(1, 1)])]);
    let folder = fixture(&plain).0;
    // Nulls are what a writer gives that does not know the setting.
    add.apply(&folder, &Settings { missing: Some(Missing::Null), ..plain.clone() }).unwrap();
    assert_eq!(features(&folder), (0, 0));
    [Change::Block(1), Change::Unblock(1)].iter().for_each(|change| change.apply(&folder, &plain).unwrap());
    assert_eq!(features(&folder), (0, 1));
    assert_eq!(features(&fixture(&Settings { newest: Some("value".into()), ..plain.clone() }).0), (0, 2));
    assert_eq!(features(&fixture(&Settings { missing: Some(Missing::Keep), ..plain.clone() }).0), (0, 2));
    let new = [
        (Change::Tag("t"), (0, 8)),
        (Change::Merge(vec![(1, 1)]), (2, 0)),
        (Change::RenameText("body"), (2, 0)),
        (Change::Index, (2, 4)),
    ];
    for (change, expected) in new {
        let folder = fixture(&plain).0;
        change.apply(&folder, &plain).unwrap();
        assert_eq!(features(&folder), expected, "{change:?}");
    }
    assert_eq!(features(&fixture(&settings(Some("id,value"), None)).0), (4, 4));
}

#[test]
fn a_change_that_keeps_every_checksum_does_not_pass_for_a_signed_row() {
    let (folder, settings) = (Location::in_memory("root").join("db/d/t"), settings(Some("id"), None));
    let table = Collection::with_key(&folder, Some(SigningKey::PUBLIC), &Resources::default());
    let mut random = fastrand::Rng::with_seed(1);
    let rows: Vec<_> = (0..6000).map(|id| (id, random.i64(0..i64::MAX))).collect();
    table.add(&[stage(&table, &settings, &[(1, 0, rows.clone())]).unwrap()]).unwrap();
    let read = |table: &Collection| {
        table.snapshot(None)?.dataset(table.resources()).scan().collect().map(|batches| rows_of(&batches))
    };
    assert_eq!(read(&table).unwrap(), rows);

    // This is CRC32C's polynomial, so adding it changes no checksum. The random values fill the file's first half.
    let file = folder.join("data/*.rows").glob().unwrap().remove(0).location;
    let whole = file.read().unwrap();
    let mut forged = whole.to_vec();
    forged[20_000..].iter_mut().zip([0xF1, 0x76, 0xEC, 0x05, 0x01]).for_each(|(byte, bits)| *byte ^= bits);
    file.write(&forged, true).unwrap();
    assert_ne!(read(&at(&folder)).unwrap(), rows);
    assert!(read(&table).unwrap_err().message().contains("damaged or replaced"));

    file.write(&whole, true).unwrap();
    table.purge(&col("id").eq(0)).unwrap();
    table.vacuum(Duration::ZERO).unwrap();
    assert_eq!(read(&table).unwrap(), rows[1..]);
    table.snapshot(None).unwrap().dataset(table.resources()).verify().unwrap();
    assert_eq!(folder.join("data/*.tags").glob().unwrap().len(), 2);
}

#[test]
fn the_parts_of_a_signed_table_are_signed_too() {
    let (folder, settings) = (Location::in_memory("root").join("db/d/t"), settings(Some("id"), None));
    let table = Collection::with_key(&folder, Some(SigningKey::PUBLIC), &Resources::default());
    table.add(&[stage(&table, &settings, &[(1, 0, (0..6000).map(|id| (id, 0)).collect())]).unwrap()]).unwrap();
    let main = folder.join("data/*.rows").glob().unwrap().remove(0).location;
    let mut random = fastrand::Rng::with_seed(1);
    let rows: Vec<_> = (0..6000).map(|id| (id, random.i64(0..i64::MAX))).collect();
    merge_rows(&table, batch(&rows).project(&[0, 1]).unwrap().into(), &MergeOptions::default()).unwrap();
    table.tag("scored", None).unwrap();
    let read = |table: &Collection| {
        table.snapshot(None)?.dataset(table.resources()).scan().collect().map(|batches| rows_of(&batches))
    };
    assert_eq!(read(&table).unwrap(), rows);

    let part =
        folder.join("data/*.rows").glob().unwrap().into_iter().find(|file| file.location != main).unwrap().location;
    let whole = part.read().unwrap();
    let mut forged = whole.to_vec();
    forged[20_000..].iter_mut().zip([0xF1, 0x76, 0xEC, 0x05, 0x01]).for_each(|(byte, bits)| *byte ^= bits);
    part.write(&forged, true).unwrap();
    assert_ne!(read(&at(&folder)).unwrap(), rows);
    assert!(read(&table).unwrap_err().message().contains("damaged or replaced"));

    part.write(&whole, true).unwrap();
    table
        .snapshot(None)
        .unwrap()
        .dataset(table.resources())
        .reindex(&tatami::IndexSpec::parse("text").unwrap())
        .unwrap();
    table.vacuum(Duration::ZERO).unwrap();
    table.snapshot(None).unwrap().dataset(table.resources()).verify().unwrap();
    assert_eq!(folder.join("data/*.rows.tags").glob().unwrap().len(), 3);
    assert!(at(&folder).rename("value", "other").unwrap_err().message().contains("without its key"));
}

#[test]
fn files_that_were_staged_without_the_key_cannot_join_a_signed_table() {
    let folder = Location::in_memory("root").join("db/d/t");
    let part = stage(&at(&folder), &settings(None, None), &[(1, 0, vec![(1, 1)])]).unwrap();
    let table = Collection::with_key(&folder, Some(SigningKey::PUBLIC), &Resources::default());
    assert!(table.add(&[part]).unwrap_err().message().contains("TATAMI_INDEX_KEY"));
}
