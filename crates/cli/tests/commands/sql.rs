//! `tatami sql`.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

fn line(script: &str) -> String {
    format!("sql {}", shlex::try_quote(script).unwrap())
}

#[track_caller]
fn check(sandbox: &Sandbox, script: &str, expected: Value) {
    let rows = sandbox.rows(&line(script));
    let values: Vec<Value> = rows.iter().map(|row| row.as_object().unwrap().values().cloned().collect()).collect();
    assert_eq!(Value::from(values), expected, "{script}");
}

fn plan(sandbox: &Sandbox, query: &str) -> String {
    sandbox.column(&line(&format!("EXPLAIN ANALYZE {query}")), "plan")[0].as_str().unwrap().to_owned()
}

#[test]
fn any_source_or_input_is_a_table() {
    let sandbox = Sandbox::with_pages();
    sandbox.ok("cat pages.tatami --where 'id < 100' -o first.parquet");
    for (source, rows) in [("pages.tatami", 67), ("*.tatami", 67), ("pages.jsonl", 67), ("first.parquet", 33)] {
        check(
            &sandbox,
            &format!("SELECT lang, count(*) FROM '{source}' WHERE lang = 'de' GROUP BY lang"),
            json!([["de", rows]]),
        );
    }
    check(
        &sandbox,
        "SELECT count(*) FROM 'pages.tatami' JOIN 'first.parquet' ON pages.id = first.id + 150",
        json!([[50]]),
    );
    assert_eq!(
        sandbox.column(&line("DESCRIBE 'first.parquet'"), "column_name"),
        ["id", "url", "lang", "title", "body"]
    );
    check(&sandbox, "SELECT id FROM 'pages.tatami' WHERE length(title) > 8 LIMIT 3 OFFSET 3", json!([[6], [7], [8]]));
}

#[test]
fn sorts_are_stable_and_repeated_names_are_numbered() {
    let sandbox = Sandbox::with_pages();
    let ids: Vec<_> = [2, 0, 1].into_iter().flat_map(|first| (first..200).step_by(3)).map(|id| [id]).collect();
    check(&sandbox, "SELECT id FROM 'pages.tatami' ORDER BY lang DESC", json!(ids));
    let pair = "SELECT a.id, b.id, 0 AS id_1 FROM 'pages.tatami' a, 'pages.tatami' b WHERE a.id = 1 AND b.id = 2";
    assert_eq!(sandbox.rows(&line(pair)), [json!({"id": 1, "id_2": 2, "id_1": 0})]);
}

#[test]
fn row_and_file_can_be_named_but_are_no_part_of_the_star() {
    let sandbox = Sandbox::with_pages();
    for source in ["pages.tatami", "pages.jsonl"] {
        check(&sandbox, &format!("SELECT _row, _file FROM '{source}' WHERE id = 7"), json!([[7, source]]));
        let rows = sandbox.rows(&line(&format!("SELECT * FROM '{source}' WHERE _row = 3")));
        assert_eq!(rows, [crate::sandbox::pages()[3].clone()]);
    }
    check(
        &sandbox,
        "SELECT count(*) FROM (SELECT a.*, b._row FROM 'pages.tatami' a JOIN 'pages.jsonl' b USING (_row))",
        json!([[200]]),
    );
    check(
        &sandbox,
        "SELECT count(*) FROM (SELECT * EXCLUDE (id), _row FROM 'pages.tatami') WHERE _row < 2",
        json!([[2]]),
    );
}

#[test]
fn search_ranks_as_the_command_does_and_filters_before_its_limit() {
    let sandbox = Sandbox::with_pages();
    let expected = sandbox.rows("search pages.tatami 'log pages' -k 3 --where \"lang = 'de'\" --columns url");
    let query = "SELECT _score, _row, url FROM search('pages.tatami', 'log pages') WHERE lang = 'de'";
    assert_eq!(sandbox.rows(&line(&format!("{query} LIMIT 3"))), expected);
    assert_eq!(sandbox.rows(&line(&format!("{query} ORDER BY _score DESC LIMIT 3"))), expected);
    assert!(plan(&sandbox, &format!("{query} LIMIT 3")).contains("limit=3"));

    let all = "FROM search('pages.tatami', 'page log')";
    assert_eq!(sandbox.rows(&line(&format!("SELECT id {all}"))).len(), 200);
    check(&sandbox, &format!("SELECT count(*) {all}"), json!([[200]]));
    check(&sandbox, &format!("SELECT id {all} WHERE id % 100 = 99 LIMIT 2"), json!([[99], [199]]));
    check(
        &sandbox,
        &format!("SELECT id, _snippet LIKE '%<mark>%' {all} WHERE _score > 1"),
        json!([[7, true], [9, true]]),
    );
}

