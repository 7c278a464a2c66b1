//! Tables written byte by byte, whole and damaged.

use std::fs;

use arrow::util::display::array_value_to_string;
use tempfile::TempDir;

use super::*;

const SYMBOLS: [&[u8]; 7] = [b"a", b"b", b"", "Zürich".as_bytes(), b"\xff", b"../x", b"date"];

fn strings(entries: &[&[u8]], is_old: bool) -> Vec<u8> {
    let count = (entries.len() as u64).to_le_bytes();
    let mut bytes = if is_old { [b"TSYM", &count[..4]].concat() } else { [b"STRL", &count[..]].concat() };
    for entry in entries {
        bytes.extend(&entry.len().to_le_bytes()[..4]);
        bytes.extend(*entry);
    }
    bytes
}

fn column(code: u8, width: usize, values: &[i128], nulls: &[usize]) -> Vec<u8> {
    let trails = nulls.iter().any(|&row| row >= 128);
    let mut bitmap = vec![0; if trails { values.len().div_ceil(8) } else { 16 }];
    nulls.iter().for_each(|row| bitmap[row / 8] |= 1 << (row % 8));
    let symbol_width = if code == 20 { u8::try_from(width.ilog2()).unwrap() } else { 0 };
    let flags = 0x40 * u8::from(!nulls.is_empty()) + 0x20 * u8::from(trails) + symbol_width;
    let (inline, trailing) = if trails { (vec![0; 16], bitmap) } else { (bitmap, Vec::new()) };
    let slots = values.iter().flat_map(|value| value.to_le_bytes().into_iter().take(width)).collect();
    [inline, vec![0, 0, code, flags, 0, 0, 0, 0], (values.len() as u64).to_le_bytes().into(), slots, trailing].concat()
}

fn database(is_old: bool) -> TempDir {
    let root = tempfile::tempdir().unwrap();
    fs::write(root.path().join("sym"), strings(&SYMBOLS, is_old)).unwrap();
    root
}

/// Writes a table whose columns are named `a` and `b`.
fn write(root: &TempDir, folder: &str, columns: &[Vec<u8>]) -> PathBuf {
    let folder = root.path().join(folder);
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join(".d"), column(6, 8, &[0, 1][..columns.len()], &[])).unwrap();
    columns.iter().zip(["a", "b"]).for_each(|(bytes, name)| fs::write(folder.join(name), bytes).unwrap());
    folder
}

fn rows(batches: impl Iterator<Item = Result<RecordBatch>>) -> Result<Vec<String>> {
    let mut rows = Vec::new();
    for batch in batches {
        let batch = batch?;
        for row in 0..batch.num_rows() {
            let text = |column: &ArrayRef| {
                if column.is_null(row) { "null".into() } else { array_value_to_string(column, row).unwrap_or_default() }
            };
            rows.push(batch.columns().iter().map(text).collect::<Vec<_>>().join(" "));
        }
    }
    Ok(rows)
}

fn read(path: &Path) -> Result<Vec<String>> {
    rows(SplayedTable::detect(path)?.ok_or_else(|| Error::input("no table"))?.read(None))
}

#[test]
fn every_type_is_read_with_its_nulls_under_both_symbol_files() {
    let cases = [
        (1, 1, 1, "true"),
        (2, 1, 255, "255"),
        (3, 1, 0xe9, "é"),
        (4, 2, -2, "-2"),
        (5, 4, -3, "-3"),
        (6, 8, i64::MIN.into(), "-9223372036854775808"),
        (7, 8, 2.5_f64.to_bits().into(), "2.5"),
        (9, 4, -1, "1999-12-31"),
        (10, 4, 1500, "00:00:01.500"),
        (11, 8, 1, "2000-01-01T00:00:00.000001"),
        (12, 16, 1, "01000000000000000000000000000000"),
        (20, 1, 3, "Zürich"),
        (20, 2, 2, ""),
        (20, 4, 3, "Zürich"),
        (20, 8, 1, "b"),
    ];
    for (place, (code, width, value, expected)) in cases.into_iter().enumerate() {
        let root = database(place % 2 == 0);
        let table = write(&root, "t", &[column(code, width, &[0, value], &[0]), strings(&[b"x", b"y"], false)]);
        assert_eq!(read(&table).unwrap(), ["null x".into(), format!("{expected} y")]);
    }
}

#[test]
fn long_columns_have_inline_or_trailing_nulls() {
    let root = database(false);
    let values = (0..40_000).collect::<Vec<_>>();
    let rows = read(&write(&root, "t", &[column(5, 4, &values, &[127]), column(5, 4, &values, &[3, 39_999])])).unwrap();
    let with_nulls: Vec<_> = rows.iter().filter(|row| row.contains("null")).collect();
    assert_eq!((rows.len(), &*rows[33_000]), (40_000, "33000 33000"));
    assert_eq!(with_nulls, ["3 null", "null 127", "39999 null"]);
}

#[test]
fn the_partition_column_takes_its_type_from_the_names() {
    for (names, key, expected) in [
        (["2024.02.29", "1999.12.31"], "date Date32", ["1999-12-31 b", "2024-02-29 a"]),
        (["2", "10"], "part Int64", ["10 b", "2 a"]),
        (["2024.02.31", "2024.01"], "part Utf8", ["2024.01 b", "2024.02.31 a"]),
        (["us", "eu"], "part Utf8", ["eu b", "us a"]),
    ] {
        let root = database(false);
        write(&root, &format!("{}/trades", names[0]), &[column(20, 1, &[0], &[])]);
        write(&root, &format!("{}/trades", names[1]), &[column(20, 4, &[1], &[])]);
        let first = SplayedTable::parted(root.path(), "trades").unwrap().schema().field(0).clone();
        assert_eq!(format!("{} {}", first.name(), first.data_type()), key);
        assert_eq!(read(root.path()).unwrap(), expected);
        assert_eq!(read(&root.path().join("trades")).unwrap(), expected);
    }
}

