//! Purges and blocks, which keep rows out.

use serde_json::{Value, json};
use tatami::Location;

use super::{on_disk_and_s3, unpacked};
use crate::sandbox::{Sandbox, pages};

/// How many files of the collection `c` hold `text`.
fn holders(sandbox: &Sandbox, text: &str) -> usize {
    let files = Location::from(sandbox.path("c").as_path()).list().unwrap();
    files.iter().filter(|file| unpacked(&file.location.read().unwrap()).contains(text)).count()
}

#[test]
fn a_purge_takes_every_copy_of_a_key_and_keeps_it_out() {
    let sandbox = Sandbox::new();
    let row = |k: &str, state: &str| json!({"k": k, "state": state});
    sandbox.write_rows("a.jsonl", &[row("zzzz-takedown", "new"), row("b", "new"), row("c", "new"), row("d", "new")]);
    sandbox.write_rows("b.jsonl", &[row("zzzz-takedown", "reported")]);
    sandbox.write_rows("again.jsonl", &[row("zzzz-takedown", "new"), row("e", "new")]);
    sandbox.ok("convert again.jsonl again.tatami");
    ["a.jsonl --key k", "b.jsonl"].iter().for_each(|add| drop(sandbox.ok(&format!("collection add c {add}"))));
    assert_eq!(sandbox.column("collection delete c --where \"state = 'reported'\" --purge", "blocked_keys"), [1]);
    for again in ["again.jsonl", "again.tatami"] {
        assert!(sandbox.both(&format!("collection add c {again}")).1.contains("1 blocked"));
        assert_eq!(holders(&sandbox, "takedown"), 0);
    }
    assert_eq!(sandbox.column("cat c", "k"), ["b", "c", "d", "e"]);

    assert!(sandbox.piped(b"zzzz-takedown\nb\n", "collection unblock c --keys -").contains(r#""unblocked":1,"#));
    sandbox.piped(row("zzzz-takedown", "cleared").to_string().as_bytes(), "collection add c -");
    assert_eq!(sandbox.column("get c zzzz-takedown", "state"), ["cleared"]);
}

#[test]
fn purging_a_bad_version_spares_the_good_one_and_blocks_a_key_that_was_only_deleted() {
    let sandbox = Sandbox::new();
    sandbox.piped(br#"{"k": 1, "t": "zzzz-takedown"} {"k": 2, "t": "zzzz-takedown"}"#, "collection add c - --key k");
    sandbox.piped(br#"{"k": 1, "t": "mended"}"#, "collection add c -");
    sandbox.ok("collection delete c --where k=2");
    sandbox.ok("collection delete c --where \"t LIKE 'zz%'\" --purge");
    assert_eq!(holders(&sandbox, "takedown"), 0);
    // The key widens to a float here, and is still known.
    sandbox.piped(br#"{"k": 2, "t": "back"} {"k": 2.5, "t": "other"}"#, "collection add c - --types k:float64");
    assert_eq!(sandbox.column("cat c", "t"), ["mended", "other"]);
}

#[test]
fn a_block_deletes_rows_and_keeps_them_out_until_it_is_lifted() {
    on_disk_and_s3(|sandbox, root| {
        let c = root.join("c");
        for (name, rows) in [("a", &pages()[..6]), ("b", &pages()[6..12]), ("c", &pages()[12..15])] {
            sandbox.write_rows(&format!("{name}.jsonl"), rows);
        }
        sandbox.ok(&format!("collection add {c} a.jsonl --key id --index body"));
        assert_eq!(sandbox.column(&format!("collection block {c} --where \"lang = 'fr'\""), "deleted"), [2]);
        sandbox.ok(&format!("collection block {c} --where \"match('durable')\""));
        sandbox.piped(b"0\n10\n", &format!("collection block {c} --keys -"));
        let blocked = sandbox.rows(&format!("collection blocked {c}"));
        assert_eq!((blocked.len(), &blocked[0]["where"]), (4, &json!("lang = 'fr'")));
        assert!(sandbox.both(&format!("collection add {c} b.jsonl")).1.contains("4 blocked"));

        sandbox.fails(&format!("collection unblock {c} --where \"lang = 'de'\""), 1, &["no rule"]);
        sandbox.fails(&format!("collection block {c} --where _row=1"), 2, &["_row"]);
        sandbox.ok(&format!("collection unblock {c} --where \"lang='fr'\""));
        sandbox.ok(&format!("collection vacuum {c} --older-than 0s"));
        sandbox.ok(&format!("collection add {c} c.jsonl"));
        assert_eq!(sandbox.column(&format!("cat {c}"), "id"), [1, 3, 4, 6, 9, 12, 13, 14]);
        sandbox.ok(&format!("verify {c}"));
    });
}

/// A key that is the greatest of its column, so that statistics hold it too, and that no compression hides.
const KEEPER: &str = "zzzz-takedown";

/// The collection `c`, in three files, in which `KEEPER` is kept for b, d and f, and a for e.
fn marked(flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let files = [
        [(KEEPER, "one"), ("a", "two"), ("g", "own")],
        [("b", "one"), ("c", "three"), ("d", "one")],
        [("e", "two"), ("f", "one"), ("h", "last")],
    ];
    for (number, rows) in files.iter().enumerate() {
        let rows = rows.map(|(k, text)| json!({"k": k, "n": number, "text": text}));
        sandbox.write_rows(&format!("{number}.jsonl"), &rows);
        sandbox.ok(&format!("collection add c {number}.jsonl {flags}"));
    }
    sandbox.ok("dedupe c --column text --mark of");
    sandbox
}

/// Each marked row's key, and the key that its mark names.
fn marks(sandbox: &Sandbox, flags: &str) -> String {
    let rows = sandbox.rows(&format!("cat c {flags}"));
    let describe = |row: &Value| {
        let mark = row.get("of").or(row.get("twin"))?;
        Some(format!("{}>{}", row["k"].as_str()?, mark.as_str().or(mark["k"].as_str())?))
    };
    rows.iter().filter_map(describe).collect::<Vec<_>>().join(" ")
}

fn purge(sandbox: &Sandbox, filter: &str) {
    assert!(holders(sandbox, "takedown") > 0);
    sandbox.ok(&format!("collection delete c --where \"{filter}\" --purge"));
    assert_eq!(holders(sandbox, "takedown"), 0);
    sandbox.ok("verify c");
}

#[test]
fn a_purged_key_leaves_the_marks_and_its_first_duplicate_is_kept_for_the_others() {
    for flags in ["--key k", "--key k,n", "--sort-key k", "--key k --sort-key text --index text"] {
        for is_compacted in [false, true] {
            let sandbox = marked(flags);
            sandbox.ok("collection tag c before");
            if is_compacted {
                sandbox.ok("collection compact c");
            }
            sandbox.ok("collection rename c of twin");
            sandbox.ok("collection tag c after");
            purge(&sandbox, "text = 'one' AND n = 0");
            for version in ["", "--at before", "--at after"] {
                let mut found: Vec<String> = marks(&sandbox, version).split(' ').map(str::to_owned).collect();
                found.sort();
                assert_eq!(found, ["d>b", "e>a", "f>b"], "{flags} {is_compacted} {version}");
            }
            // The column still counts as one of marks.
            sandbox.ok("dedupe c --column text --mark twin");
        }
    }
}

#[test]
fn a_purge_shares_the_new_marks_between_versions_and_passes_over_purged_duplicates() {
    let sandbox = marked("--key k");
    sandbox.ok("collection tag c v1");
    purge(&sandbox, &format!("k IN ('{KEEPER}', 'b')"));
    assert_eq!([marks(&sandbox, ""), marks(&sandbox, "--at v1")], ["e>a f>d", "e>a f>d"]);
    let files = |at: &str| sandbox.rows(&format!("collection list c --json {at}")).swap_remove(0)["files"].clone();
    assert_eq!(files(""), files("--at v1"));
}

#[test]
fn a_purge_finds_a_key_in_marks_that_no_read_sees() {
    let hiding = [
        &[
            "collection compact c",
            "collection delete c --where \"k = 'zzzz-takedown'\"",
            "dedupe c --column text --mark of",
        ][..],
        &["collection compact c", "collection drop c of"],
        &["collection delete c --where \"of IS NOT NULL\""],
        &["collection restore c 3"],
    ];
    for steps in hiding {
        let sandbox = marked("--key k");
        steps.iter().for_each(|step| drop(sandbox.ok(step)));
        purge(&sandbox, "text = 'one' AND n = 0");
    }
}

#[test]
fn a_purge_finds_a_key_whose_row_is_long_gone() {
    for is_dropped in [false, true] {
        for by_keys in [false, true] {
            let sandbox = marked("--key k");
            sandbox.ok(&format!("collection delete c --where \"k = '{KEEPER}'\""));
            sandbox.ok("collection compact c");
            if is_dropped {
                sandbox.ok("collection drop c of");
            }
            sandbox.ok("collection vacuum c --older-than 0s");
            if by_keys {
                sandbox.piped(KEEPER.as_bytes(), "collection delete c --keys - --purge");
                assert_eq!(holders(&sandbox, "takedown"), 0);
            } else {
                purge(&sandbox, "k LIKE 'zzzz%'");
            }
            assert_eq!(marks(&sandbox, ""), if is_dropped { "" } else { "d>b e>a f>b" });
        }
    }
}

#[test]
fn the_duplicates_of_a_purged_text_s_chunks_are_not_taken_for_one_cluster() {
    let sandbox = Sandbox::new();
    let rows = [(KEEPER, "red fox blue hen"), ("a", "red fox"), ("b", "blue hen")];
    sandbox.write_rows("in.jsonl", &rows.map(|(k, text)| json!({"k": k, "text": text})));
    sandbox.ok("collection add c in.jsonl --key k --chunk 2");
    sandbox.ok("dedupe c --column text --mark of");
    assert_eq!(marks(&sandbox, ""), format!("a>{KEEPER} b>{KEEPER}"));
    purge(&sandbox, &format!("k = '{KEEPER}'"));
    assert_eq!(marks(&sandbox, ""), "");
}

#[cfg(feature = "sql")]
#[test]
fn a_rule_is_lifted_however_it_is_spaced() {
    let sandbox = marked("--key k");
    sandbox.ok("collection block c --where \"substr(text,1,2) = 'o e'\"");
    sandbox.fails("collection unblock c --where \"substr(text,1,2) = 'oe'\"", 1, &["no rule"]);
    sandbox.fails("collection unblock c --where \"substr(text,1,2) = 'O E'\"", 1, &["no rule"]);
    sandbox.ok("collection unblock c --where \"SUBSTR( text, 1, 2 )='o e'\"");
    assert_eq!(sandbox.rows("collection blocked c"), [] as [Value; 0]);
}