#[test]
fn search_takes_the_options_of_the_command() {
    let sandbox = Sandbox::with_pages();
    let search = |options: &str| format!("search('pages.tatami', 'ahead -log', {options})");
    let expected = sandbox.rows("search pages.tatami 'ahead -log' --match all --k1 2 --b 0.1 --explain --columns id");
    let tuned = search("match => 'all', k1 => 2, B => 0.1, explain => true");
    assert_eq!(expected.len(), 2);
    assert_eq!(sandbox.rows(&line(&format!("SELECT _score, _row, id, _explain FROM {tuned}"))), expected);
    check(&sandbox, &format!("SELECT count(*) FROM {tuned} WHERE _explain.query != ''"), json!([[2]]));
    check(&sandbox, &format!("SELECT id FROM {}", search("match => 'phrase'")), json!([[7]]));
    for (options, words) in [
        ("b => -1", "from 0 to 1"),
        ("k2 => 1", "k1"),
        ("offset => 1", "OFFSET"),
        ("b => 1, b => 0", "twice"),
        ("b => 1, 'any'", "wrong arguments"),
    ] {
        sandbox.fails(&line(&format!("SELECT id FROM {}", search(options))), 2, &[words]);
    }
}

#[test]
fn a_stored_score_is_not_the_search_s() {
    let sandbox = Sandbox::new();
    let rows = [json!({"_score": 7, "_snippet": "old", "body": "a red fox"}), json!({"_score": 1, "body": "fox"})];
    sandbox.write_rows("hits.jsonl", &rows);
    sandbox.ok("convert hits.jsonl hits.tatami --index body");
    let query = "SELECT _snippet FROM search('hits.tatami', 'fox') WHERE _score < 1 ORDER BY _score DESC";
    check(&sandbox, query, json!([["<mark>fox</mark>"], ["a red <mark>fox</mark>"]]));
}

#[test]
fn match_works_wherever_a_boolean_does() {
    let sandbox = Sandbox::with_pages();
    check(
        &sandbox,
        "SELECT lang, count(*) FROM 'pages.tatami' WHERE match('\"write ahead\"') GROUP BY lang",
        json!([["de", 1]]),
    );
    check(&sandbox, "SELECT id FROM 'pages.tatami' WHERE match('log') OR id * id = 4", json!([[2], [7], [9]]));
    check(&sandbox, "SELECT match('log'), id FROM 'pages.tatami' WHERE id IN (6, 7)", json!([[false, 6], [true, 7]]));
    let joined = "SELECT b.id FROM 'pages.tatami' a JOIN 'pages.tatami' b ON a.id + 2 = b.id WHERE a.match('log') AND NOT b.match('log')";
    check(&sandbox, joined, json!([[11]]));
    assert_eq!(
        sandbox.rows(&line("SELECT * FROM 'pages.tatami' WHERE match('durable')")),
        [crate::sandbox::pages()[7].clone()]
    );
    sandbox.fails(&line("SELECT id FROM 'pages.jsonl' WHERE match('log')"), 2, &["search index"]);
}

#[test]
fn filters_skip_row_groups_and_statistics_answer_alone() {
    let sandbox = Sandbox::with_pages();
    let skipping = plan(&sandbox, "SELECT title FROM 'pages.tatami' WHERE id BETWEEN 60.5 AND 70");
    assert!(skipping.contains("groups_scanned=1") && skipping.contains("groups_total=4"), "{skipping}");
    let query = "SELECT count(*), min(id), max(url) FROM 'pages.tatami'";
    check(&sandbox, query, json!([[200, 0, "https://a.example/199"]]));
    assert!(!plan(&sandbox, query).contains("TatamiScan"));

    let joined = "SELECT a.title FROM 'pages.tatami' a JOIN (VALUES (3), (160)) b(id) ON a.id = b.id";
    check(&sandbox, joined, json!([["Odd page"], ["Even page"]]));
    assert!(plan(&sandbox, joined).contains("groups_scanned=2"));

    assert!(plan(&sandbox, "SELECT count(body) FROM 'pages.tatami' WHERE id > 5").contains("columns=[]"));

    // Bounds hold only the start of a long value.
    sandbox.ok(&line("COPY (SELECT repeat('z', 99) AS s) TO 'long.tatami'"));
    check(&sandbox, "SELECT max(s) FROM 'long.tatami'", json!([["z".repeat(99)]]));
}

