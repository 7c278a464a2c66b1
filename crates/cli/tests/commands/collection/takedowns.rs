//! Purges and blocks, which keep rows out.

use serde_json::json;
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
