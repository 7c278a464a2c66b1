use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use crate::collection::on_disk_and_s3;
use crate::sandbox::{Sandbox, pages};

#[test]
fn rows_come_back_through_every_format() {
    let sandbox = Sandbox::with_pages();
    for name in ["out.parquet", "out.jsonl.zst", "out.jsonl.gz", "out.csv", "out.arrow", "out.tatami"] {
        sandbox.ok(&format!("cat pages.tatami -o {name}"));
        sandbox.ok(&format!("convert {name} back.tatami --force"));
        assert_eq!(sandbox.rows("cat back.tatami"), pages(), "{name}");
    }
}

#[test]
fn every_format_can_come_through_a_pipe() {
    let sandbox = Sandbox::with_pages();
    for format in ["parquet", "arrow", "csv", "tsv", "jsonl.gz", "parquet.zst"] {
        let bytes = sandbox.run(&format!("cat pages.tatami --format {format}")).stdout;
        sandbox.piped(&bytes, "convert - back.tatami --force");
        assert_eq!(sandbox.rows("cat back.tatami"), pages(), "{format}");
    }
    // The last row widens the column, so the pipe's bytes are needed twice.
    let late = format!("{{\"n\":1,\"pad\":\"{}\"}}\n", "x".repeat(10_000)).repeat(450) + "{\"n\":0.5}";
    sandbox.piped(late.as_bytes(), "convert /dev/stdin late.tatami");
    assert_eq!(sandbox.column("cat late.tatami --where 'n < 1'", "n"), [0.5]);
}

#[test]
fn inputs_and_outputs_may_be_in_a_bucket() {
    on_disk_and_s3(|sandbox, root| {
        sandbox.write_rows("pages.jsonl", &pages());
        for format in ["parquet", "csv.gz", "jsonl.zst", "arrow"] {
            let (one, parts) = (root.join(&format!("one.{format}")), root.join(&format!("in-{format}")));
            sandbox.ok(&format!("cat pages.jsonl -o {one}"));
            sandbox.ok(&format!("cat {one} -o {parts} --shard-size 3kB --format {format}"));
            assert_eq!(sandbox.rows(&format!("cat {parts}")), pages(), "{format}");
            sandbox.ok(&format!("convert '{parts}/part-*' back.tatami --force"));
            assert_eq!(sandbox.rows("cat back.tatami"), pages(), "{format}");
            sandbox.fails(&format!("cat {one} -o {one} --force"), 1, &["also an input"]);
        }
        root.join("bad.jsonl").write(b"{\"a\": 1}\n{\"a\"", false).unwrap();
        sandbox.fails(&format!("convert {root}/bad.jsonl out.tatami"), 1, &[&format!("{root}/bad.jsonl, line 2")]);
    });
}

#[test]
fn a_sort_key_sorts_and_no_key_keeps_the_order() {
    let sandbox = Sandbox::new();
    let reversed: Vec<_> = pages().into_iter().rev().collect();
    sandbox.write_rows("in.jsonl", &reversed);
    sandbox.ok("convert in.jsonl kept.tatami");
    sandbox.ok("convert in.jsonl sorted.tatami --sort-key id");
    assert_eq!(sandbox.rows("cat kept.tatami"), reversed);
    assert_eq!(sandbox.rows("cat sorted.tatami"), pages());
}

#[test]
fn inputs_of_several_formats_are_joined_filtered_and_projected() {
    let sandbox = Sandbox::with_pages();
    sandbox.ok("convert pages.jsonl pages.tatami both.tatami --where 'id < 2' --columns lang,_row");
    assert_eq!(sandbox.column("cat both.tatami", "_row"), [0, 1, 200, 201]);
    assert_eq!(sandbox.column("cat both.tatami", "lang"), ["en", "de", "en", "de"]);
}

#[test]
fn auto_indexes_the_prose_and_says_so() {
    let sandbox = Sandbox::with_pages();
    let (_, notes) = sandbox.both("convert pages.jsonl auto.tatami --index auto");
    assert!(notes.contains("indexing url^1.5,title^3,body"), "{notes}");
}

#[test]
fn threads_change_no_byte() {
    let sandbox = Sandbox::with_pages();
    let written = [1, 4].map(|threads| {
        sandbox
            .ok(&format!("convert pages.jsonl t.tatami --force --index auto --row-group-rows 16 --threads {threads}"));
        fs::read(sandbox.path("t.tatami")).unwrap()
    });
    assert!(written[0] == written[1]);
}

#[test]
fn bad_input_is_named_and_leaves_nothing() {
    let sandbox = Sandbox::with_pages();
    sandbox.ok("cat pages.tatami -o whole.parquet");
    for (whole, cut) in [("whole.parquet", "cut.parquet"), ("pages.tatami", "cut.tatami")] {
        let bytes = fs::read(sandbox.path(whole)).unwrap();
        sandbox.write(cut, &bytes[..bytes.len() / 2]);
    }
    sandbox.write("empty.parquet", "");
    sandbox.write("empty.tatami", "");
    sandbox.write("foreign.parquet", "GIF89a, not Parquet at all");
    sandbox.write("foreign.tatami", "GIF89a".repeat(100));
    for name in [
        "missing.parquet",
        "cut.parquet",
        "cut.tatami",
        "empty.parquet",
        "empty.tatami",
        "foreign.parquet",
        "foreign.tatami",
    ] {
        sandbox.fails(&format!("convert {name} out.tatami"), 1, &[name]);
    }
    for flag in ["--index", "--sort-key", "--bloom", "--blob", "--columns"] {
        sandbox.fails(&format!("convert pages.jsonl out.tatami {flag} titel"), 2, &["titel", "title"]);
    }
    sandbox.fails("convert pages.jsonl out.tatami --index id", 2, &["cannot be indexed"]);
    sandbox.fails("convert pages.jsonl nowhere/out.tatami", 1, &["nowhere"]);
}

#[test]
fn no_file_is_replaced_by_accident() {
    let sandbox = Sandbox::with_pages();
    sandbox.fails("convert pages.jsonl pages.tatami", 1, &["--force"]);
    sandbox.fails("convert pages.tatami ./pages.tatami --force", 1, &["also an input"]);
    sandbox.fails("cat pages.jsonl -o pages.jsonl --force", 1, &["also an input"]);
    sandbox.fails("convert pages.tatami pages.jsonl --force", 2, &["must end in .tatami"]);
    assert_eq!(sandbox.rows("cat pages.jsonl"), pages());
    assert_eq!(sandbox.rows("cat pages.tatami"), pages());
}

#[test]
fn a_failed_write_leaves_nothing() {
    let sandbox = Sandbox::with_pages();
    let script =
        format!("ulimit -f 1; exec {} convert pages.jsonl out.tatami --index auto", env!("CARGO_BIN_EXE_tatami"));
    let output = Command::new("sh").args(["-c", &script]).current_dir(sandbox.path("")).output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && stderr.contains("out.tatami"), "{stderr}");
    assert_eq!(sandbox.names(""), ["pages.jsonl", "pages.tatami"]);
}

#[test]
fn ctrl_c_leaves_nothing() {
    let sandbox = Sandbox::new();
    let mut child =
        sandbox.command("convert - out.tatami").stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    // More than a pipe holds, so the program is at work when this returns.
    stdin.write_all("{\"a\": 1}\n".repeat(50_000).as_bytes()).unwrap();
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(
        (output.status.code(), String::from_utf8(output.stderr).unwrap()),
        (Some(1), "error: interrupted\n".into())
    );
    assert_eq!(sandbox.names(""), [""; 0]);
}
