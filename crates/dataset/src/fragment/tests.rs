//! A fragment of several parts reads like one file that holds them all.
#![allow(clippy::unwrap_used)]

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Int32Array, Int64Array, RecordBatch, StringArray};
use arrow::compute::{concat_batches, filter_record_batch};
use arrow::datatypes::{Field, Schema};
use fastrand::Rng;
use roaring::RoaringBitmap;
use tatami_expr::Filter;
use tatami_file::{Reader, WriteOptions, Writer};
use tatami_runtime::{ErrorKind, Resources, Result};
use tatami_search::IndexSpec;
use tatami_storage::Location;

use crate::index::PendingIndexes;
use crate::{CatalogEntry, Dataset, FieldId, FileWriter, Fragment, Layout, PartFile, Scan, TEXT_SECTION, TableSchema};

const ROWS: usize = 1000;

/// `id` and `score` ascend, so that their statistics can rule rows out.
fn table(random: &mut Rng) -> RecordBatch {
    let words = ["ash", "birch", "cedar", "elm"];
    let langs: StringArray = (0..ROWS).map(|_| random.choice([Some("en"), Some("de"), None]).unwrap()).collect();
    let scores: Int64Array = (0..ROWS as i64).map(|row| (random.u8(..) > 20).then_some(row / 2)).collect();
    let text = (0..ROWS).map(|_| words[random.usize(..4)].to_owned() + &" leaf".repeat(random.usize(..30)));
    let columns: [(_, ArrayRef, _); 5] = [
        ("id", Arc::new(Int64Array::from_iter_values(0..ROWS as i64)), true),
        ("score", Arc::new(scores), true),
        ("lang", Arc::new(langs), true),
        ("text", Arc::new(StringArray::from_iter_values(text)), true),
        ("noise", Arc::new(Int64Array::from_iter_values((0..ROWS).map(|_| random.i64(0..1000)))), true),
    ];
    RecordBatch::try_from_iter_with_nullable(columns).unwrap()
}

fn text_index() -> IndexSpec {
    IndexSpec::parse("text").unwrap()
}

fn write(batch: &RecordBatch, group_rows: usize, page_rows: usize, index: Option<IndexSpec>) -> Reader {
    let columns = WriteOptions {
        row_group_rows: Some(group_rows),
        page_rows: Some(page_rows),
        blob: Vec::from_iter(batch.column_by_name("text").map(|_| "text".to_owned())),
        ..WriteOptions::default()
    };
    let output = Location::in_memory("part").create(false).unwrap();
    let mut writer =
        FileWriter::new(output, batch.schema(), &Layout { index, columns, ..Layout::default() }, &Resources::default())
            .unwrap();
    writer.write(batch).unwrap();
    Reader::open(writer.commit().unwrap().open().unwrap()).unwrap()
}

/// A file with an index of `batch`, and no columns.
fn write_index(batch: &RecordBatch) -> PartFile {
    let resources = Resources::default();
    let mut index =
        PendingIndexes::start(&[&text_index()], &resources, |kind, share| kind.build(Default::default(), share))
            .unwrap();
    index.push(batch).unwrap();
    let output = Location::in_memory("index").create(false).unwrap();
    let writer = Writer::new(output, Schema::empty().into(), &WriteOptions::default(), &resources).unwrap();
    let mut file = writer.with_sections(index.sections()).end_rows().unwrap();
    index.finish(&mut file).unwrap();
    PartFile::from_reader(Reader::open(file.commit().unwrap().open().unwrap()).unwrap())
}

fn with_ids(batch: &RecordBatch, ids: &[usize]) -> TableSchema {
    TableSchema::with_ids(batch.schema(), ids.iter().map(|&id| FieldId(id as u32)).collect()).unwrap()
}

struct Listed(Reader, RoaringBitmap);

impl CatalogEntry for Listed {
    fn rows(&self) -> u64 {
        self.0.rows()
    }

    fn groups(&self) -> usize {
        self.0.groups()
    }

    fn deleted_rows(&self) -> u64 {
        self.1.len()
    }

    fn deleted(&self) -> Result<RoaringBitmap> {
        Ok(self.1.clone())
    }

    fn open(&self) -> Result<Reader> {
        Ok(self.0.clone())
    }
}

fn fragment(main: Reader, deleted: &RoaringBitmap) -> Fragment {
    Fragment::from_catalog(main.object().location().clone(), Arc::new(Listed(main, deleted.clone())))
}