#[test]
fn only_the_partitions_and_columns_asked_for_are_read() {
    let root = database(false);
    write(&root, "1/t", &[vec![0; 5]]);
    write(&root, "2/t", &[column(6, 8, &[7], &[]), column(20, 1, &[99], &[])]);
    write(&root, "3/t", &[column(5, 4, &[7], &[]), column(20, 1, &[0], &[])]);
    let table = SplayedTable::parted(root.path(), "t").unwrap();
    let read = |partition, columns: &[usize]| {
        rows(table.pieces(vec![partition], columns.to_vec(), &Resources::default()).map(|piece| piece?()))
    };
    assert_eq!(read(1, &[1, 0]).unwrap(), ["7 2"]);
    for (partition, expected) in
        [(0, "1/t/a: it is cut short"), (1, "symbol 99"), (2, "(a Int32, b Utf8), but the table has (a Int64")]
    {
        let error = read(partition, &[2]).unwrap_err();
        assert!(error.message().contains(expected), "{error}");
    }
}

#[test]
fn inconsistent_tables_are_refused() {
    let root = database(false);
    let one_row = column(6, 8, &[1], &[]);
    for (file, bytes, expected) in [
        ("b", column(6, 8, &[1, 2], &[]), "column \"a\" has 1 row, but \"b\" has 2"),
        ("b", column(20, 1, &[4], &[]), "not UTF-8"),
        ("b", column(9, 4, &[i32::MAX.into()], &[]), "out of range"),
        ("b", [b"LSTG", &[0; 40][..]].concat(), "not supported"),
        (".d", column(6, 8, &[5], &[]), "\"../x\" cannot name a column"),
        (".d", column(6, 8, &[0, 0], &[]), "twice"),
        (".d", column(6, 8, &[-1], &[]), "no list of column names"),
    ] {
        let table = write(&root, "t", &[one_row.clone(), one_row.clone()]);
        fs::write(table.join(file), bytes).unwrap();
        let error = read(&table).unwrap_err();
        assert!(error.message().contains(expected), "{error}");
    }
}

#[test]
fn a_cut_file_is_an_error_and_a_flipped_byte_no_panic() {
    let root = database(false);
    let table = write(&root, "t", &[column(20, 2, &[0, 3], &[0]), strings(&[b"x", b"y"], false)]);
    for file in ["../sym", ".d", "a", "b"].map(|name| table.join(name)) {
        let whole = fs::read(&file).unwrap();
        for place in 0..whole.len() {
            fs::write(&file, &whole[..place]).unwrap();
            assert!(read(&table).is_err(), "{file:?} cut at {place}");
            fs::write(&file, [&whole[..place], &[!whole[place]], &whole[place + 1..]].concat()).unwrap();
            assert!(read(&table).map_or(true, |rows| rows.len() == 2));
        }
        fs::write(&file, whole).unwrap();
    }
}

fn with_little_memory() -> Resources {
    Resources { memory: 1 << 20, ..Resources::default() }
}

#[test]
fn text_is_read_in_batches_that_fit_the_memory() {
    let length = |row: usize| if row == 150 { 3 << 20 } else { row * 97 };
    let texts: Vec<Vec<u8>> = (0..301).map(|row| vec![b'x'; length(row)]).collect();
    let texts: Vec<&[u8]> = texts.iter().map(Vec::as_slice).collect();
    let numbers: Vec<i128> = (0..301).collect();
    let root = database(false);
    let folder = write(&root, "t", &[column(6, 8, &numbers, &[151, 299]), strings(&texts, false)]);
    let table = SplayedTable::splayed(&folder, None).unwrap();
    let batches: Vec<_> = table.read_within(vec![0, 1], &with_little_memory()).map(Result::unwrap).collect();
    assert!(batches.iter().all(|batch| batch.num_rows() == 1 || batch.get_array_memory_size() < 2 << 20));

    let number = |row: usize| if row == 151 || row == 299 { "null".into() } else { row.to_string() };
    let expected: Vec<_> = (0..301).map(|row| format!("{} {}", number(row), "x".repeat(length(row)))).collect();
    assert!(rows(batches.into_iter().map(Ok)).unwrap() == expected);
}

#[test]
fn a_file_that_is_cut_during_a_read_is_an_error_and_spares_the_rows_read_so_far() {
    let numbers: Vec<i128> = (0..100_000).collect();
    for bytes in [column(6, 8, &numbers, &[]), strings(&vec![&[b'x'; 40][..]; numbers.len()], false)] {
        let root = database(false);
        let folder = write(&root, "t", &[bytes]);
        let whole = read(&folder).unwrap();
        let mut batches = SplayedTable::splayed(&folder, None).unwrap().read_within(vec![0], &with_little_memory());
        let first = batches.next().unwrap();
        fs::write(folder.join("a"), b"").unwrap();
        assert!(whole.starts_with(&rows([first].into_iter()).unwrap()));
        let error = rows(batches).unwrap_err();
        assert!(error.message().contains("t/a: ") && error.message().contains("changed"), "{error}");
    }
}
