use std::fs;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::sandbox::{Sandbox, pages};

#[test]
fn a_selection_means_the_same_on_a_file_and_on_its_input() {
    let sandbox = Sandbox::with_pages();
    let german = "--where \"lang = 'de' AND _row > 20\" --columns _row,url";
    assert_eq!(sandbox.column(&format!("cat pages.tatami {german} --limit 3"), "_row"), [22, 25, 28]);
    for flags in ["", "--limit 0", "--limit 3", "--sample 5 --seed 9", "--sample 5000"] {
        let [ours, theirs] =
            ["tatami", "jsonl"].map(|kind| sandbox.rows(&format!("cat pages.{kind} {german} {flags}")));
        assert_eq!(ours, theirs, "{flags}");
    }
    let [first, second] =
        [1, 2].map(|seed| sandbox.column(&format!("cat pages.tatami --sample 5 --seed {seed}"), "id"));
    assert!(first.len() == 5 && first != second);
}

#[test]
fn stats_show_what_was_skipped() {
    let stats = Sandbox::with_pages().stats("cat pages.tatami --where 'id = 60'");
    let figures =
        ["rows", "files_scanned", "files_total", "groups_scanned", "groups_total"].map(|key| stats[key].clone());
    assert_eq!(figures, [1, 1, 1, 1, 4]);
    assert!(["pages_read", "reads", "bytes_read"].iter().all(|key| stats[key].as_u64().unwrap() > 0), "{stats}");
}

#[test]
fn stats_count_the_reads_of_other_formats() {
    let sandbox = Sandbox::with_pages();
    let stats = sandbox.stats("cat pages.jsonl --limit 3");
    assert_eq!(["rows", "files_scanned", "files_total"].map(|key| stats[key].clone()), [3, 1, 1]);
    assert!(stats["bytes_read"].as_u64().unwrap() >= fs::metadata(sandbox.path("pages.jsonl")).unwrap().len());
}

#[test]
fn csv_keeps_a_formula_as_it_is_and_points_to_xlsx() {
    let sandbox = Sandbox::new();
    sandbox.write_rows("a.jsonl", &[json!({"n": -1, "signed": "-1", "text": "=1+1"})]);
    let (csv, notes) = sandbox.both("cat a.jsonl --format csv");
    assert!(csv == "n,signed,text\n-1,-1,=1+1\n" && notes.contains(".xlsx"), "{csv} {notes}");
    assert_eq!(sandbox.both("cat a.jsonl --format csv --columns n,signed").1, "");
}

#[test]
fn errors_name_the_users_files_and_not_scratch_ones() {
    let sandbox = Sandbox::with_pages();
    let file = fs::read(sandbox.path("pages.tatami")).unwrap();
    sandbox.write("cut", &file[..file.len() / 2]);
    let program = env!("CARGO_BIN_EXE_tatami");
    for (script, start) in [
        (format!("{program} cat - < cut"), "error: -: "),
        (
            format!("ulimit -f 1; {program} cat pages.tatami -o parts --shard-size 9kB"),
            "error: parts/part-000000.jsonl: ",
        ),
    ] {
        let output = Command::new("sh").args(["-c", &script]).current_dir(sandbox.path("")).output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(stderr.starts_with(start), "{stderr}");
    }
}

#[test]
fn match_filters_by_the_index() {
    let sandbox = Sandbox::with_pages();
    assert_eq!(sandbox.column("cat pages.tatami --where \"match('log')\"", "id"), [7, 9]);
    assert_eq!(sandbox.column("cat pages.tatami --where \"match('log') OR _row = 1\"", "id"), [1, 7, 9]);
    assert_eq!(sandbox.column("cat pages.tatami --where \"NOT match('page')\"", "id"), [7, 9]);
    sandbox.fails("cat pages.jsonl --where \"match('log')\"", 1, &["index"]);
}

#[test]
fn shards_hold_every_row_in_order() {
    let sandbox = Sandbox::with_pages();
    sandbox.ok("cat pages.tatami -o shards --shard-size 5kB");
    let names = sandbox.names("shards");
    let sizes: Vec<_> =
        names.iter().map(|name| fs::metadata(sandbox.path(&format!("shards/{name}"))).unwrap().len()).collect();
    assert!(sizes.len() > 3 && sizes[..sizes.len() - 1].iter().all(|size| (4500..5500).contains(size)), "{sizes:?}");
    assert_eq!(sandbox.rows("cat shards"), pages());

    sandbox.fails("cat pages.tatami -o shards --shard-size 5kB", 1, &["--force"]);
    sandbox.fails("cat shards -o shards --shard-size 9kB --force", 1, &["also an input"]);
    sandbox.ok("cat pages.tatami -o shards --shard-size 1MB --format tatami --force");
    assert_eq!(sandbox.names("shards"), ["part-000000.tatami"]);
    assert_eq!(sandbox.ok("search shards log --count"), "2\n");
    sandbox.write("shards/notes.txt", "mine");
    sandbox.fails("cat pages.tatami -o shards --shard-size 1MB --force", 1, &["folder of their own"]);
}