#[test]
fn literals_and_names_mean_what_they_do_in_a_filter() {
    let sandbox = Sandbox::new();
    let values =
        "SELECT 0.1::REAL AS Ratio, 0.07::DECIMAL(9, 2) AS Count, -9223372036854775808 AS least, 0.0 / 0.0 AS nan";
    sandbox.ok(&line(&format!("COPY ({values}) TO 't.tatami'")));
    for condition in [
        "Ratio = 0.1",
        "ratio < 0.11",
        "COUNT = 0.06 + 0.01",
        "least > -9223372036854775809",
        "nan > 1e300",
        "nan + 1 = 'NaN'",
    ] {
        check(&sandbox, &format!("SELECT Count(*) FROM 't.tatami' WHERE {condition}"), json!([[1]]));
    }
    let script = "CREATE TABLE Ratio AS SELECT * FROM 't.tatami'; SELECT Ratio.ratio, 1 AS One FROM ratio ORDER BY one";
    assert_eq!(sandbox.rows(&line(script)), [json!({"Ratio": 0.1, "One": 1})]);
}

#[test]
fn columns_of_two_types_compare_as_they_do_in_a_filter() {
    let sandbox = Sandbox::new();
    let values = "SELECT 9007199254740993 AS n, 9007199254740992::DOUBLE AS x, DATE '2026-03-02' AS day, \
                  TIMESTAMP '2026-03-02 00:30:00' AT TIME ZONE 'Europe/Oslo' AS seen";
    sandbox.ok(&line(&format!("COPY ({values}) TO 't.tatami'")));
    for (condition, rows) in [("n > x", 1), ("n = x", 0), ("x <> n", 1), ("seen >= day", 0), ("day > seen", 1)] {
        check(&sandbox, &format!("SELECT count(*) FROM 't.tatami' WHERE {condition}"), json!([[rows]]));
        assert_eq!(sandbox.rows(&format!("cat t.tatami --where '{condition}'")).len(), rows, "{condition}");
    }
    check(&sandbox, "SELECT seen >= DATE '2026-03-01' + INTERVAL '1 day' FROM 't.tatami'", json!([[true]]));
}

#[test]
fn copy_writes_whole_files_and_replaces_only_when_told() {
    let sandbox = Sandbox::with_pages();
    let copy = "COPY (SELECT * FROM 'pages.tatami' WHERE length(body) > 38) TO 'long.tatami'";
    sandbox.ok(&line(&format!("{copy} OPTIONS (index 'body', sort_key 'title')")));
    assert_eq!(sandbox.column("cat long.tatami --where \"match('log')\"", "id"), [9, 7]);
    sandbox.fails(&line(copy), 1, &["long.tatami", "--force"]);
    sandbox.ok(&format!("{} --force", line(copy)));
    sandbox.fails(&line("COPY 'pages.jsonl' TO 'pages.jsonl' OPTIONS (force true)"), 1, &["also an input"]);
    sandbox.fails(
        &format!("{} -o pages.jsonl --force", line("CREATE VIEW v AS SELECT * FROM 'pages.jsonl'; SELECT * FROM v")),
        1,
        &["also an input"],
    );
    sandbox.fails(&line("COPY (SELECT 1 / (id - 150) FROM 'pages.tatami') TO 'half.csv'"), 1, &["zero"]);
    sandbox.fails(&line("COPY (SELECT 1) TO 'a.csv' OPTIONS (sort_key 'a')"), 2, &["only to tatami files"]);
    sandbox.ok(&format!("{} -o one.csv", line("SELECT '=1+1' AS text")));
    assert_eq!(std::fs::read_to_string(sandbox.path("one.csv")).unwrap(), "text\n=1+1\n");
}

