use std::sync::Arc;

use serde_json::{Value, json};
use tatami::arrow::array::{ArrayRef, DictionaryArray, RecordBatch, StringArray, record_batch};
use tatami::arrow::datatypes::Int8Type;

use crate::sandbox::{Sandbox, pages};

#[test]
fn hits_are_ranked_rows_with_an_inert_snippet() {
    let sandbox = Sandbox::with_pages();
    let hits = sandbox.rows("search pages.tatami 'durable write'");
    assert_eq!(hits.iter().map(|hit| hit["id"].clone()).collect::<Vec<_>>(), [7, 9]);
    let keys: Vec<_> = hits[0].as_object().unwrap().keys().collect();
    assert_eq!(keys, ["_score", "_row", "_snippet", "id", "url", "lang", "title", "body"]);
    assert_eq!(
        hits[0]["_snippet"],
        "A &lt;b&gt;<mark>write</mark> ahead log&lt;/b&gt; makes commits <mark>durable</mark>."
    );
    let listing = sandbox.ok("search pages.tatami durable --format table");
    assert!(listing.contains("1. Write ahead log") && listing.contains("</b> makes commits «durable»."), "{listing}");
}

#[test]
fn flags_narrow_and_page_the_hits() {
    let sandbox = Sandbox::with_pages();
    let ids = |flags: &str| sandbox.column(&format!("search pages.tatami {flags} --columns id"), "id");
    assert_eq!(ids("zone -k 3"), [0, 2, 4]);
    assert_eq!(ids("zone -k 2 --offset 2"), [4, 6]);
    assert_eq!(ids("zone -k 2 --where \"lang = 'de'\""), [4, 10]);
    assert_eq!(ids("'ahead log' --match phrase"), [7]);
    assert_eq!(ids("'-durable log'"), [9]);
    assert_eq!(ids("zone -k 0"), [0; 0]);
    assert_eq!(sandbox.ok("search pages.tatami zone --count --where 'id < 10'"), "5\n");
    sandbox.fails("search pages.tatami nothing --columns titel", 2, &["title"]);
    sandbox.fails("search pages.tatami zone --b 2", 2, &["from 0 to 1"]);
    sandbox.fails("search pages.tatami --cuont", 2, &["--cuont"]);
    assert!(sandbox.both("search pages.tatami lang:de").1.contains("--where"));
}

#[test]
fn facets_keep_their_types_and_hits_go_by_a_column() {
    let sandbox = Sandbox::with_pages();
    let facets = sandbox.rows("search pages.tatami zone --facet lang,id -k 1 --where 'id < 10'");
    assert_eq!(
        facets,
        [json!({"column": "lang", "value": "en", "count": 2}), json!({"column": "id", "value": 0, "count": 1})]
    );
    assert_eq!(
        sandbox.ok("search pages.tatami log --facet lang,id --format csv"),
        "column,value,count\nlang,de,1\nlang,en,1\nid,7,1\nid,9,1\n"
    );
    let buckets = sandbox.column("search pages.tatami --histogram id", "count");
    assert_eq!(buckets.iter().map(|count| count.as_u64().unwrap()).sum::<u64>(), 200);
    let ids = |flags: &str| sandbox.column(&format!("search pages.tatami {flags} --columns id"), "id");
    assert_eq!(ids("zone --sort id:desc -k 2"), [198, 196]);
    assert_eq!(ids("zone --distinct lang"), [0, 2, 4]);
    assert_eq!(ids("--sort id -k 2 --offset 1"), [1, 2]);
    assert_eq!(ids("--like-row 7 -k 1"), [9]);
    assert_eq!(ids("'+durabel +ahead' --fuzzy"), [7]);
    sandbox.fails("search pages.tatami zone --sort titel", 2, &["title"]);
    sandbox.fails("search pages.tatami zone --weights url^2", 2, &["not indexed"]);
}

