use std::sync::Arc;

use tatami::arrow::array::{
    ArrayRef, AsArray, BinaryArray, Float64Array, RecordBatch, StringArray, StructArray, UInt64Array,
};
use tatami::arrow::compute::{concat_batches, take_record_batch};
use tatami::arrow::datatypes::{DataType, Field, Int64Type};
use tatami::internal::FindOptions;
use tatami::{ErrorKind, Filter, RowRef, WriterOptions, col};

use crate::corpus::{Page, batch, pages, row_numbers, split};

type Oracle = fn(u64, &Page) -> bool;

const FILTERS: [(&str, Oracle); 6] = [
    ("status = 200", |_, page| page.status == Some(200)),
    ("NOT status = 200 AND id > 300", |_, page| page.status == Some(404) && page.id > 300),
    ("_row BETWEEN 90 AND 310 AND status IS NULL", |row, page| (90..=310).contains(&row) && page.status.is_none()),
    ("_row < 5 OR id = 600", |row, page| row < 5 || page.id == 600),
    ("match('title:yew') OR _row = 7", |row, page| page.title.contains(&"yew") || row == 7),
    ("NOT match('ash') AND status = 404", |_, page| {
        !page.title.contains(&"ash") && !page.body.contains(&"ash") && page.status == Some(404)
    }),
];

#[test]
fn many_files_read_as_one_table() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let pages = pages(500, &mut random);
    let whole = batch(&pages);
    for files in [1, 2, 7] {
        let dataset = split(&pages, files, folder.path(), &mut random);
        assert_eq!(concat_batches(&whole.schema(), &dataset.scan().collect().unwrap()).unwrap(), whole);
        let rows: Vec<u64> = (0..80).map(|_| random.u64(..500)).collect();
        assert_eq!(dataset.take(&rows).unwrap(), take_record_batch(&whole, &UInt64Array::from(rows)).unwrap());

        for (filter, oracle) in FILTERS {
            let expected: Vec<u64> = (0..500).filter(|&row| oracle(row, &pages[row as usize])).collect();
            let scan = dataset.scan().columns(["title", "_row"]).filter(Filter::parse(filter).unwrap());
            assert_eq!(row_numbers(&scan.collect().unwrap()), expected, "{filter}");
            assert_eq!(scan.count().unwrap(), expected.len() as u64, "{filter}");
            assert_eq!(row_numbers(&scan.clone().limit(3).collect().unwrap()), expected[..3], "{filter}");
            let shards = (0..3).flat_map(|rank| row_numbers(&scan.clone().shard(rank, 3).unwrap().collect().unwrap()));
            assert_eq!(shards.collect::<Vec<_>>(), expected, "{filter}");
            let sample = row_numbers(&scan.sample(4, 1).collect().unwrap());
            assert!(
                sample.len() == 4 && sample.is_sorted() && sample.iter().all(|row| expected.contains(row)),
                "{filter}"
            );
        }
    }
}

#[test]
fn keys_are_found_by_value_and_never_rounded() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(2));
    let dataset = split(&pages(500, &mut random), 3, folder.path(), &mut random);
    let found = dataset
        .find(&Float64Array::from(vec![Some(900.0), Some(3.4), None, Some(3.0), Some(4.0)]), FindOptions::default())
        .unwrap();
    assert_eq!((found.rows, found.missing), (vec![300, 1], vec![1, 2, 4]));
}

#[test]
fn a_lookup_names_the_group_that_holds_the_row() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(3));
    let pages = pages(500, &mut random);
    assert_eq!(split(&pages, 1, folder.path(), &mut random).lookup(630).unwrap(), [RowRef { group: 2, row: 10 }]);
    let dataset = split(&pages, 4, folder.path(), &mut random);
    for page in pages.iter().step_by(37) {
        let [RowRef { group, row }] = dataset.lookup(page.id).unwrap()[..] else { panic!("no row {}", page.id) };
        let body = dataset.read_column(group, "body").unwrap().slice(row, 1);
        assert_eq!(&body, &batch(std::slice::from_ref(page))["body"]);
    }
    assert_eq!(dataset.lookup(1).unwrap(), []);
}

