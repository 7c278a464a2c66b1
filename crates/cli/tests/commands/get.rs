use tatami::arrow::array::record_batch;

use crate::sandbox::Sandbox;

#[test]
fn rows_come_in_the_order_of_the_keys_and_missing_keys_are_named() {
    let sandbox = Sandbox::with_pages();
    let (rows, notes) =
        sandbox.both("get pages.tatami https://a.example/150 nowhere https://a.example/003 --columns id");
    assert_eq!((rows.as_str(), notes.as_str()), ("{\"id\":150}\n{\"id\":3}\n", "no row has the key \"nowhere\"\n"));
}

#[test]
fn any_column_can_be_the_key() {
    let sandbox = Sandbox::with_pages();
    sandbox.write("keys.txt", "\u{feff}9\r\n\r\n7\r\n9\r\n");
    assert_eq!(sandbox.column("get pages.tatami --by id --keys keys.txt", "id"), [9, 7, 9]);
    assert_eq!(sandbox.column("get pages.tatami --by _row 199 200 -1 0", "id"), [199, 0]);
    assert_eq!(sandbox.rows("get pages.tatami --by lang de").len(), 67);
    sandbox.fails("get pages.tatami --by lnag de", 2, &["lnag", "lang"]);
}

#[test]
fn a_file_with_no_key_asks_for_one() {
    let sandbox = Sandbox::with_pages();
    sandbox.ok("convert pages.jsonl plain.tatami");
    sandbox.fails("get plain.tatami 5", 2, &["--by"]);
}

#[test]
fn keys_can_come_through_a_named_pipe() {
    let rows = Sandbox::with_pages().piped(b"9\n7\n", "get pages.tatami --by id --keys /dev/stdin --columns id");
    assert_eq!(rows, "{\"id\":9}\n{\"id\":7}\n");
}

#[test]
fn a_binary_key_can_be_written_in_hex() {
    let sandbox = Sandbox::new();
    let batch = record_batch!(("id", Int32, [1, 2]), ("digest", Binary, [&b"\xff\x00"[..], b"ab"])).unwrap();
    let mut writer = tatami::WriterOptions::default().create(sandbox.path("a.tatami"), batch.schema()).unwrap();
    writer.write(&batch).unwrap();
    writer.commit().unwrap();
    assert_eq!(sandbox.column("get a.tatami --by digest ab \"X'ff00'\"", "id"), [2, 1]);
}

#[test]
fn a_folder_s_hidden_files_and_readme_are_not_its_rows() {
    let sandbox = Sandbox::with_pages();
    let file = std::fs::read(sandbox.path("pages.tatami")).unwrap();
    sandbox.write("set/a.tatami", &file);
    sandbox.write("set/.unfinished/part-000000.tatami", &file);
    assert_eq!(sandbox.column("get set --by id 7 --columns _file", "_file"), ["set/a.tatami"]);
    sandbox.write("set/.DS_Store", "");
    sandbox.write("set/README.md", "# Pages");
    assert_eq!(sandbox.column("get set --by id 7 --columns _file", "_file"), ["set/a.tatami"]);
}

#[test]
fn more_keys_than_fit_the_memory_keep_their_order_and_their_repeats() {
    const ROWS: i64 = 30_000;
    let sandbox = Sandbox::new();
    let lines: String = (0..ROWS).map(|id| format!("{id},{},k{id}\n", id / 2)).collect();
    sandbox.write("t.csv", format!("id,half,name\n{lines}"));
    sandbox.ok("convert t.csv t.tatami");
    sandbox.ok("collection add keyed t.csv --key name");
    let keys: Vec<i64> = (0..50_000).map(|place| place * 7919 % (ROWS + 10)).collect();
    for (source, prefix, rows_per_key) in [("t.tatami --by half", "", 2), ("keyed", "k", 1)] {
        sandbox.write("keys.txt", keys.iter().map(|key| format!("{prefix}{key}\n")).collect::<String>());
        let (rows, notes) = sandbox.both(&format!("get {source} --keys keys.txt --columns id --memory 16MB"));
        let (present, missing): (Vec<i64>, Vec<i64>) = keys.iter().partition(|&key| key * rows_per_key < ROWS);
        let ids = present.iter().flat_map(|key| key * rows_per_key..(key + 1) * rows_per_key);
        assert!(rows.lines().eq(ids.map(|id| format!("{{\"id\":{id}}}"))));
        assert!(notes.lines().eq(missing.iter().map(|key| format!("no row has the key \"{prefix}{key}\""))));
    }
}
