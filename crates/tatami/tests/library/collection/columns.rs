//! Merging, setting, renaming and dropping columns: what is written, refused and erased.

use std::sync::Arc;

use tatami::arrow::array::{ArrayRef, AsArray, FixedSizeListArray, Int64Array, RecordBatch, StringArray, record_batch};
use tatami::arrow::datatypes::{DataType, Float32Type, Int64Type};
use tatami::arrow::util::display::array_value_to_string;
use tatami::collection::{self, AddOptions, Collection, MergeOptions, Updated};
use tatami::{Compression, Dataset, IndexSpec, Location, Resources, Result, Rows, WriteOptions, col};

use super::model::{open, stored_files};
use super::{at, copy};

/// Pages with the ids from 0 to `rows`, in so many files, with an index of their text.
pub fn pages(rows: i64, files: i64, columns: WriteOptions) -> Collection {
    let collection = at(&Location::in_memory("pages"));
    let index = Some(IndexSpec::parse("text").unwrap().into());
    let options = AddOptions { key: Some("id".into()), index, columns, no_merge: true, ..AddOptions::default() };
    for file in 0..files {
        let ids = rows * file / files..rows * (file + 1) / files;
        let columns: [(_, ArrayRef); 3] = [
            ("id", Arc::new(Int64Array::from_iter_values(ids.clone()))),
            ("host", Arc::new(StringArray::from_iter_values(ids.clone().map(|id| format!("host{}", id % 3))))),
            ("text", Arc::new(StringArray::from_iter_values(ids.map(|id| format!("page number{id} of many"))))),
        ];
        collection::add_rows(&collection, RecordBatch::try_from_iter(columns).unwrap().into(), &options).unwrap();
    }
    collection
}

pub fn set(collection: &Collection, assignment: &str, filter: &str) -> Result<Updated> {
    collection::set(collection, &[assignment.parse()?], Some(&filter.parse()?))
}

pub fn numbers(dataset: &Dataset, column: &str) -> Vec<Option<i64>> {
    let batches = dataset.scan().columns([column]).collect().unwrap();
    batches.iter().flat_map(|batch| batch.column(0).as_primitive::<Int64Type>()).collect()
}

/// Whether any file in the folder has `word` in a column or in an index.
pub fn is_stored(collection: &Collection, word: &str) -> bool {
    stored_files(collection.location()).iter().any(|file| {
        let batches = file.scan().collect().unwrap();
        let has_word =
            |values: &ArrayRef| (0..values.len()).any(|row| array_value_to_string(values, row).unwrap().contains(word));
        let in_columns = batches.iter().flat_map(RecordBatch::columns).any(has_word);
        in_columns || file.location().read().unwrap().windows(word.len()).any(|bytes| bytes == word.as_bytes())
    })
}

fn merge(collection: &Collection, rows: RecordBatch, on: &str) -> Result<Updated> {
    collection::merge_rows(collection, rows.into(), &MergeOptions { on: Some(on.into()), ..MergeOptions::default() })
}

fn data_names(collection: &Collection) -> Vec<Location> {
    collection.location().join("data").list().unwrap().into_iter().map(|file| file.location).collect()
}

