//! Columns whose type changes with a later add.

use serde_json::json;

use crate::sandbox::Sandbox;

#[test]
fn the_hint_turns_numbers_into_text_in_the_earlier_rows_too() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "id,zip,text\n1,10115,tide\n2,80331,lamp\n3,9,wick\n4,20095,dune\n");
    sandbox.write("b.csv", "id,zip,text\n5,01067,tide\n4,1,reef\n");
    sandbox.ok("collection add c a.csv --key id --index text --bloom zip --no-merge");
    sandbox.ok("collection delete c --where 'id = 2'");
    sandbox.fails("collection add c b.csv", 1, &["b.csv, line 2", "--types 'zip:text'"]);

    let (_, said) = sandbox.both("collection add c b.csv --types zip:text --no-merge");
    assert!(said.contains("column \"zip\" was widened from int64 to text"), "{said}");
    assert_eq!(sandbox.column("cat c", "zip"), ["10115", "9", "01067", "1"]);
    assert_eq!(sandbox.column("cat c --where \"zip = '10115'\"", "id"), [1]);
    assert_eq!(sandbox.column("cat c --where \"zip > '85'\"", "id"), [3]);
    assert_eq!(sandbox.column("get c 3 4", "text"), ["wick", "reef"]);
    assert_eq!(sandbox.column("search c tide", "id"), [1, 5]);
    assert_eq!(sandbox.column("cat c --at 2", "zip"), [10115, 9, 20095]);
    sandbox.ok("verify c");

    // The rewritten rows still belong to their input.
    sandbox.write("a.csv", "id,zip,text\n6,7,cove\n");
    sandbox.ok("collection add c a.csv --changed replace");
    assert_eq!(sandbox.column("cat c", "zip"), ["01067", "1", "7"]);
}

#[test]
fn dates_and_timestamps_join_in_either_order() {
    let sandbox = Sandbox::new();
    sandbox.write("day.csv", "id,seen\n1,2024-01-01\n");
    sandbox.write("moment.csv", "id,seen\n2,2024-01-02 10:00:00\n");
    for name in ["day", "moment"] {
        sandbox.ok(&format!("convert {name}.csv {name}.tatami"));
    }
    for kind in ["csv", "tatami"] {
        for [first, second] in [["day", "moment"], ["moment", "day"]] {
            let folder = format!("{first}-{kind}");
            sandbox.ok(&format!("collection add {folder} {first}.{kind} --no-merge"));
            let (_, said) = sandbox.both(&format!("collection add {folder} {second}.{kind} --no-merge"));
            assert_eq!(said.contains("widened from date to timestamp[us]"), first == "day", "{said}");
            let found = sandbox.rows(&format!("cat {folder} --where \"seen = '2024-01-01 00:00'\""));
            assert_eq!(found, [json!({"id": 1, "seen": "2024-01-01T00:00:00.000000"})], "{folder}");
            sandbox.ok(&format!("verify {folder}"));
        }
    }
    sandbox.piped(br#"{"id": 0}"#, "collection add both -");
    sandbox.fails("collection add both day.tatami moment.tatami", 1, &["day.tatami", "--types 'seen:timestamp[us]'"]);
    sandbox.ok("collection add both day.tatami moment.tatami --types seen:timestamp[us]");
    assert_eq!(sandbox.column("cat both --where \"seen < '2024-01-02'\"", "id"), [1]);
}

#[test]
fn a_key_keeps_its_kind_and_a_refused_add_retypes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "id,rank,zip,text\n1,10,10115,tide\n2,9,80331,lamp\n");
    sandbox.write("b.csv", "id,rank,zip\n1,8,01067\n");
    sandbox.ok("collection add c a.csv --key id --sort-key rank");
    let before = (sandbox.rows("cat c"), sandbox.names("c/data"));
    sandbox.fails("collection add c b.csv --types zip:text,id:text", 1, &["is the key", "add NEW OLD"]);
    sandbox.fails("collection add c b.csv --types zip:text,rank:text", 1, &["is the sort key"]);
    sandbox.fails("collection add c b.csv --types zip:text", 1, &["--missing keep"]);
    assert_eq!((sandbox.rows("cat c"), sandbox.names("c/data")), before);

    sandbox.ok("collection add c b.csv --types zip:text --missing keep");
    assert_eq!(sandbox.rows("get c 1"), [json!({"id": 1, "rank": 8, "zip": "01067", "text": "tide"})]);
    sandbox.ok("verify c");
}

#[test]
fn the_hint_for_a_sort_key_of_another_type_can_be_followed() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", "id,rank\n1,10\n2,9\n");
    sandbox.write("b.csv", "id,rank\n3,first\n");
    sandbox.write("b.jsonl", r#"{"id": 3, "rank": "first"}"#);
    sandbox.ok("convert b.csv b.tatami");
    sandbox.ok("collection add old a.csv --sort-key rank");
    for input in ["b.csv", "b.jsonl", "b.tatami"] {
        let said = String::from_utf8(sandbox.run(&format!("collection add old {input}")).stderr).unwrap();
        assert!(said.contains("add NEW OLD --types 'rank:text'"), "{said}");
        assert!(!said.contains("turns the column into text"), "{said}");
    }
    sandbox.ok("collection add new old --types 'rank:text' --sort-key rank");
    sandbox.ok("collection add new b.csv");
    assert_eq!(sandbox.column("cat new", "rank"), ["10", "9", "first"]);
}

#[test]
fn a_widening_is_said_once() {
    let sandbox = Sandbox::new();
    sandbox.piped(br#"{"n": 1, "later": null}"#, "collection add c - --types n:int8");
    for (name, is_said) in [("a.jsonl", true), ("b.jsonl", false)] {
        sandbox.write(name, r#"{"n": 300, "later": 1}"#);
        let (_, said) = sandbox.both(&format!("collection add c {name}"));
        assert_eq!(said.contains("column \"n\" was widened from int8 to int16"), is_said, "{said}");
        assert!(!said.contains("later"), "{said}");
    }
}