#[test]
fn a_scan_reports_its_own_reading() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(4));
    let dataset = split(&pages(500, &mut random), 1, folder.path(), &mut random);
    let [whole, one] = [dataset.scan(), dataset.scan().filter(col("id").eq(630))].map(|scan| {
        let mut batches = scan.batches().unwrap();
        batches.by_ref().for_each(|batch| drop(batch.unwrap()));
        batches.stats()
    });
    assert_eq!((whole.rows, whole.groups_scanned, one.rows, one.groups_scanned, one.groups_total), (500, 5, 1, 1, 5));
    assert!(one.pages_read * 4 < whole.pages_read, "{one:?} {whole:?}");
}

#[test]
fn the_writer_refuses_rows_out_of_order_and_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let rows = batch(&pages(10, &mut fastrand::Rng::with_seed(5)));
    let mut writer =
        WriterOptions::default().sort_key("id").create(folder.path().join("a.tatami"), rows.schema()).unwrap();
    writer.write(&rows).unwrap();
    assert_eq!(writer.write(&rows).unwrap_err().kind(), ErrorKind::Input);
    drop(writer);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn fields_of_structs_can_be_selected_and_looked_up_by_base64() {
    let folder = tempfile::tempdir().unwrap();
    let ids: ArrayRef = Arc::new(BinaryArray::from_iter_values([&b"abc"[..], b"hidden", b"YWJj", b"\xff\0"]));
    let field = Field::new("id", DataType::Binary, false);
    let meta = StructArray::new(vec![field].into(), vec![ids], Some(vec![true, false, true, true].into()));
    let rows = RecordBatch::try_from_iter([("meta", Arc::new(meta) as ArrayRef)]).unwrap();
    let path = folder.path().join("a.tatami");
    let mut writer = WriterOptions::default().create(&*path, rows.schema()).unwrap();
    writer.write(&rows).unwrap();
    writer.commit().unwrap();
    let dataset = tatami::open(&*path).unwrap();

    let read = dataset.scan().columns(["meta.id"]).collect().unwrap();
    let expected = BinaryArray::from(vec![Some(&b"abc"[..]), None, Some(b"YWJj"), Some(b"\xff\0")]);
    assert_eq!(read[0]["meta.id"].as_binary(), &expected);
    let found = dataset
        .find(&StringArray::from_iter_values(["/wA=", "YWJj", "hidden", "X'616263'"]), FindOptions::by("meta.id"))
        .unwrap();
    assert_eq!((found.rows, found.missing), (vec![3, 2, 0], vec![2]));
    let misspelt = dataset.projection(Some(&["meta.di"])).unwrap_err();
    assert_eq!(misspelt.hint().as_deref(), Some("the nearest name is \"meta.id\""));
}

#[test]
fn key_value_folders_become_columns_that_rule_files_out() {
    let (folder, pages) = (tempfile::tempdir().unwrap(), pages(30, &mut fastrand::Rng::with_seed(6)));
    for (name, part) in ["year=2023/city=S%C3%A3o", "year=2024/city=007", "year=2024"].iter().zip(pages.chunks(10)) {
        std::fs::create_dir_all(folder.path().join(name)).unwrap();
        let (path, rows) = (folder.path().join(name).join("z.tatami"), batch(part));
        let mut writer = WriterOptions::default().create(path, rows.schema()).unwrap();
        writer.write(&rows).unwrap();
        writer.commit().unwrap();
    }
    let dataset = tatami::open(folder.path()).unwrap();
    let taken = dataset.take(&[29, 0, 15]).unwrap();
    assert_eq!(taken["year"].as_primitive::<Int64Type>().values(), &[2024, 2023, 2024]);
    assert_eq!(taken["city"].as_string::<i32>(), &StringArray::from(vec![None, Some("São"), Some("007")]));
    let count = |filter: &str| {
        let mut batches = dataset.scan().filter(Filter::parse(filter).unwrap()).batches().unwrap();
        (batches.by_ref().map(|batch| batch.unwrap().num_rows()).sum::<usize>(), batches.stats().files_scanned)
    };
    assert_eq!(count("year = 2024 AND city IS NULL"), (10, 1));
    assert_eq!(count("year = 2023 OR _row = 20").0, 11);
    assert_eq!(count("city = '007' OR id = 0").0, 11);
    let report = tatami::inspect::Report::new(&dataset, &Default::default()).unwrap();
    let year = report.columns.iter().find(|column| column.name == "year").unwrap();
    assert_eq!((year.min.to_string(), year.max.to_string(), year.nulls), ("2023".into(), "2024".into(), 0));
}