fn dataset(table: TableSchema, fragment: Fragment) -> Dataset {
    Dataset::from_table(Location::in_memory("table"), table, None, vec![fragment], &Resources::default())
}

/// `batch` as one part for each list of columns, with its rows in a group and in a page, and as an index part.
fn in_parts(batch: &RecordBatch, parts: &[(Vec<usize>, usize, usize)], deleted: &RoaringBitmap) -> Dataset {
    let mut files = parts.iter().map(|(columns, group_rows, page_rows)| {
        let part = batch.project(columns).unwrap();
        (write(&part, *group_rows, *page_rows, None), with_ids(&part, columns))
    });
    let mut whole = fragment(files.next().unwrap().0, deleted);
    for (file, columns) in files {
        whole = whole.with_columns(PartFile::from_reader(file), columns);
    }
    dataset(TableSchema::numbered(batch.schema()), whole.with_index(write_index(batch), TEXT_SECTION))
}

fn rows_of(scan: Scan) -> RecordBatch {
    concat_batches(&scan.schema().unwrap(), &scan.collect().unwrap()).unwrap()
}

fn random_filter(random: &mut Rng, depth: usize) -> String {
    let number = random.u32(0..1000);
    if depth > 0 && random.bool() {
        let [left, right] = [(); 2].map(|()| random_filter(random, depth - 1));
        return format!("({left} {} {right})", ["AND", "OR", "AND NOT", "OR NOT"][random.usize(..4)]);
    }
    match random.usize(..9) {
        0 => format!("id < {number}"),
        1 => format!("id IN ({number}, 7, 512)"),
        2 => format!("score BETWEEN {} AND {}", number / 2, number / 2 + 40),
        3 => "score IS NULL".to_owned(),
        4 => "lang = 'en'".to_owned(),
        5 => "noise < id".to_owned(),
        6 => "text LIKE 'elm%'".to_owned(),
        7 => "match('birch')".to_owned(),
        _ => format!("_row > {number}"),
    }
}

#[test]
fn several_parts_scan_filter_take_and_search_like_one_file() {
    for seed in 0..12 {
        let random = &mut Rng::with_seed(seed);
        let batch = table(random);
        let deleted: RoaringBitmap = (0..ROWS as u32).filter(|_| seed % 2 == 1 && random.u8(..) < 40).collect();
        let live: BooleanArray = (0..ROWS as u32).map(|row| Some(!deleted.contains(row))).collect();
        let live = filter_record_batch(&batch, &live).unwrap();
        let mut columns = [0, 1, 2, 3, 4];
        random.shuffle(&mut columns);
        let parts = columns.chunks(random.usize(1..=3));
        let parts: Vec<_> = parts.map(|part| (part.to_vec(), random.usize(50..600), random.usize(8..100))).collect();
        let split = in_parts(&batch, &parts, &deleted);
        let one_file = fragment(write(&batch, 256, 32, Some(text_index())), &deleted);
        let whole = dataset(TableSchema::numbered(batch.schema()), one_file);

        split.verify().unwrap();
        assert_eq!(rows_of(split.scan()), live);
        let rows: Vec<u64> = (0..50).map(|_| random.u64(..split.rows())).collect();
        assert_eq!(split.take(&rows).unwrap(), whole.take(&rows).unwrap());
        assert_eq!(split.search("cedar leaf").top(9).unwrap(), whole.search("cedar leaf").top(9).unwrap());
        for column in 0..batch.num_columns() {
            assert_eq!(split.fragments()[0].bounds(column).unwrap(), whole.fragments()[0].bounds(column).unwrap());
        }
        for _ in 0..30 {
            let text = random_filter(random, 3);
            let filter = Filter::parse(&text).unwrap();
            let names = ["noise", "_row", "text", "id", "lang", "score"].into_iter().filter(|_| random.bool());
            let names: Vec<_> = names.chain(["id"]).collect();
            let range = random.u64(..200)..random.u64(600..1200);
            let scan = |dataset: &Dataset| dataset.scan().columns(&names).filter(filter.clone()).rows(range.clone());
            assert_eq!(rows_of(scan(&split)), rows_of(scan(&whole)), "seed {seed}: {text}");
            assert_eq!(scan(&split).passing_positions().unwrap(), scan(&whole).passing_positions().unwrap(), "{text}");
            // Testing every row is an oracle that shares nothing with scans, where the filter has only stored columns.
            if let Some(predicate) = filter.bind(&live.schema()).ok().filter(|bound| bound.matches().is_empty()) {
                let passed = BooleanArray::new(predicate.evaluate_batch(&live).unwrap(), None);
                assert_eq!(
                    rows_of(split.scan().filter(filter)),
                    filter_record_batch(&live, &passed).unwrap(),
                    "{text}"
                );
            }
        }
    }
}

