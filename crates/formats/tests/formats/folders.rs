//! Many files as one table.

use tatami_formats::InputFormat;

use crate::sandbox::{Sandbox, assert_has, gzip};

#[test]
fn documents_are_rows_and_hidden_files_are_not() {
    let sandbox = Sandbox::new();
    sandbox
        .put("d/a.md", "```\n# code\n```\n# Zone maps\n")
        .put("d/sub/_index.md", "---\ntitle: \"Front\"\n---\n# Not it");
    sandbox.put("d/b.txt.gz", gzip("plain")).put("d/.git/c.md", "hidden").put("d/package.json", "{}");
    sandbox.put("d/c.html", "<title>A &amp; B</title><script>if (a<b) x()</script><p>one <b>t</b>wo<p>three");
    let expected = r##"{"path":"d/a.md","title":"Zone maps","text":"```\n# code\n```\n# Zone maps\n"}
{"path":"d/b.txt.gz","title":"b.txt","text":"plain"}
{"path":"d/c.html","title":"A & B","text":"one two\nthree"}
{"path":"d/sub/_index.md","title":"Front","text":"---\ntitle: \"Front\"\n---\n# Not it"}
"##;
    assert_eq!(sandbox.rows("d"), expected);
    assert_has(&sandbox.notes(), &["skipped d/package.json"]);
}

#[test]
fn the_format_picks_a_folders_files() {
    let mut sandbox = Sandbox::new();
    sandbox.put("d/README.md", "A long description of a short table").put("d/a.csv", "n,m\n1,2");
    sandbox.options.format = Some(InputFormat::Csv);
    assert_eq!(sandbox.rows("d"), "{\"n\":1,\"m\":2}\n");
}

#[test]
fn partition_folders_are_columns() {
    let sandbox = Sandbox::new();
    sandbox.put("run=1/year=2023/city=S%C3%A3o/part-0", "{\"n\":1}").put("run=1/_SUCCESS", "");
    sandbox.put("run=1/year=2024/city=__HIVE_DEFAULT_PARTITION__/part-0", "{\"n\":2.5}");
    let expected = "{\"n\":1.0,\"year\":2023,\"city\":\"São\"}\n{\"n\":2.5,\"year\":2024,\"city\":null}\n";
    assert_eq!(sandbox.rows("run=1"), expected);
    assert_eq!(sandbox.rows("run=1/*/*/part-*"), expected);
    let years = sandbox.open("run=1").unwrap().read(Some(&[1, 1])).unwrap().next().unwrap().unwrap().batch;
    assert_eq!((years.num_rows(), years.num_columns()), (1, 2));
}

#[test]
fn many_small_files_keep_their_order_with_any_threads_and_memory() {
    let mut sandbox = Sandbox::new();
    (0..600).for_each(|n| _ = sandbox.put(&format!("d/{n:03}.jsonl"), format!("{{\"n\":{n}}}")));
    let expected: String = (0..600).map(|n| format!("{{\"n\":{n}}}\n")).collect();
    for (threads, memory) in [(1, 1 << 30), (4, 1 << 30), (4, 1)] {
        (sandbox.resources.threads, sandbox.resources.memory) = (threads, memory);
        assert_eq!(sandbox.rows("d"), expected);
    }
    assert!(sandbox.open("d").unwrap().read(None).unwrap().map(|item| item.unwrap().file).eq(0..600));
}

#[test]
fn formats_mix_and_their_columns_join() {
    let sandbox = Sandbox::new();
    sandbox.put("a.csv", "n,s\n1,x").put("b.jsonl", "{\"n\":2,\"t\":true}").put("c.jsonl", "");
    assert_eq!(sandbox.rows("*.*"), "{\"n\":1,\"s\":\"x\",\"t\":null}\n{\"n\":2,\"s\":null,\"t\":true}\n");
}

#[test]
fn what_cannot_be_read_says_why() {
    let sandbox = Sandbox::new();
    assert_has(&sandbox.error("gone.csv"), &["gone.csv: there is no such file"]);
    assert_has(&sandbox.error("*.csv"), &["no file matches"]);
    assert_has(&sandbox.put("a.bin", [0, 1, 2]).error("a.bin"), &["a.bin", "--input-format"]);
    assert_has(&sandbox.put("a.csv", b"PK\x03\x04\xff").error("a.csv"), &["a.csv"]);
    assert_has(&sandbox.put("t/_delta_log/0.json", "{}").error("t"), &["Delta"]);
    assert_has(&sandbox.put("i/metadata/v1.metadata.json", "{}").error("i"), &["Iceberg"]);
}