#[test]
fn a_merge_in_any_order_and_in_little_memory_gives_each_row_its_values() {
    let layout = WriteOptions { row_group_rows: Some(1500), page_rows: Some(100), ..WriteOptions::default() };
    let folder = pages(9000, 3, layout).location().clone();
    at(&folder).delete(&col("id").between(2990, 3010)).unwrap();
    let small = Collection::with_key(&folder, None, &Resources { memory: 1 << 20, ..Resources::default() });
    let mut random = fastrand::Rng::with_seed(1);
    let mut expected = vec![None; 9000];
    for (round, percent) in [(1, 100), (2, 60), (3, 1)] {
        let mut ids: Vec<i64> = (0..9100).filter(|_| random.u32(..100) < percent).collect();
        random.shuffle(&mut ids);
        let batch_of = move |ids: &[i64]| {
            let vectors = ids.iter().map(|&id| Some([Some((id * round) as f32); 16]));
            let columns: [(_, ArrayRef); 3] = [
                ("vector", Arc::new(FixedSizeListArray::from_iter_primitive::<Float32Type, _, _>(vectors, 16))),
                ("id", Arc::new(StringArray::from_iter_values(ids.iter().map(i64::to_string)))),
                ("score", Arc::new(Int64Array::from_iter_values(ids.iter().map(|id| id * round)))),
            ];
            RecordBatch::try_from_iter(columns).unwrap()
        };
        let batches: Vec<_> = ids.chunks(700).map(batch_of).collect();
        let rows = Rows::new(batches[0].schema(), batches.into_iter().map(Ok));
        let updated = collection::merge_rows(&small, rows, &MergeOptions::default()).unwrap();

        let has_row = |id: &&i64| **id < 9000 && !(2990..=3010).contains(*id);
        ids.iter().filter(has_row).for_each(|&id| expected[id as usize] = Some(id * round));
        let matched = ids.iter().filter(has_row).count() as u64;
        assert_eq!((updated.rows, updated.unmatched_keys), (matched, ids.len() as u64 - matched));
        let live: Vec<_> = expected.iter().copied().filter(Option::is_some).collect();
        assert_eq!(numbers(&open(&folder), "score"), live);
        let batches = open(&folder).scan().columns(["vector"]).collect().unwrap();
        let vectors = batches.iter().flat_map(|batch| batch.column(0).as_fixed_size_list().iter().collect::<Vec<_>>());
        assert!(vectors.map(|vector| Some(vector?.as_primitive::<Float32Type>().value(15) as i64)).eq(live));
    }
    // Each part took the place of the one before.
    assert!(at(&folder).snapshot(None).unwrap().files().iter().all(|file| file.parts.len() == 1));
    open(&folder).verify().unwrap();
}

#[test]
fn only_the_columns_and_indexes_that_change_are_written() {
    let collection = pages(300, 2, WriteOptions::default());
    let written = |change: &dyn Fn()| {
        let before = data_names(&collection);
        change();
        let new = stored_files(collection.location()).into_iter().filter(|file| !before.contains(file.location()));
        let describe =
            |file: Dataset| file.schema().fields().iter().map(|field| field.name().clone()).collect::<String>();
        let mut described: Vec<String> = new.map(describe).collect();
        described.sort();
        assert_eq!(data_names(&collection).len(), before.len() + described.len());
        described
    };
    assert_eq!(written(&|| _ = set(&collection, "score = id * 2", "id < 100").unwrap()), ["score"]);
    assert_eq!(written(&|| _ = set(&collection, "text = 'fresh words'", "id = 200").unwrap()), ["", "text"]);
    assert_eq!(open(collection.location()).search("fresh").count().unwrap(), 1);
    assert_eq!(open(collection.location()).search("number200").count().unwrap(), 0);
    let both = IndexSpec::parse("text,host").unwrap();
    assert_eq!(written(&|| open(collection.location()).reindex(&both).unwrap()), ["", ""]);
    assert!(written(&|| _ = collection.rename("host", "site").unwrap()).is_empty());
    assert!(written(&|| _ = collection.drop_columns(&["score"]).unwrap()).is_empty());
    assert_eq!(open(collection.location()).search("site:host1").count().unwrap(), 100);
    open(collection.location()).verify().unwrap();

    assert_eq!(written(&|| _ = collection.drop_columns(&["site"]).unwrap()), ["", ""]);
    assert_eq!(open(collection.location()).search("host1").count().unwrap(), 0);
    collection.compact().unwrap();
    assert!(collection.snapshot(None).unwrap().files()[0].parts.is_empty());
    assert_eq!(open(collection.location()).search("fresh").count().unwrap(), 1);
}

