//! CSV as people save it.

use tatami_formats::{Codec, DateOrder, DecimalMark, OutputFormat};

use crate::sandbox::{Sandbox, assert_has, filler, written};

const CLEAN: &str = "id,name,price,day\n1,\"Lee, Ann\",1234.5,2024-01-25\n2,Zoë,,2024-02-03\n";

#[test]
fn every_way_of_saving_gives_the_clean_result() {
    let sandbox = Sandbox::new();
    let expected = "{\"id\":1,\"name\":\"Lee, Ann\",\"price\":1234.5,\"day\":\"2024-01-25\"}\n\
                    {\"id\":2,\"name\":\"Zoë\",\"price\":null,\"day\":\"2024-02-03\"}\n";
    let saved = [
        CLEAN.to_owned(),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\n\n \n"),
        format!("{CLEAN},,,\n,,,\n\n"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace("\n2", "\nid,name,price,day\n2"),
        format!("Sales report\n\n{CLEAN}"),
        format!("Sales report,,,\nExported,2024-03-01,,\n,,,\n{CLEAN}"),
        format!("# made by, and for, us\n{CLEAN}"),
        "id;name;price;day\n1;Lee, Ann;1.234,5;25.01.2024\n2;Zoë;;03.02.2024".to_owned(),
        "sep=|\nid|name|price|day\n1|Lee, Ann|1,234.5|1/25/2024\n2|Zoë||2/3/2024".to_owned(),
        "id\tname\tprice\tday\n1\tLee, Ann\t1 234.5\t25-JAN-2024\n2\tZoë\t\tFeb 3, 2024".to_owned(),
        "id, name, price, day\n1, \"Lee, Ann\", 1234.5 , 2024/01/25\n2, Zoë, , 2024/02/03".to_owned(),
        "'id','name','price','day'\n'1','Lee, Ann','1234.5','2024-01-25'\n'2','Zoë','','2024-02-03'"
            .replace('\'', "\""),
    ];
    for text in saved {
        assert_eq!(sandbox.put("a.csv", &text).rows("a.csv"), expected, "{text:?}");
    }
    let utf16: Vec<u8> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(sandbox.put("unnamed", utf16).rows("unnamed"), expected);
    assert_has(&sandbox.notes(), &["a.csv: the header is taken from line 3"]);
}

#[test]
fn a_title_does_not_decide_whether_spaces_are_layout() {
    let sandbox = Sandbox::new();
    for title in ["", "Sales, January\n\n", "Sales,January\n\n", "# made by, and for, all, of, us\n"] {
        sandbox.put("a.csv", format!("{title}id,name,n\n1,  Ann,2\n"));
        assert_eq!(sandbox.rows("a.csv"), "{\"id\":1,\"name\":\"  Ann\",\"n\":2}\n", "{title:?}");
        sandbox.put("a.csv", format!("{title}id, name, n\n1, \"Lee, Ann\", 2\n"));
        assert_eq!(sandbox.rows("a.csv"), "{\"id\":1,\"name\":\"Lee, Ann\",\"n\":2}\n", "{title:?}");
    }
}

#[test]
fn what_is_ambiguous_is_named_with_its_fix() {
    let mut sandbox = Sandbox::new();
    sandbox
        .put("date.csv", "n,day\n1,03/03/2024\n2,01/02/2024")
        .put("number.csv", "n;size\n1;1.234")
        .put("bare.csv", "1,a\n2,b");
    assert_has(&sandbox.error("date.csv"), &["date.csv, line 3", "\"01/02/2024\"", "`date_order"]);
    assert_has(&sandbox.error("number.csv"), &["number.csv, line 2", "\"1.234\"", "`decimal"]);
    assert_has(&sandbox.error("bare.csv"), &["bare.csv, line 1", "header: false"]);
    assert_has(&sandbox.put("list.csv", "n,ids\n1,\"1,2\"").error("list.csv"), &[r#"("ids", "text")"#]);

    (sandbox.options.csv.date_order, sandbox.options.csv.decimal) = (Some(DateOrder::Dmy), Some(DecimalMark::Comma));
    assert_has(&sandbox.rows("date.csv"), &["2024-02-01"]);
    assert_has(&sandbox.rows("number.csv"), &["\"size\":1234}"]);
    sandbox.options.csv.header = Some(false);
    assert_has(&sandbox.rows("bare.csv"), &["{\"column_1\":1,\"column_2\":\"a\"}"]);
}

#[test]
fn a_decimal_mark_does_not_carry_over_to_a_file_of_another_locale() {
    let pad = crate::sandbox::filler();
    // With many rows, the types are guessed from the first file alone.
    for rows in [1, 400] {
        for (first, second) in [(["n;s\n", "1,5;"], "n,s\n1.234,x\n"), (["n,s\n", "2.5,"], "n;s\n1,234;x\n")] {
            let sandbox = Sandbox::new();
            let [header, row] = first;
            sandbox.put("t/a.csv", header.to_owned() + &format!("{row}{pad}\n").repeat(rows)).put("t/b.csv", second);
            assert_has(&sandbox.error("t"), &["column \"n\"", "another decimal mark", r#"("n", "text")"#]);
            assert!(
                sandbox
                    .put("t/b.csv", second.replace(".234", "").replace(",234", ""))
                    .rows("t")
                    .ends_with("1.0,\"s\":\"x\"}\n")
            );
        }
    }
}

#[test]
fn one_column_settles_the_spelling_of_another() {
    let rows = Sandbox::new().put("a.csv", "a;b;c;d\n01/02/2024;02/13/2024;1.234;0,5").rows("a.csv");
    assert_eq!(rows, "{\"a\":\"2024-01-02\",\"b\":\"2024-02-13\",\"c\":1234,\"d\":0.5}\n");
}

#[test]
fn the_last_row_can_decide_the_order_of_dates() {
    let sandbox = Sandbox::new();
    let rows = |first: &str| format!("{first},{}\n", filler()).repeat(450);
    sandbox.put("a.csv", format!("day,pad\n{}02/13/2024,", rows("01/02/2024")));
    assert_has(&sandbox.rows("a.csv")[..30], &["2024-01-02"]);
    sandbox.put("a.csv", format!("day,pad\n{}01/02/2024,", rows("2024-01-01")));
    assert_has(&sandbox.error("a.csv"), &["line 452", "`date_order"]);
}

#[test]
fn codes_stay_text_and_nothing_becomes_null() {
    let mut sandbox = Sandbox::new();
    sandbox
        .put("a.csv", "zip,long,ip,n,note\n00731,1000000000000000000000001,192.168.100.200,1,\"\"\n5,2,,NA,\n6,3,,2,x");
    assert_eq!(sandbox.types("a.csv"), "zip:Utf8 long:Utf8 ip:Utf8 n:Utf8 note:Utf8");
    assert_has(&sandbox.rows("a.csv"), &["\"n\":\"1\",\"note\":\"\"", "\"n\":\"NA\",\"note\":null"]);
    assert_has(&sandbox.notes(), &["a.csv, line 3: column \"n\" is read as text because of \"NA\""]);
    sandbox.options.csv.nulls = vec!["NA".into()];
    assert_has(&sandbox.types("a.csv"), &["n:Int64"]);
}

#[test]
fn quoted_line_breaks_survive_every_chunk_edge() {
    let mut sandbox = Sandbox::new();
    let note = format!("5\"\" pipe\n7,not a row,8\r\n{}", filler());
    let rows: String = (0..450).map(|n| format!("{n},\"{note}\",2\" nail\n")).collect();
    sandbox.put("a.csv", format!("n,note,size\n{rows}0.5,,"));
    let read = sandbox.rows("a.csv");
    assert_eq!(read.matches(r#""note":"5\" pipe\n7,not a row,8\r\nxx"#).count(), 450);
    sandbox.resources.threads = 1;
    assert!(sandbox.rows("a.csv") == read);
    assert_has(
        &sandbox.put("a.csv", format!("n,note,size\n{rows}1,2")).error("a.csv"),
        &["line 1352: the row has 2 cells"],
    );
}

#[test]
fn the_lines_of_a_quoted_cell_do_not_choose_the_delimiter() {
    for text in ["| a | b |\n| c | d |\n| e | f |\n| g | h |", "a = b;\nc = d;\ne = f;\ng = h;"] {
        let rows = Sandbox::new().put("a.csv", format!("id,text\n1,\"{text}\"\n")).rows("a.csv");
        assert_eq!(rows, format!("{{\"id\":1,\"text\":{text:?}}}\n"));
    }
}

#[test]
fn the_lines_of_a_quoted_cell_may_end_in_carriage_returns() {
    let text = "| a | b |\r".repeat(9);
    let rows = Sandbox::new().put("a.csv", format!("id,text\r1,\"{text}\"\r")).rows("a.csv");
    assert_eq!(rows, format!("{{\"id\":1,\"text\":{text:?}}}\n"));
}

#[test]
fn a_long_row_near_the_top_does_not_change_the_dialect() {
    let sandbox = Sandbox::new();
    let text = "| a | b |\n".repeat(40_000);
    let last = format!("{{\"id\":1,\"text\":{text:?}}}\n");
    for above in [String::new(), "0,short\n".to_owned(), format!("0,{}\n", filler().repeat(20))] {
        sandbox.put("a.csv", format!("id,text\n{above}1,\"{text}\"\n"));
        assert!(sandbox.rows("a.csv").ends_with(&last), "below {} bytes", above.len());
    }
    for title in ["", "Sales report\n\n"] {
        sandbox.put("a.csv", format!("{title}\"id\",\"text\"\n1,\"{}\"\n2,\"\"\n", filler().repeat(30)));
        assert!(sandbox.rows("a.csv").ends_with("{\"id\":2,\"text\":\"\"}\n"), "{title:?}");
    }
}

#[test]
fn a_row_with_no_values_is_kept_unless_it_pads_the_file() {
    let mut sandbox = Sandbox::new();
    let (row, nulls) = ("{\"a\":1,\"b\":2}\n", "{\"a\":null,\"b\":null}\n");
    assert_eq!(sandbox.put("a.csv", "a,b\n,\n\n1,2\n,\n,\n").rows("a.csv"), [nulls, row].concat());
    assert_has(&sandbox.notes(), &["a.csv: rows with no values are kept", "at the end are skipped"]);
    assert_eq!(sandbox.put("one.csv", "a\n1\n\n2\n").rows("one.csv"), "{\"a\":1}\n{\"a\":null}\n{\"a\":2}\n");
    sandbox.options.csv.keep_empty_rows = Some(true);
    assert_eq!(sandbox.rows("a.csv"), [nulls, row, nulls, nulls].concat());
    sandbox.options.csv.keep_empty_rows = Some(false);
    assert_eq!(sandbox.rows("a.csv"), row);
}

#[test]
fn a_run_of_empty_rows_is_judged_whole_however_long() {
    let (sandbox, empty) = (Sandbox::new(), format!(",{}\n", " ".repeat(5000)).repeat(300));
    sandbox.put("a.csv", format!("a,b\n1,2\n{empty}3,4\n{empty}"));
    assert_eq!(sandbox.rows("a.csv").lines().count(), 302);
}

#[test]
fn a_skipped_repeat_of_the_header_is_reported() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.put("a.csv", "a,b\nx,y\na,b\n\"a\",b\n").rows("a.csv").lines().count(), 2);
    assert_has(&sandbox.notes(), &["a.csv: rows that repeat the header are skipped"]);
}

#[test]
fn numbers_that_equal_the_header_are_a_row() {
    let mut sandbox = Sandbox::new();
    sandbox.options.csv.header = Some(true);
    assert_eq!(sandbox.put("a.csv", "0,1\n0,1\n1,1\n").rows("a.csv"), "{\"0\":0,\"1\":1}\n{\"0\":1,\"1\":1}\n");
    assert_eq!(sandbox.put("b.csv", "a,1\nx,1\na,1\n").rows("b.csv").lines().count(), 1);
}

#[test]
fn a_row_that_equals_the_header_is_written_so_that_it_reads_back() {
    let sandbox = Sandbox::new();
    for rows in ["{\"2019\":2019,\"2020\":2020}\n", "{\"a\":\"\u{feff}a\",\"b\":\"b\"}\n"] {
        let batches = sandbox.put("a.jsonl", rows).batches("a.jsonl").unwrap();
        sandbox.put("a.csv", written(OutputFormat::Csv, Codec::None, &batches).unwrap());
        assert_eq!(sandbox.rows("a.csv"), rows);
    }
}

#[test]
fn amounts_are_text_until_a_type_is_chosen() {
    let content = "price,net\n\"$1,234.50\",(5)\n-€2,7-\n3,8";
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.put("a.csv", content).types("a.csv"), "price:Utf8 net:Utf8");
    assert_has(&sandbox.rows("a.csv"), &["$1,234.50"]);
    assert_has(
        &sandbox.notes(),
        &["line 2: column \"price\" is read as text because of \"$1,234.50\"", r#"("net", "float64")"#],
    );
    assert_eq!(
        Sandbox::new().with_types("price:decimal(8,2),net:int8").put("a.csv", content).rows("a.csv"),
        "{\"price\":1234.50,\"net\":-5}\n{\"price\":-2.00,\"net\":-7}\n{\"price\":3.00,\"net\":8}\n"
    );
}

#[test]
fn a_spreadsheets_day_numbers_are_pointed_out() {
    let sandbox = Sandbox::new();
    assert_has(&sandbox.put("a.csv", "due date,salary\n45316,45000\n45320.5,38000").rows("a.csv"), &["45316.0"]);
    assert_has(&sandbox.notes(), &["column \"due date\" is read as numbers, which may be a spreadsheet's dates"]);
    assert!(!sandbox.notes().contains("salary"));
}

#[test]
fn a_header_of_two_rows_is_named_with_its_fix() {
    let mut sandbox = Sandbox::new();
    sandbox.put("a.csv", "Size,,Weight,\nwidth,height,net,gross\n1,2,3,4\n");
    assert_has(&sandbox.error("a.csv"), &["a.csv, line 1: the header seems to have two rows", "`skip_lines"]);
    sandbox.options.csv.skip_lines = Some(1);
    assert_eq!(sandbox.rows("a.csv"), "{\"width\":1,\"height\":2,\"net\":3,\"gross\":4}\n");
}

#[test]
fn the_cells_of_a_row_are_limited() {
    let (sandbox, row) = (Sandbox::new(), |cells: usize| format!("{}x\n", ",".repeat(cells - 1)));
    assert_has(&sandbox.put("a.csv", row(50_001)).error("a.csv"), &["line 1", "limit of 50000"]);
    assert_has(
        &sandbox.put("a.csv", format!("a,b\n1,2\n{}", row(60_000))).error("a.csv"),
        &["line 3", "limit of 50000"],
    );
}

#[test]
fn names_are_made_unique() {
    assert_eq!(
        Sandbox::new().put("a.csv", ",a,a,a_2\n1,2,3,4").types("a.csv"),
        "column_1:Int64 a:Int64 a_3:Int64 a_2:Int64"
    );
}

#[test]
fn a_column_without_a_name_takes_no_other_columns() {
    let rows = Sandbox::new().put("a.csv", ",column_1,column_2\n0,a,b").rows("a.csv");
    assert_eq!(rows, "{\"column_1_2\":0,\"column_1\":\"a\",\"column_2\":\"b\"}\n");
}

#[test]
fn tsv_need_not_quote() {
    let rows = Sandbox::new().put("a.tsv", "id\ttext\n1\t\"Hi\" he said\n2\t\"open").rows("a.tsv");
    assert_eq!(rows, "{\"id\":1,\"text\":\"\\\"Hi\\\" he said\"}\n{\"id\":2,\"text\":\"\\\"open\"}\n");
}

#[test]
fn bad_rows_stop_the_read_or_are_set_aside() {
    let content = b"n,s\n1,a\n2,b,extra\n3,\"c\"d\nx,e\n4,\xe9\n5,f\n6,\"cut";
    assert_has(
        &Sandbox::new().put("a.csv", content).error("a.csv"),
        &["a.csv, line 3: the row has 3 cells", "`rejects"],
    );
    let sandbox = Sandbox::new().with_types("n:int16").with_rejects();
    assert_eq!(sandbox.put("a.csv", content).rows("a.csv"), "{\"n\":1,\"s\":\"a\"}\n{\"n\":5,\"s\":\"f\"}\n");
    let rejects = sandbox.rejects();
    assert_eq!(rejects.iter().map(|reject| reject["line"].as_u64().unwrap()).collect::<Vec<_>>(), [3, 4, 5, 6, 8]);
    assert_eq!(rejects[3]["record_base64"], "NCzp");
}

#[test]
fn an_encoding_is_named_not_guessed() {
    let mut sandbox = Sandbox::new();
    assert_has(&sandbox.put("a.csv", b"n,s\n1,cr\xe8me").error("a.csv"), &["line 2", "`encoding"]);
    sandbox.options.encoding = Some("latin1".into());
    assert_has(&sandbox.rows("a.csv"), &["crème"]);
}

#[test]
fn a_byte_order_mark_wins_over_the_named_encoding() {
    let mut sandbox = Sandbox::new();
    sandbox.options.encoding = Some("windows-1252".into());
    sandbox.put("t/a.csv", b"n,s\n1,cr\xe8me\n").put("t/b.csv", "\u{feff}n,s\n2,crème\n");
    assert_eq!(sandbox.rows("t"), "{\"n\":1,\"s\":\"crème\"}\n{\"n\":2,\"s\":\"crème\"}\n");
}

#[test]
fn random_text_gives_rows_or_an_error_about_the_input() {
    let (mut sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(7));
    sandbox.resources.threads = 1;
    let parts = ["1", "25", "234", "2024", ".", ",", ";", "/", "-", ":", " ", "\"", "\n", "\n", "a", "e", "é"];
    for _ in 0..1500 {
        let text: String = (0..random.usize(..25)).map(|_| random.choice(parts).unwrap()).collect();
        if let Err(error) = sandbox.put("a.csv", &text).batches("a.csv") {
            // An inferred type that does not fit would mean that inference and parsing disagree.
            assert!(
                error.message().contains("a.csv") && !error.message().contains("cannot be read as"),
                "{text:?}: {error}"
            );
        }
    }
}