#[test]
fn a_slip_gets_a_suggestion_and_an_answer_can_go_to_a_file() {
    let sandbox = Sandbox::with_pages();
    assert_eq!(sandbox.both("search pages.tatami durabel"), (String::new(), "did you mean: durable\n".into()));
    sandbox.ok("search pages.tatami 'durable write' --plain --snippet 30 -o hits.parquet");
    assert_eq!(sandbox.column("cat hits.parquet", "id"), [7, 9]);
    let snippet = sandbox.column("cat hits.parquet", "_snippet").remove(0);
    assert!(snippet.as_str().is_some_and(|text| text.chars().count() <= 30 && !text.contains("mark>")), "{snippet}");
    sandbox.fails("search pages.tatami zone -o hits.parquet", 1, &["--force"]);
    sandbox.ok("search pages.tatami log --format trec -o run.txt");
    assert_eq!(std::fs::read_to_string(sandbox.path("run.txt")).unwrap().lines().count(), 2);
    assert!(!sandbox.run("search pages.tatami zone -o pages.tatami --force").status.success());
}

#[test]
fn explained_words_add_up_to_the_score() {
    for hit in Sandbox::with_pages().rows("search pages.tatami 'write \"ahead log\"' --explain") {
        let sum: f64 =
            hit["_explain"]["words"].as_array().unwrap().iter().map(|word| word["score"].as_f64().unwrap()).sum();
        assert!((sum - hit["_score"].as_f64().unwrap()).abs() < 1e-4, "{hit}");
    }
}

#[test]
fn each_query_of_a_file_gets_one_line() {
    let sandbox = Sandbox::with_pages();
    sandbox.write("queries.txt", "q7\tlog\n\nwalnut\n");
    let answers = sandbox.rows("search pages.tatami --queries queries.txt -k 1 --columns lang");
    assert_eq!(
        (&answers[0]["id"], &answers[0]["query"], &answers[0]["hits"][0]["lang"]),
        (&json!("q7"), &json!("log"), &json!("de"))
    );
    assert!(answers[1]["took_us"].is_f64() && answers[1]["hits"] == json!([]));
    assert_eq!(sandbox.column("search pages.tatami --queries queries.txt --count", "total"), [2, 0]);
    let explained = sandbox.rows("search pages.tatami --queries queries.txt --explain");
    assert_eq!(explained[0]["hits"][0]["_explain"]["words"][0]["word"], "log");
    sandbox.fails("search pages.tatami log --format trec --explain", 2, &["TREC"]);
    let run = sandbox.ok("search pages.tatami --queries queries.txt --format trec --id-column url");
    assert!(run.starts_with("q7 Q0 https://a.example/007 1 ") && run.lines().count() == 2, "{run}");
}

#[test]
fn a_folder_or_a_plain_file_is_indexed_on_the_fly() {
    let sandbox = Sandbox::with_pages();
    sandbox.write("notes/a.md", "# Pruning\n\nA zone map skips pages.");
    sandbox.write("notes/b.txt", "Nothing of the kind.");
    let (hits, notes) = sandbox.both("search notes 'zone map' --columns title");
    assert!(hits.lines().count() == 1 && hits.contains("Pruning") && notes.contains("tatami convert"), "{hits}{notes}");
    sandbox.ok("convert pages.jsonl plain.tatami");
    let (count, notes) = sandbox.both("search plain.tatami log --count");
    assert!(count == "2\n" && notes.contains("tatami index"), "{count}{notes}");
}