#[test]
fn a_merged_or_renamed_column_prunes_files_and_a_new_one_does_not_get_old_values() {
    let collection = pages(400, 4, WriteOptions::default());
    set(&collection, "score = id", "id >= 100").unwrap();
    collection.rename("id", "number").unwrap();
    collection.rename("score", "id").unwrap();
    for (filter, rows) in [("id >= 300", 100), ("id IS NULL", 100), ("number = 7", 1)] {
        let mut batches = open(collection.location()).scan().filter(filter.parse().unwrap()).batches().unwrap();
        assert_eq!(batches.by_ref().map(|batch| batch.unwrap().num_rows()).sum::<usize>(), rows, "{filter}");
        assert_eq!(batches.stats().files_scanned, 1, "{filter}");
    }
    assert_eq!(open(collection.location()).get(&Int64Array::from(vec![7])).unwrap().num_rows(), 1);
    collection.drop_columns(&["host"]).unwrap();
    set(&collection, "host = 5", "number = 0").unwrap();
    assert_eq!(numbers(&open(collection.location()), "host").iter().flatten().collect::<Vec<_>>(), [&5]);
}

#[test]
fn phrases_are_checked_against_a_renamed_column() {
    let collection = pages(50, 1, WriteOptions { compression: Compression::Small, ..WriteOptions::default() });
    let reader = open(collection.location());
    assert_eq!(reader.search("text:\"number7 of\"").count().unwrap(), 1);
    collection.rename("text", "body").unwrap();
    let reader = reader.refresh().unwrap().unwrap();
    assert_eq!(reader.search("body:\"number7 of\"").count().unwrap(), 1);
    assert_eq!(reader.search("\"of number7\"").count().unwrap(), 0);
    reader.verify().unwrap();
}

#[test]
fn an_index_follows_a_field_that_gains_or_loses_the_name_title() {
    let collection = pages(20, 2, WriteOptions::default());
    for (from, to) in [("text", "title"), ("title", "text")] {
        collection.rename(from, to).unwrap();
        open(collection.location()).verify().unwrap();
        assert_eq!(open(collection.location()).search(&format!("{to}:number7")).count().unwrap(), 1);
    }
}

#[test]
fn the_nulls_of_a_vector_that_a_file_lacks_come_in_small_batches() {
    let collection = pages(1400, 2, WriteOptions::default());
    let vector = FixedSizeListArray::from_iter_primitive::<Float32Type, _, _>([Some([Some(1.0); 4096])], 4096);
    let columns: [(_, ArrayRef); 2] = [("id", Arc::new(Int64Array::from(vec![0]))), ("vector", Arc::new(vector))];
    merge(&collection, RecordBatch::try_from_iter(columns).unwrap(), "id").unwrap();
    let batches = open(collection.location()).scan().rows(700..1400).batches().unwrap();
    assert!(batches.map(|batch| batch.unwrap().num_rows()).max() <= Some(512));
}

#[test]
fn one_input_row_serves_every_row_with_its_value_and_types_widen() {
    let collection = pages(9, 2, WriteOptions::default());
    let ranks = record_batch!(("host", Utf8, ["host2", "host0", "other"]), ("rank", Int32, [2, 0, 9])).unwrap();
    let updated = merge(&collection, ranks, "host").unwrap();
    assert_eq!((updated.rows, updated.unmatched_keys), (6, 1));
    merge(&collection, record_batch!(("id", Int8, [1]), ("rank", Int64, [1 << 40])).unwrap(), "id").unwrap();
    let expected = [Some(0), Some(1 << 40), Some(2), Some(0), None, Some(2), Some(0), None, Some(2)];
    assert_eq!(numbers(&open(collection.location()), "rank"), expected);

    set(&collection, "rank = 9007199254740993", "id = 8").unwrap();
    let halves = record_batch!(("id", Int64, [0]), ("rank", Float64, [0.5])).unwrap();
    assert!(merge(&collection, halves.clone(), "id").unwrap_err().message().contains("\"rank\""));
    set(&collection, "rank = NULL", "id = 8").unwrap();
    merge(&collection, halves, "id").unwrap();
    assert_eq!(open(collection.location()).schema().field(3).data_type(), &DataType::Float64);
}