#[test]
fn what_one_part_rules_out_no_other_reads() {
    let batch = table(&mut Rng::with_seed(1));
    let none = RoaringBitmap::new();
    let split = in_parts(&batch, &[(vec![0, 4], 100, 20), (vec![1], 100, 20), (vec![2], 100, 20)], &none);
    let whole = dataset(TableSchema::numbered(batch.schema()), fragment(write(&batch, 100, 20, None), &none));
    for (text, groups) in [
        ("score = 260", 1),
        ("id = 777", 1),
        ("id > 300 AND score < 200", 1),
        ("id < 30 OR score > 480", 2),
        ("NOT (id >= 30 AND score <= 480)", 2),
        ("id < 100 AND score > 400", 0),
    ] {
        let [of_parts, of_file] = [&split, &whole].map(|dataset| {
            let scan = dataset.scan().columns(["noise", "lang"]).filter(Filter::parse(text).unwrap());
            let mut batches = scan.batches().unwrap();
            batches.by_ref().for_each(|batch| drop(batch.unwrap()));
            batches.stats()
        });
        assert_eq!((of_parts.rows, of_parts.groups_scanned), (of_file.rows, groups), "{text}");
        assert_eq!(of_file.groups_scanned, groups, "{text}");
        assert!(of_parts.pages_read <= of_file.pages_read, "{text}: {of_parts:?} {of_file:?}");
    }
}

#[test]
fn columns_follow_their_ids_when_they_are_renamed_replaced_or_dropped_and_added_again() {
    let batch = table(&mut Rng::with_seed(2));
    let narrow: ArrayRef = Arc::new(Int32Array::from_iter_values((0..ROWS as i32).rev()));
    let newer = RecordBatch::try_from_iter([("noise", narrow)]).unwrap();
    let fragment = Fragment::from_reader(write(&batch, 300, 50, None))
        .written_as(TableSchema::numbered(batch.schema()))
        .with_columns(PartFile::from_reader(write(&newer, 128, 16, None)), with_ids(&newer, &[4]));
    // `id` and `score` trade names, `lang` is a new column under an old name, and `text` is gone.
    let names = [("score", 0), ("id", 1), ("lang", 2), ("rank", 4)];
    let fields = names.map(|(name, column)| Field::new(name, batch.column(column).data_type().clone(), true));
    let ids = [0, 1, 5, 4].map(FieldId).to_vec();
    let changed = dataset(TableSchema::with_ids(Schema::new(fields.to_vec()).into(), ids).unwrap(), fragment);

    let filter = Filter::parse("score >= 990 AND rank > 1 AND lang IS NULL").unwrap();
    let read = rows_of(changed.scan().filter(filter));
    assert_eq!(&read["score"], &batch["id"].slice(990, 8));
    assert_eq!(&read["id"], &batch["score"].slice(990, 8));
    assert_eq!(read["lang"].null_count(), 8);
    assert_eq!(read["rank"].as_primitive(), &Int64Array::from_iter_values((2..10).rev()));
    assert_eq!(changed.take(&[990]).unwrap(), read.slice(0, 1));
    assert_eq!(changed.fragments()[0].bounds(2).unwrap().nulls(), ROWS as u64);
}

#[test]
fn a_part_is_opened_only_for_its_columns_and_must_have_the_same_rows() {
    let batch = table(&mut Rng::with_seed(3));
    let scores = batch.project(&[1]).unwrap();
    let short = write(&scores.slice(0, ROWS - 1), 100, 20, None);
    let short = PartFile::unopened(Location::in_memory("short"), move || Ok(short.clone()));
    let fragment =
        Fragment::from_reader(write(&batch, 100, 20, None)).with_columns(short.clone(), with_ids(&scores, &[1]));
    let table = dataset(TableSchema::numbered(batch.schema()), fragment);
    assert_eq!(rows_of(table.scan().columns(["id"])).num_rows(), ROWS);
    assert!(short.if_open().is_none());
    assert_eq!(table.scan().collect().unwrap_err().kind(), ErrorKind::Corrupt);
    assert_eq!(table.verify().unwrap_err().kind(), ErrorKind::Corrupt);
}