#[test]
fn scripts_come_from_a_file_or_stdin_and_share_their_tables() {
    let sandbox = Sandbox::new();
    sandbox.write("data.psv", "é;x|2\nb|3\n");
    let script = "-- a comment; still\nCREATE TABLE t AS SELECT * FROM read_csv('data.psv', '|', 'false');;\n\
                  INSERT INTO t VALUES ('é;x', 4); SELECT sum(column_2) AS n FROM t WHERE column_1 = 'é;x'; -- the end";
    sandbox.write("script.sql", script);
    assert_eq!(sandbox.ok("sql -f script.sql"), "{\"n\":6}\n");
    let mut child = sandbox.command("sql").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(script.as_bytes()).unwrap();
    assert_eq!(child.wait_with_output().unwrap().stdout, b"{\"n\":6}\n");
    sandbox.fails(&line("SELECT * FROM 'data.psv'"), 1, &["line 1", "read_csv("]);
}

#[test]
fn sorts_joins_and_tables_larger_than_memory_spill() {
    let sandbox = Sandbox::new();
    let script =
        "CREATE TABLE t AS SELECT value AS n, (value * 7919 % 20011) || repeat('x', 800) AS s FROM range(20011);
                  SELECT count(*) AS pairs, sum(a.n - b.n) AS apart FROM t a JOIN t b ON a.s = b.s;
                  SELECT n FROM (SELECT n, row_number() OVER (ORDER BY s) AS place FROM t) WHERE place = 1";
    let rows = sandbox.rows(&format!("{} --memory 32MB --temp-dir .", line(script)));
    assert_eq!(rows, [json!({"pairs": 20_011, "apart": 0}), json!({"n": 0})]);
    let window = |over| {
        let rows = "SELECT value AS n, repeat('x', 800) || value AS s FROM range(50000)";
        let query =
            format!("SELECT max(c) AS c, count(s) AS s FROM (SELECT s, count(*) OVER ({over}) AS c FROM ({rows}))");
        format!("{} --memory 64MB --temp-dir .", line(&query))
    };
    assert_eq!(sandbox.rows(&window("PARTITION BY n / 100")), [json!({"c": 100, "s": 50_000})]);
    sandbox.fails(&window(""), 1, &["one partition of a window", "--memory"]);
    assert_eq!(sandbox.names(""), [""; 0]);
}

#[test]
fn a_partitioned_table_is_a_table_and_an_input() {
    let sandbox = Sandbox::new();
    let column = |values: &[i64]| {
        let header = [0, 0, 6 << 16, values.len() as i64];
        header.iter().chain(values).flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>()
    };
    sandbox.write("db/sym", b"STRL\x01\0\0\0\0\0\0\0\x03\0\0\0qty");
    for (day, quantities) in [("2024.01.15", [1, 2]), ("2024.01.16", [30, 40])] {
        sandbox.write(&format!("db/{day}/trades/.d"), column(&[0]));
        sandbox.write(&format!("db/{day}/trades/qty"), column(&quantities));
    }
    let by_day = "SELECT date, SUM(qty) FROM read_parted('db', 'trades')";
    check(&sandbox, &format!("{by_day} GROUP BY date"), json!([["2024-01-15", 3], ["2024-01-16", 70]]));
    check(&sandbox, "SELECT count(*) FROM read_splayed('db/2024.01.16/trades', 'db/sym')", json!([[2]]));
    sandbox.ok("convert db/trades all.tatami");
    assert_eq!(sandbox.column("cat all.tatami", "qty"), [1, 2, 30, 40]);

    sandbox.write("db/2024.01.15/trades/qty", &column(&[1, 2])[..40]);
    check(&sandbox, &format!("{by_day} WHERE date > '2024-01-15' GROUP BY date"), json!([["2024-01-16", 70]]));
    sandbox.fails(&line(&format!("{by_day} GROUP BY date")), 1, &["2024.01.15/trades/qty", "48 bytes"]);
}