#[test]
fn a_refused_change_says_why_and_leaves_nothing() {
    let collection = pages(9, 2, WriteOptions::default());
    collection.block(&col("host").eq("spam")).unwrap();
    let before = collection.location().list().unwrap();
    let merge = |rows: Result<RecordBatch, _>, on| merge(&collection, rows.map_err(tatami::Error::from)?, on).map(drop);
    let set = |assignment| set(&collection, assignment, "id < 5").map(drop);
    let refusals = [
        (merge(record_batch!(("id", Int64, [77, 2, 77]), ("a", Int64, [1, 2, 3])), "id"), "\"77\" comes twice"),
        (merge(record_batch!(("id", Int64, [Some(1), None]), ("a", Int64, [1, 2])), "id"), "row 2"),
        (merge(record_batch!(("id", Int64, [1]), ("host", Int64, [1])), "id"), "and the new values are int64"),
        (merge(record_batch!(("id", Utf8, ["one"]), ("a", Int64, [1])), "id"), "one"),
        (merge(record_batch!(("url", Int64, [1]), ("a", Int64, [1])), "id"), "\"id\""),
        (merge(record_batch!(("url", Int64, [1]), ("a", Int64, [1])), "url"), "\"url\""),
        (merge(record_batch!(("id", Int64, [1])), "id"), "no column besides the key"),
        (merge(record_batch!(("id", Int64, [1]), ("a", Int64, [1]), ("a", Int64, [1])), "id"), "given twice"),
        (merge(record_batch!(("id", Int64, [1]), ("host", Utf8, ["host1"])), "host"), "holds the key"),
        (set("id = id + 1"), "holds the key"),
        (set("_row = 1"), "cannot be called"),
        (set("Host = 'a'"), "there is \"host\""),
        (set("a = 1) FROM x --"), "not one expression"),
        (set("a = 1, b = 2"), "not one expression"),
        (set("a = nothing"), "nothing"),
        (set("a = 1 / (id - 3)"), "zero"),
        (set("a + 1"), "COL = EXPR"),
        (collection.rename("id", "text").map(drop), "already"),
        (collection.rename("nothing", "a").map(drop), "nothing"),
        (collection.rename("host", "site").map(drop), "blocked rule"),
        (collection.drop_columns(&["id"]).map(drop), "holds the key"),
        (collection.drop_columns(&["text"]).map(drop), "the index covers only text"),
        (collection.purge_columns(&["nothing"]).map(drop), "nothing"),
    ];
    for (outcome, cause) in refusals {
        let message = outcome.expect_err(cause).message();
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(collection.location().list().unwrap(), before);
}

#[test]
fn an_expression_may_look_at_other_rows_and_sees_only_earlier_values() {
    let collection = pages(6, 3, WriteOptions::default());
    collection.delete(&col("id").eq(1)).unwrap();
    let assignments = ["a = CAST(_row AS BIGINT)", "b = sum(id) OVER (ORDER BY id DESC)"];
    collection::set(&collection, &assignments.map(|text| text.parse().unwrap()), None).unwrap();
    collection::set(&collection, &["a = b", "b = a"].map(|text| text.parse().unwrap()), None).unwrap();
    assert_eq!(numbers(&open(collection.location()), "a"), [14, 14, 12, 9, 5].map(Some));
    assert_eq!(numbers(&open(collection.location()), "b"), [0, 1, 2, 3, 4].map(Some));
    assert_eq!(set(&collection, "b = 7", "match('number3')").unwrap().rows, 1);
}

#[test]
fn a_purge_erases_values_that_were_overwritten_or_dropped() {
    let original = pages(20, 2, WriteOptions::default());
    set(&original, "note = 'zebrafish'", "id = 3").unwrap();
    let fresh = || at(&copy(original.location(), Location::in_memory("copy")));

    // In the main file, and in its index.
    let collection = fresh();
    set(&collection, "text = 'redacted'", "id = 13").unwrap();
    collection.rename("text", "body").unwrap();
    assert!(is_stored(&collection, "number13"));
    assert_eq!(collection.purge(&"match('number13')".parse::<tatami::Filter>().unwrap()).unwrap().rows, 0);
    assert!(!is_stored(&collection, "number13") && is_stored(&collection, "redacted"));

    // In a part that only earlier versions hold.
    let collection = fresh();
    set(&collection, "note = 'fine'", "id = 3").unwrap();
    assert!(collection.purge(&col("note").eq("zebrafish")).unwrap().purged);
    assert!(!is_stored(&collection, "zebrafish"));
    assert_eq!(open(collection.location()).rows(), 20);

    // In a part, of a row that is purged by its key.
    let collection = fresh();
    assert!(!collection.purge(&col("id").eq(99)).unwrap().purged);
    collection.purge(&col("id").eq(3)).unwrap();
    assert!(!is_stored(&collection, "zebrafish"));

    // Of a column that was dropped earlier, and in a tagged version that has it under another name.
    for compacts in [false, true] {
        let collection = fresh();
        if compacts {
            collection.compact().unwrap();
        }
        let tagged = collection.tag("v1", None).unwrap();
        collection.rename("note", "remark").unwrap();
        collection.drop_columns(&["remark"]).unwrap();
        assert!(is_stored(&collection, "zebrafish"));
        collection.purge_columns(&["remark"]).unwrap();
        assert!(!is_stored(&collection, "zebrafish"));
        let tagged = collection.snapshot(Some(tagged)).unwrap().dataset(collection.resources());
        assert_eq!((tagged.rows(), tagged.schema().fields().len()), (20, 3));
        open(collection.location()).verify().unwrap();
    }
}

#[test]
fn a_checkpoint_does_not_keep_a_part_that_was_replaced() {
    let collection = pages(70, 70, WriteOptions::default());
    set(&collection, "note = 'zebrafish'", "id >= 0").unwrap();
    set(&collection, "note = 'fine'", "id = 3").unwrap();
    collection.vacuum(std::time::Duration::ZERO).unwrap();
    assert_eq!(stored_files(collection.location()).len(), 140);
    let before = data_names(&collection);
    collection.rename("note", "remark").unwrap();
    collection.drop_columns(&["remark"]).unwrap();
    assert_eq!(data_names(&collection), before);
}

#[test]
fn a_scan_decodes_no_page_whose_rows_are_all_deleted() {
    let collection = pages(4000, 1, WriteOptions { page_rows: Some(100), ..WriteOptions::default() });
    set(&collection, "score = id * 7", "id >= 0").unwrap();
    let pages_read = || {
        let mut batches = open(collection.location()).scan().batches().unwrap();
        batches.by_ref().for_each(|batch| drop(batch.unwrap()));
        batches.stats().pages_read
    };
    let whole = pages_read();
    collection.delete(&col("id").between(200, 3799)).unwrap();
    assert!(pages_read() <= whole / 8, "{} of {whole}", pages_read());
}

#[test]
fn what_the_first_release_stored_takes_every_change() {
    let golden = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/golden/v1/collection");
    let collection = at(&copy(&golden.as_path().into(), Location::in_memory("old")));
    let before = open(collection.location());
    let key = before.key().unwrap().to_owned();
    let tagged = collection.tag("old", None).unwrap();
    collection::set(&collection, &["position = CAST(_row AS BIGINT)".parse().unwrap()], None).unwrap();
    collection.rename(&key, "renamed").unwrap();
    let positions: Vec<_> = (0..before.rows() as i64).map(Some).collect();
    assert_eq!(numbers(&open(collection.location()), "position"), positions);
    collection.purge_columns(&["position"]).unwrap();
    let diff = collection.diff(&tagged.into(), None).unwrap();
    assert_eq!((diff.added, diff.removed, diff.changed), (0, 0, 0));
    open(collection.location()).verify().unwrap();
}