#[test]
fn files_of_a_glob_may_add_columns_and_widen_types() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "n,old\n1,x\n2,y\n");
    sandbox.write("b.csv", "new,n\nz,300\n");
    sandbox.ok("convert a.csv a.tatami --types n:int8");
    sandbox.ok("convert b.csv b.tatami");
    let expected =
        [json!({"n": 2, "new": null, "_file": "a.tatami"}), json!({"n": 300, "new": "z", "_file": "b.tatami"})];
    assert_eq!(
        sandbox.rows("cat '*.tatami' --columns n,new,_file --where \"n > 1 AND (old = 'y' OR old IS NULL)\""),
        expected
    );
    assert_eq!(sandbox.stats("cat '*.tatami' --where \"_file = 'b.tatami'\"")["files_scanned"], 1);

    sandbox.write("c.csv", "n\nmany\n");
    sandbox.ok("convert c.csv c.tatami");
    sandbox.fails("cat '*.tatami'", 1, &["a.tatami", "c.tatami"]);
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let sandbox = Sandbox::new();
    sandbox.write("long.jsonl", "{\"a\": 1}\n".repeat(100_000));
    let mut child = sandbox.command("cat long.jsonl").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr.as_slice()), (Some(0), &b""[..]));
}

#[test]
fn verify_finds_a_flipped_bit() {
    let sandbox = Sandbox::with_pages();
    assert_eq!(sandbox.ok("verify pages.tatami"), "ok: 200 rows in 1 file\n");
    let mut bytes = fs::read(sandbox.path("pages.tatami")).unwrap();
    bytes[100] ^= 4;
    sandbox.write("pages.tatami", bytes);
    sandbox.fails("verify pages.tatami", 1, &["pages.tatami", "checksum"]);
}

#[test]
fn a_tatami_file_can_come_through_a_pipe() {
    let sandbox = Sandbox::with_pages();
    let (file, rows) = (fs::read(sandbox.path("pages.tatami")).unwrap(), sandbox.ok("cat pages.tatami"));
    assert_eq!(sandbox.piped(&file, "cat -"), rows);
    sandbox.piped(&file, "collection add crawl -");
    assert_eq!(sandbox.ok("cat crawl"), rows);
}

#[test]
fn several_inputs_are_one_table() {
    let sandbox = Sandbox::with_pages();
    sandbox.write("more.csv", "id,extra\n200,x\n");
    let rows = sandbox.rows("cat pages.tatami more.csv --where 'id >= 199' --columns id,extra");
    assert_eq!(rows, [json!({"id": 199, "extra": null}), json!({"id": 200, "extra": "x"})]);
}

#[test]
fn a_limit_does_not_change_what_a_value_is() {
    let sandbox = Sandbox::new();
    let padding = "x".repeat(10_000);
    // One file is small enough to be read through in any case, and one is not.
    for rows in [400, 3500] {
        sandbox
            .write("codes.csv", format!("sku,zip,pad\n{}ABC,none,x\n", format!("1.10,10115,{padding}\n").repeat(rows)));
        assert_eq!(sandbox.ok("cat codes.csv --where \"sku = '1.1'\" --limit 1"), "");
        assert_eq!(sandbox.column("cat codes.csv --limit 1", "sku"), ["1.10"]);
        sandbox.ok("cat codes.csv --limit 1 -o first.parquet --force");
        assert_eq!(sandbox.column("cat first.parquet", "sku"), ["1.10"]);
    }
    let stats = sandbox.stats("cat codes.csv --columns zip --limit 1 --threads 1");
    assert!(stats["bytes_read"].as_u64().unwrap() < 20 << 20, "{stats}");
}

#[test]
fn an_unfinished_tatami_file_is_skipped_and_named() {
    let sandbox = Sandbox::new();
    sandbox.write("t/README.md", "Two parts");
    sandbox.write("a.csv", "n\n1\n");
    for name in ["a", "_tmp"] {
        sandbox.ok(&format!("convert a.csv t/{name}.tatami"));
    }
    let (rows, said) = sandbox.both("cat t");
    assert_eq!(rows, "{\"n\":1}\n");
    assert!(said.contains("skipped t/_tmp.tatami"), "{said}");
}

#[test]
fn force_replaces_the_rejects_of_rows_that_are_printed() {
    let sandbox = Sandbox::new();
    sandbox.write("a.jsonl", "{\"n\": 1}\n{\"n\": \n{\"n\": 3}\n");
    sandbox.write("bad.jsonl", "earlier");
    sandbox.fails("cat a.jsonl --rejects bad.jsonl", 1, &["--force"]);
    assert_eq!(sandbox.column("cat a.jsonl --rejects bad.jsonl --force", "n"), [1, 3]);
    assert_eq!(sandbox.column("cat bad.jsonl", "line"), [2]);
}
