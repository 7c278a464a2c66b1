//! Tables that follow a bucket.

use std::process::{Command, Output};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tatami::Location;

use super::crashes::survives;
use super::on_disk_and_s3;
use crate::sandbox::Sandbox;

const KEY: &str = "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=";

fn sdb(sandbox: &Sandbox, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sdb"));
    command.args(line.split(' ')).current_dir(sandbox.path("")).env_remove("TATAMI_INDEX_KEY");
    command
}

fn with_key(mut command: Command) -> Command {
    command.env("TATAMI_INDEX_KEY", KEY);
    command
}

/// Checks the exit status and the words on stderr, and returns stdout.
fn expect(mut command: Command, status: i32, words: &[&str]) -> String {
    let Output { status: found, stdout, stderr } = command.output().unwrap();
    let stderr = String::from_utf8(stderr).unwrap();
    assert!(
        found.code() == Some(status) && words.iter().all(|word| stderr.contains(word)),
        "{command:?}: {found}: {stderr}"
    );
    String::from_utf8(stdout).unwrap()
}

fn put(root: &Location, name: &str, content: &str) {
    let file = root.join(name);
    file.parent().unwrap().create_folder().unwrap();
    file.write(content.as_bytes(), true).unwrap();
}

#[test]
fn a_table_follows_new_changed_and_vanished_objects() {
    on_disk_and_s3(|sandbox, root| {
        let (table, sync) = (root.join("db/mydb/nation"), format!("-v -unsafe sync {root} mydb"));
        put(root, "nation/a.10n", "{n: 1} {n: 2}");
        put(root, "nation/b.10n", "{n: 3}");
        sandbox.write_rows("def.json", &[json!({"name": "nation", "input": [{"pattern": format!("{root}/nation/*.10n"), "format": "unsafe-ion"}]})]);
        expect(sdb(sandbox, &format!("-v -unsafe create {root} mydb def.json")), 0, &["took", "a.10n", "has 3 rows"]);

        let before = table.list().unwrap();
        expect(sdb(sandbox, &sync), 0, &["nothing new"]);
        assert_eq!(table.list().unwrap(), before);

        put(root, "nation/a.10n", "{n: 10}");
        put(root, "nation/c.10n", "{n: 4}");
        root.join("nation/b.10n").delete().unwrap();
        expect(sandbox.command(&format!("sdb {sync}")), 0, &["b.10n has vanished"]);
        assert_eq!(sandbox.column(&format!("cat {table}"), "n"), [3, 10, 4]);

        let index: Value =
            serde_json::from_str(&expect(sdb(sandbox, &format!("-unsafe describe {root} mydb nation")), 0, &[]))
                .unwrap();
        assert_eq!(index, serde_json::from_slice::<Value>(&table.join("index").read().unwrap()).unwrap());
        let (packed, source) = (&index["contents"][1], root.join("nation/c.10n").stat().unwrap().unwrap());
        assert_eq!(packed["etag"], root.join(packed["path"].as_str().unwrap()).stat().unwrap().unwrap().etag);
        assert_eq!(
            (&packed["original"][1]["etag"], &packed["original"][1]["format"]),
            (&json!(source.etag), &json!("ion"))
        );
        assert_eq!(index["contents"][0]["original"].as_array().unwrap().len(), 1);
    });
}