#[test]
fn mistakes_are_explained() {
    let sandbox = Sandbox::with_pages();
    for (script, status, words) in [
        ("SELECT titel FROM 'pages.tatami'", 2, "nearest name is \"title\""),
        ("SELECT * FROM 'absent.tatami'", 1, "absent.tatami"),
        ("SELECT * FROM pages", 2, "single quotes"),
        ("SELECT * FROM 'pages.tatami' WHERE id = 'x'", 2, "not a value of type Int64"),
        ("SELECT * FROM search('pages.tatami')", 2, "search('SOURCE', 'query'"),
        ("DELETE FROM 'pages.tatami'", 2, "can only be read"),
        ("SELECT * FROM 'pages.tatami' TABLESAMPLE (1 PERCENT)", 2, "random()"),
        ("SELECT 2 * 1_000", 2, "1_000 is not a number"),
        ("SELECT 'open", 2, "Unterminated"),
        ("CREATE EXTERNAL TABLE t STORED AS CSV LOCATION 'pages.jsonl'", 2, "CREATE VIEW"),
        ("EXPLAIN ANALYZE COPY (SELECT 1) TO 'a.csv'", 2, "COPY cannot be explained"),
        ("SET datafusion.runtime.temp_directory = 'made'", 2, "--temp-dir"),
        (&format!("SELECT 1{}", "+1".repeat(20_000)), 1, "operators deep"),
    ] {
        sandbox.fails(&line(script), status, &[words]);
    }
}

#[test]
fn integers_that_overflow_are_an_error() {
    let sandbox = Sandbox::new();
    let rows = [(1, i64::MAX), (1, 1), (2, -5), (2, 2)].map(|(g, n)| json!({"g": g, "n": n}));
    sandbox.write_rows("t.jsonl", &rows);
    for query in [
        "n + 1",
        "-(-1 - n)",
        "sum(g + '9e37'::DECIMAL(38, 0))",
        "-2 - n",
        "n * 2",
        "arrow_cast(g, 'Int8') * arrow_cast(64, 'Int8')",
    ] {
        sandbox.fails(&line(&format!("SELECT {query} FROM 't.jsonl'")), 1, &["verflow"]);
    }
    for query in ["sum(n) FROM 't.jsonl' GROUP BY g", "sum(n) OVER (PARTITION BY g) FROM 't.jsonl'"] {
        sandbox.fails(&line(&format!("SELECT {query}")), 1, &["9223372036854775808"]);
    }
    let total = "SELECT sum(n), arrow_typeof(sum(n)), sum(DISTINCT g) + 1 FROM 't.jsonl'";
    check(&sandbox, total, json!([[i64::MAX - 2, "Int64", 4]]));
    let small = |query: &str| format!("WITH t AS (SELECT * FROM 't.jsonl' WHERE n < 9) {query}");
    let rollup = small("SELECT g * 2, sum(n) FROM t GROUP BY ROLLUP (g * 2) HAVING sum(n) < 0 ORDER BY 1");
    check(&sandbox, &rollup, json!([[4, -3], [null, -2]]));
    check(&sandbox, &small("SELECT count(*) FROM t GROUP BY ROLLUP (n / 2.0 > 0) ORDER BY 1"), json!([[1], [2], [3]]));
    let moving = small("SELECT sum(n) OVER (ORDER BY n + 1 ROWS 1 PRECEDING) FROM t ORDER BY n");
    check(&sandbox, &moving, json!([[-5], [-4], [3]]));
    let correlated = small("SELECT (SELECT sum(n) FROM t b WHERE b.g = a.g + 1) FROM t a ORDER BY n");
    check(&sandbox, &correlated, json!([[null], [-3], [null]]));
    let recursive =
        "WITH RECURSIVE r AS (SELECT 1 AS n UNION ALL SELECT n + 1 FROM r WHERE n < 4) SELECT sum(n) FROM r";
    check(&sandbox, recursive, json!([[10]]));
}

#[test]
fn quotes_in_a_parameter_stay_a_part_of_the_name() {
    let sandbox = Sandbox::new();
    for (number, name) in ["a'b.csv", "a''b.csv", r"a\' UNION SELECT 9 --.csv"].into_iter().enumerate() {
        let column = format!("c{number}");
        sandbox.write(name, format!("{column}\n{number}\n"));
        let with_name = |script| format!("{} --param f={}", line(script), shlex::try_quote(name).unwrap());
        assert_eq!(sandbox.column(&with_name("DESCRIBE $f"), "column_name"), [json!(column)]);
        sandbox.ok(&with_name("COPY $f TO 'out.jsonl' (FORCE)"));
        assert_eq!(sandbox.column("cat out.jsonl", &column), [number]);
    }
    check(&sandbox, "SELECT * FROM read_csv('a''b.csv') one, read_csv('a''''b.csv') two", json!([[0, 1]]));
}

#[test]
fn null_is_no_value_of_an_option() {
    let sandbox = Sandbox::with_pages();
    sandbox.fails(&line("SELECT * FROM search('pages.tatami', like => NULL)"), 2, &["wrong arguments"]);
}
