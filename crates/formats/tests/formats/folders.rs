//! Many files as one table.

use tatami_formats::{Codec, Input, InputFormat, OutputFormat};

use crate::sandbox::{Sandbox, assert_has, gzip, written};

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
    let expected = r#"{"n":1.0,"run":1,"year":2023,"city":"São"}
{"n":2.5,"run":1,"year":2024,"city":null}
"#;
    assert_eq!(sandbox.rows("run=1"), expected);
    assert_eq!(sandbox.rows("run=1/*/*/part-*"), expected);
    let years = sandbox.open("run=1").unwrap().read(Some(&[1, 1])).unwrap().next().unwrap().unwrap().batch;
    assert_eq!((years.num_rows(), years.num_columns()), (1, 2));
}

#[test]
fn padded_months_are_numbers_and_padded_codes_are_text() {
    let sandbox = Sandbox::new();
    sandbox.put("t/month=09/zip=01067/code=1/a.csv", "n\n1").put("t/month=10/zip=10115/code=01/a.csv", "n\n2");
    assert_eq!(sandbox.types("t"), "n:Int64 month:Int64 zip:Utf8 code:Utf8");
}

#[test]
fn partitions_that_are_named_keep_their_values() {
    let sandbox = Sandbox::new();
    sandbox.put("job=7/t/year=2024/lang=de/new/a.csv", "n\n1").put("job=7/t/year=2024/lang=en/new/a.csv", "n\n2");
    let columns = |names: &[&str]| {
        let specs: Vec<_> = names.iter().map(|name| sandbox.path(&format!("job=7/t/year=2024/{name}"))).collect();
        let schema = Input::open(&specs, &sandbox.options, &sandbox.resources).unwrap().schema();
        schema.fields().iter().map(|field| field.name().as_str()).collect::<Vec<_>>().join(" ")
    };
    for names in [&["lang=de"][..], &["lang=de", "lang=en"], &["lang=de/new/a.csv", "lang=en/new/*.csv"]] {
        assert_eq!(columns(names), "n year lang", "{names:?}");
    }
}

#[test]
fn unfinished_files_and_descriptions_are_no_rows() {
    let sandbox = Sandbox::new();
    sandbox.put("t/_day=1/a.jsonl", "{\"n\":1}").put("t/_tmp.b.jsonl", "{\"n\":2}").put("t/_staging/c.csv", "n\n3");
    sandbox.put("t/README.md", "A long description of a short table").put("t/dataset_infos.json", "{\"default\":{}}");
    sandbox.put("t/metadata.json", "{\"rows\":1}");
    assert_eq!(sandbox.rows("t"), "{\"n\":1,\"_day\":1}\n");
    assert_has(&sandbox.notes(), &["skipped 2 files, such as t/_tmp.b.jsonl", "unfinished"]);
}

#[test]
fn a_folder_of_two_table_formats_is_refused() {
    let mut sandbox = Sandbox::new();
    sandbox.put("t/a.csv", "n\n1").put("t/b.jsonl", "{\"n\":2}");
    assert_has(&sandbox.error("t"), &["two formats", "t/a.csv", "t/b.jsonl", "input_format: \"csv\""]);
    assert_eq!(sandbox.rows("t/*"), "{\"n\":1}\n{\"n\":2}\n");
    sandbox.options.format = Some(InputFormat::Json);
    assert_eq!(sandbox.rows("t"), "{\"n\":2}\n");
}

#[test]
fn a_possible_part_of_the_table_is_never_skipped_unasked() {
    for (name, rows_with_format) in [("000000_0", 2), ("a.jsonl.1", 2), ("b.zip", 1), ("b.tar.gz", 1), ("b.orc", 1)] {
        let mut sandbox = Sandbox::new();
        sandbox.put("t/a.jsonl", "{\"n\":1}").put("t/SHA256SUMS", "00").put("t/day_1_$folder$", "");
        assert_eq!(sandbox.rows("t"), "{\"n\":1}\n");
        std::fs::remove_file(sandbox.path("t/SHA256SUMS")).unwrap();
        sandbox.put(&format!("t/{name}"), "{\"n\":2}");
        assert_has(&sandbox.error("t"), &[name, "may hold more rows", "input_format: \"json"]);
        sandbox.options.format = Some(InputFormat::Json);
        assert_eq!(sandbox.rows("t").lines().count(), rows_with_format, "{name}");
    }
}

#[test]
fn a_named_format_takes_the_files_without_an_extension() {
    let mut sandbox = Sandbox::new();
    sandbox.put("d/1001", "one").put("d/2.", "two").put("d/notes.txt", "three").put("d/logo.png", [0x89]);
    sandbox.options.format = Some(InputFormat::Text);
    assert_eq!(sandbox.rows("d").lines().count(), 3);
}

#[test]
fn a_saved_hugging_face_dataset_is_the_files_that_it_lists() {
    let sandbox = Sandbox::new();
    let state = r#"{"_data_files": [{"filename": "data-00000-of-00001.arrow"}]}"#;
    for (split, n) in [("test", 1), ("train", 2)] {
        let batch = arrow::array::record_batch!(("n", Int64, [n])).unwrap();
        let rows = written(OutputFormat::Arrow, Codec::None, &[batch]).unwrap();
        for name in ["data-00000-of-00001.arrow", "data-00001-of-00002.arrow", "cache-0a1b.arrow"] {
            sandbox.put(&format!("d/{split}/{name}"), &rows);
        }
        sandbox.put(&format!("d/{split}/state.json"), state).put(&format!("d/{split}/dataset_info.json"), "{}");
    }
    sandbox.put("d/dataset_dict.json", r#"{"splits": ["train", "test"]}"#);
    assert_eq!(sandbox.rows("d/train"), "{\"n\":2}\n");
    assert_eq!(sandbox.rows("d"), "{\"n\":1,\"split\":\"test\"}\n{\"n\":2,\"split\":\"train\"}\n");
    std::fs::remove_file(sandbox.path("d/test/data-00000-of-00001.arrow")).unwrap();
    assert_has(&sandbox.error("d"), &["d/test/state.json", "data-00000-of-00001.arrow", "is not there"]);
}

#[test]
fn a_quote_cannot_be_the_delimiter() {
    let mut sandbox = Sandbox::new();
    sandbox.options.csv.delimiter = Some(b'"');
    assert_has(&sandbox.put("a.csv", "n\n1").error("a.csv"), &["cannot be the delimiter"]);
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
    assert_has(&sandbox.put("a.bin", [0, 1, 2]).error("a.bin"), &["a.bin", "`input_format"]);
    assert_has(&sandbox.put("a.csv", b"PK\x03\x04\xff").error("a.csv"), &["a.csv"]);
    assert_has(&sandbox.put("t/_delta_log/0.json", "{}").error("t"), &["Delta"]);
    assert_has(&sandbox.put("i/metadata/v1.metadata.json", "{}").error("i"), &["Iceberg"]);
}