#[test]
fn bad_definitions_are_refused_and_one_failing_table_stops_no_other() {
    let sandbox = Sandbox::new();
    let create = |definition: Value, status, words: &[&str]| {
        sandbox.write_rows("def.json", &[definition]);
        expect(with_key(sdb(&sandbox, "create root d def.json")), status, words);
    };
    ["a/1.json", "b/1.json"].iter().for_each(|name| sandbox.write(name, r#"{"n": 1, "text": "one"}"#));
    sandbox.write("unnamed", b"\xE0\x01\x00\xEA\xD3\x84\x21\x01");
    create(json!({"name": "t", "inputs": []}), 1, &["unknown field `inputs`"]);
    create(json!({"name": "../t", "input": [{"pattern": "a/*"}]}), 1, &["cannot name"]);
    create(
        json!({"name": "t", "input": [{"pattern": "a/*"}, {"pattern": "*/1.json"}]}),
        1,
        &["a/1.json is selected twice"],
    );
    create(json!({"name": "t", "input": [{"pattern": "a/*", "format": "unsafe-ion"}]}), 1, &["-unsafe"]);
    assert!(!sandbox.path("root").exists());
    create(json!({"name": "t", "input": [{"pattern": "unnamed"}]}), 1, &["-unsafe"]);
    std::fs::remove_dir_all(sandbox.path("root")).unwrap();
    expect(sdb(&sandbox, "sync root d"), 1, &["TATAMI_INDEX_KEY", "/dev/urandom"]);

    create(json!({"name": "a", "input": [{"pattern": "a/*"}]}), 0, &[]);
    create(json!({"name": "b", "input": [{"pattern": "b/*"}], "key": "n"}), 0, &[]);
    create(json!({"name": "b", "input": [{"pattern": "b/*"}], "key": "text"}), 1, &["has the key \"n\""]);
    create(json!({"name": "b", "input": [{"pattern": "b/*"}], "key": "n", "index": ["text^2"]}), 0, &[]);
    sandbox.write("a/2.json", "{\"n\": ");
    sandbox.write("b/2.json", r#"{"n": 1, "text": "uno"}"#);
    expect(with_key(sdb(&sandbox, "sync root d")), 1, &["table a", "2.json", "1 of 2 tables failed"]);
    assert_eq!(sandbox.column("search root/db/d/b 'one uno'", "text"), ["uno"]);
}

#[test]
fn hints_name_the_keys_of_a_definition_and_no_flag_that_sdb_lacks() {
    let sandbox = Sandbox::new();
    sandbox.write("days.csv", "day\n01/02/2024\n");
    sandbox.write("cut.json", "{\"n\": 1}\n{\"n\": ");
    let refusal = |pattern: &str| {
        sandbox.write_rows("def.json", &[json!({"name": "t", "input": [{"pattern": pattern}]})]);
        let output = with_key(sdb(&sandbox, "create root d def.json")).output().unwrap();
        String::from_utf8(output.stderr).unwrap()
    };
    let days = refusal("days.csv");
    assert!(days.contains(r#""date_order": "dmy""#) && days.contains(r#""types": {"day": "text"}"#), "{days}");
    let cut = refusal("cut.json");
    assert!(cut.contains("cut.json, line 2") && !cut.contains("rejects"), "{cut}");
}

#[test]
fn a_signed_table_is_neither_changed_nor_forged_without_its_key() {
    let sandbox = Sandbox::new();
    sandbox.write("in/1.json", r#"{"n": 1}"#);
    sandbox.write("other.json", r#"{"n": 2}"#);
    sandbox.write_rows("def.json", &[json!({"name": "t", "input": [{"pattern": "file://in/*.json"}]})]);
    expect(with_key(sdb(&sandbox, "create . d def.json")), 0, &[]);
    for line in [
        "collection add db/d/t other.json",
        "collection delete db/d/t --where n=1",
        "collection vacuum db/d/t",
        "collection restore db/d/t 1",
    ] {
        expect(sandbox.command(line), 1, &["without its key"]);
    }
    expect(sdb(&sandbox, "-unsafe sync . d"), 1, &["signature is wrong"]);

    let index = std::fs::read_to_string(sandbox.path("db/d/t/index")).unwrap();
    sandbox.write("db/d/t/index", index.replace("1.json", "9.json"));
    expect(with_key(sdb(&sandbox, "describe . d t")), 1, &["signature is wrong"]);
    expect(with_key(sdb(&sandbox, "sync . d")), 0, &[]);
    assert_eq!(expect(with_key(sdb(&sandbox, "describe . d t")), 0, &[]), index);

    let packed = serde_json::from_str::<Value>(&index).unwrap()["contents"][0]["path"].as_str().unwrap().to_owned();
    sandbox.ok("convert other.json other.tatami");
    std::fs::copy(sandbox.path("other.tatami"), sandbox.path(&packed)).unwrap();
    expect(with_key(sandbox.command("cat db/d/t")), 1, &["damaged or replaced"]);

    std::fs::remove_dir_all(sandbox.path("db/d/t")).unwrap();
    sandbox.ok("collection add db/d/t other.json");
    expect(with_key(sandbox.command("cat db/d/t")), 1, &["no signature"]);
    sandbox.write("db/d/loose/a.tatami", std::fs::read(sandbox.path("other.tatami")).unwrap());
    sandbox.write("db/d/file", std::fs::read(sandbox.path("other.tatami")).unwrap());
    for table in ["loose", "file"] {
        expect(with_key(sandbox.command(&format!("cat db/d/{table}"))), 1, &["no signature"]);
    }
}

#[test]
fn each_object_is_taken_once_across_kills_and_races() {
    on_disk_and_s3(|sandbox, root| {
        let sync = || with_key(sdb(sandbox, &format!("sync {root} d")));
        let arrive = |n: u64| put(root, &format!("in/{n:02}.json"), &format!("{{\"n\": {n}}}"));
        sandbox.write_rows("def.json", &[json!({"name": "t", "input": [{"pattern": format!("{root}/in/*.json")}]})]);
        arrive(0);
        let started = Instant::now();
        expect(with_key(sdb(sandbox, &format!("create {root} d def.json"))), 0, &[]);
        let usual: Duration = started.elapsed();
        for n in 1..10 {
            arrive(n);
            survives(sync(), usual.mul_f64(n as f64 / 8.0));
        }
        std::thread::scope(|scope| {
            for first in [10, 13, 16] {
                scope.spawn(move || (first..first + 3).map(arrive).for_each(|()| drop(expect(sync(), 0, &[]))));
            }
        });
        let mut taken = sandbox.column(&format!("cat {root}/db/d/t"), "n");
        taken.sort_by_key(Value::as_u64);
        assert_eq!(taken, (0..19).collect::<Vec<_>>());
        assert_eq!(serde_json::from_slice::<Value>(&root.join("db/d/t/index").read().unwrap()).unwrap()["rows"], 19);
    });
}
