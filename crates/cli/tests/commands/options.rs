//! An option means the same, and is checked alike, in the command, in SQL and in `sdb`.

use serde_json::{Value, json};
use tatami::collection::AddOptions;
use tatami::{NamedOptions, ReadRequest, SearchRequest, WriteRequest};

use crate::sandbox::Sandbox;

/// A title line, no header, `;` between cells, a decimal comma, and a word for null.
const ODD_CSV: &str = "exported today\n007;1,5\n008;NA\n";

fn create_table(sandbox: &Sandbox, input: &str, mut definition: Value) -> &'static str {
    definition["name"] = "t".into();
    definition["input"] = json!([{"pattern": input}]);
    sandbox.write_rows("table.json", &[definition]);
    "sdb -unsafe create root d table.json"
}

#[test]
fn every_named_option_has_a_flag() {
    let sandbox = Sandbox::new();
    let adding = [ReadRequest::NAMES, WriteRequest::NAMES, AddOptions::NAMES].concat();
    for (command, names) in [("collection add", &adding[..]), ("search", SearchRequest::NAMES)] {
        let help = sandbox.ok(&format!("{command} --help"));
        for name in names {
            let flag = format!("--{}", name.replace('_', "-"));
            assert!(help.lines().any(|line| line.split_whitespace().next() == Some(&flag)), "{command} lacks {flag}");
        }
    }
}

#[test]
fn csv_options_read_alike_everywhere() {
    let sandbox = Sandbox::new();
    sandbox.write("odd.csv", ODD_CSV);
    let expected = [json!({"column_1": 7, "column_2": 1.5}), json!({"column_1": 8, "column_2": null})];

    let flags = "--delimiter ';' --no-header --skip-lines 1 --decimal comma --null NA --types column_1:int32";
    assert_eq!(sandbox.rows(&format!("cat odd.csv {flags}")), expected);

    let named = "header => false, skip_lines => 1, decimal => 'comma', null => 'NA', types => 'column_1:int32'";
    sandbox.write("query.sql", format!("SELECT * FROM read_csv('odd.csv', ';', {named})"));
    assert_eq!(sandbox.rows("sql --file query.sql"), expected);

    let keys = json!({
        "delimiter": ";", "header": false, "skip-lines": 1, "decimal": "comma", "null": ["NA"],
        "types": {"column_1": "int32"},
    });
    sandbox.ok(create_table(&sandbox, "odd.csv", keys));
    assert_eq!(sandbox.rows("cat root/db/d/t"), expected);
}

#[test]
fn layout_options_write_the_same_file_from_the_command_and_from_sql() {
    let sandbox = Sandbox::with_pages();
    let groups = |name: &str| tatami::open(sandbox.path(name)).unwrap().groups();
    sandbox.ok("convert pages.jsonl plain.tatami");
    sandbox.ok("convert pages.jsonl flags.tatami --row-group-bytes 4kB --page-bytes 1kB --index body --stem none");
    let options = "row_group_bytes '4kB', page_bytes 1000, index 'body', stem 'none'";
    sandbox.write("copy.sql", format!("COPY 'pages.jsonl' TO 'copy.tatami' OPTIONS ({options})"));
    sandbox.ok("sql --file copy.sql");
    assert!(groups("plain.tatami") == 1 && groups("flags.tatami") > 1);
    assert_eq!(groups("copy.tatami"), groups("flags.tatami"));
    assert_eq!(sandbox.rows("search copy.tatami log"), sandbox.rows("search flags.tatami log"));
}

#[test]
fn a_wrong_write_option_is_refused_alike_everywhere() {
    let sandbox = Sandbox::with_pages();
    for (name, value, words) in [
        ("stem", "english", "needs"),
        ("page_rows", "0", "1 or more"),
        ("compression", "tiny", "small"),
        ("index", "body^0", "weight"),
    ] {
        let flag = name.replace('_', "-");
        sandbox.fails(&format!("convert pages.jsonl out.tatami --{flag} {value}"), 2, &[words, &format!("--{flag}")]);
        sandbox.write("copy.sql", format!("COPY 'pages.jsonl' TO 'out.tatami' OPTIONS ({name} '{value}')"));
        sandbox.fails("sql --file copy.sql", 2, &[words, &format!("error: {name} ")]);
        sandbox.fails(create_table(&sandbox, "pages.jsonl", json!({name: value})), 2, &[words, "table.json"]);
    }
    assert!(!sandbox.path("out.tatami").exists());
}

#[test]
fn options_that_have_no_place_in_sql_or_in_a_table_are_refused() {
    let sandbox = Sandbox::with_pages();
    sandbox.write("query.sql", "SELECT * FROM read_csv('pages.jsonl', rejects => 'bad.jsonl')");
    sandbox.fails("sql --file query.sql", 2, &["rejects", "skip_lines"]);
    sandbox.fails(create_table(&sandbox, "pages.jsonl", json!({"rejects": "bad.jsonl"})), 1, &["rejects"]);
    sandbox.fails(create_table(&sandbox, "pages.jsonl", json!({"sort_key": "id", "sort-key": "url"})), 1, &["twice"]);
}