#[test]
fn counts_of_all_rows_build_no_index() {
    let sandbox = Sandbox::with_pages();
    sandbox.write("numbers.csv", "n\n1\n1\n2\n");
    sandbox.ok("convert numbers.csv numbers.tatami");
    for source in ["numbers.csv", "numbers.tatami"] {
        assert_eq!(sandbox.column(&format!("search {source} --histogram n -k 0"), "count"), [2, 1]);
        let (facets, notes) = sandbox.both(&format!("search {source} --facet n --format csv"));
        assert_eq!(facets, "column,value,count\nn,1,2\nn,2,1\n");
        assert!(!notes.contains("index"), "{notes}");
    }
    assert_eq!(sandbox.column(r#"search pages.jsonl --facet id --where "match('log')""#, "value"), [7, 9]);
}

#[test]
fn a_glob_ranks_as_one_file_once_its_indexes_agree() {
    let sandbox = Sandbox::with_pages();
    for (number, (rows, fields)) in pages().chunks(67).zip(["body", "title,body", "body"]).enumerate() {
        sandbox.write_rows("part.jsonl", rows);
        sandbox.ok(&format!("convert part.jsonl part-{number}.tatami --index {fields}"));
    }
    sandbox.fails("search 'part-*.tatami' log", 1, &["part-0.tatami", "part-1.tatami", "tatami index"]);
    sandbox.ok("index 'part-*.tatami' --index title^3,body");
    sandbox.ok("verify 'part-*.tatami'");
    let hits = |source: &str| -> Vec<Value> { sandbox.rows(&format!("search '{source}' 'log bloom even' -k 150")) };
    assert_eq!(hits("part-*.tatami"), hits("pages.tatami"));
}

#[test]
fn stored_scores_and_snippets_do_not_pass_for_the_search_s() {
    let sandbox = Sandbox::new();
    sandbox.write_rows("hits.jsonl", &[json!({"_score": 7, "_snippet": "<b>old</b>", "a,b": "red fox"})]);
    sandbox.ok("convert hits.jsonl hits.tatami --index '\"a,b\"^2'");
    let hit = &sandbox.rows("search hits.tatami fox")[0];
    assert_eq!(hit["_snippet"], "red <mark>fox</mark>");
    assert!((hit["_score"].as_f64().unwrap() - (4.0_f64 / 3.0).ln() * 2.0 * 2.2 / 3.2).abs() < 1e-6, "{hit}");
    assert_eq!(sandbox.column("cat hits.tatami", "_score"), [7]);
}

#[test]
fn two_columns_of_one_name_keep_their_own_values() {
    let sandbox = Sandbox::new();
    let batch = record_batch!(("n", Int32, [1]), ("title", Utf8, ["fox"]), ("n", Int32, [2])).unwrap();
    let options = tatami::WriterOptions::default().index("title", 1.0);
    let mut writer = options.create(sandbox.path("twice.tatami"), batch.schema()).unwrap();
    writer.write(&batch).unwrap();
    writer.commit().unwrap();
    assert!(sandbox.ok("search twice.tatami fox").ends_with("\"n\":1,\"title\":\"fox\",\"n\":2}\n"));
}

#[test]
fn hits_can_hold_more_labels_than_a_dictionary_s_keys_number() {
    let sandbox = Sandbox::new();
    let batch = |group: usize| {
        let labels: Vec<_> = (0..100).map(|row| (100 * group + row).to_string()).collect();
        let labels: DictionaryArray<Int8Type> = labels.iter().map(String::as_str).collect();
        let titles = StringArray::new_repeated("fox", 100);
        RecordBatch::try_from_iter([("label", Arc::new(labels) as ArrayRef), ("title", Arc::new(titles))]).unwrap()
    };
    for (name, groups) in [("a.tatami", 0..2), ("b.tatami", 2..3)] {
        let options = tatami::WriterOptions::default().index("title", 1.0);
        let mut writer = options.create(sandbox.path(name), batch(0).schema()).unwrap();
        groups.for_each(|group| writer.write(&batch(group)).unwrap());
        writer.commit().unwrap();
    }
    let labels: Vec<_> = (0..300).map(|row| row.to_string()).collect();
    assert_eq!(sandbox.column("search '*.tatami' fox -k 300", "label"), labels);
}

#[test]
fn an_input_that_needs_options_is_sent_to_convert() {
    let sandbox = Sandbox::new();
    sandbox.write("notes/a.txt", b"caf\xe9");
    sandbox.fails("search notes cafe", 1, &["a.txt", "`tatami convert` first, where --encoding"]);
}

#[test]
fn a_count_is_written_in_the_format_of_its_file() {
    let sandbox = Sandbox::with_pages();
    sandbox.ok("search pages.tatami log --count -o total.parquet");
    assert_eq!(sandbox.column("cat total.parquet", "total"), [2]);
    sandbox.fails("search pages.tatami log --id-column url", 2, &["--format trec"]);
}
