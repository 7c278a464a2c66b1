//! Facets, histograms, orders, examples and suggestions.

use std::sync::Arc;

use serde_json::{Value, json};
use tatami::arrow::array::{ArrayRef, Int64Array, RecordBatch, record_batch};
use tatami::{Dataset, Resources, WriterOptions};
use tatami_server::Options;

use crate::harness::{Running, patient, url, write};

#[test]
fn facets_count_all_the_matches_beside_the_hits() {
    let server = Running::new(Options { max_k: 3, ..patient() });
    // The matches are the even ids, and `lang` goes by the remainder of 3.
    let answer = server.ok("/search?q=zone&where=id %3C 8&facet=lang,title&facet_k=1&k=1");
    let expected =
        json!([{"column": "lang", "value": "en", "count": 2}, {"column": "title", "value": "Even page", "count": 4}]);
    assert_eq!((&answer["facets"], answer["results"].as_array().unwrap().len()), (&expected, 1));
    assert_eq!(server.ok("/search?facet=id&facet_k=1000")["facets"].as_array().unwrap().len(), 3);
    assert_eq!(server.ok("/search?q=nowhere&facet=lang")["facets"], json!([]));
    assert_eq!(server.ok("/search?q=zone").get("facets"), None);
}

#[test]
fn each_bucket_of_a_histogram_counts_what_its_range_lets_through() {
    let server = Running::new(patient());
    let histogram = &server.ok("/search?q=zone&histogram=id&k=0")["histograms"][0];
    let edges = histogram["edges"].as_array().unwrap();
    let passing = edges.windows(2).map(|range| {
        let path = format!("/search?q=zone&k=0&count=true&where=id %3E= {} AND id %3C {}", range[0], range[1]);
        server.ok(&path)["total"].as_u64().unwrap()
    });
    let passing: Vec<u64> = passing.collect();
    assert_eq!((&histogram["column"], &histogram["counts"]), (&json!("id"), &json!(passing)));
    assert_eq!(passing.iter().sum::<u64>(), 100);
}

#[test]
fn hits_are_sorted_and_made_distinct() {
    let server = Running::new(patient());
    assert_eq!(server.ids("/search?q=zone&sort=id:desc&k=2&offset=1"), [196, 194]);
    assert_eq!(server.ids("/search?q=zone&distinct=lang"), [0, 2, 4]);
}

#[test]
fn rows_with_no_index_are_still_sorted_and_counted() {
    let batch = record_batch!(("id", Int64, [1, 3, 2]), ("kind", Utf8, [Some("a"), None, None])).unwrap();
    let server = Running::of_batch(WriterOptions::default(), &batch, patient());
    assert_eq!(server.ids("/search?sort=id:desc"), [3, 2, 1]);
    assert_eq!(server.ok("/search?facet=kind")["facets"][0], json!({"column": "kind", "value": null, "count": 2}));
    assert!(server.get("/search?like_row=0&sort=id").body.contains("no search index"));
}

#[test]
fn counting_may_take_more_than_a_workers_memory_but_not_more_than_the_servers() {
    let kinds: ArrayRef = Arc::new(Int64Array::from_iter_values((0..1_000_000).map(|row| row % 2)));
    let batch = RecordBatch::try_from_iter([("kind", kinds)]).unwrap();
    for (mebibytes, status, words) in [(100, 200, r#""count":500000"#), (16, 400, "memory")] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("kinds.tatami");
        write(&path, WriterOptions::default(), &batch);
        let resources = Resources { threads: 1, memory: mebibytes << 20, ..Resources::default() };
        let dataset = Dataset::open(&path.as_path().into(), None, &resources).unwrap();
        let reply = Running::of_dataset(folder, dataset, patient()).get("/search?facet=kind&k=0");
        assert!(reply.status == status && reply.body.contains(words), "{mebibytes}: {}", reply.body);
    }
}

#[test]
fn an_example_is_named_by_its_key_its_row_or_its_id() {
    let server = Running::new(patient());
    let listed = server.ok("/rows?offset=7&k=1&ids=true");
    let id = listed["ids"][0].as_str().unwrap();
    for example in [format!("like={}", url(7)), "like_row=7".into(), format!("like_id={id}")] {
        assert_eq!(server.ids(&format!("/search?{example}&k=1")), [9], "{example}");
    }
    assert_eq!(server.get("/search?like_id=0-0").status, 404);
    assert_eq!(server.get(&format!("/search?like_id={id}&like_row=7")).status, 400);
}

#[test]
fn a_misspelt_word_gets_a_suggestion_unless_that_is_turned_off() {
    let server = Running::new(patient());
    assert_eq!(server.ok("/search?q=filtres")["suggestion"], "filters");
    assert_eq!(server.ok("/search?q=filtres&suggest=false").get("suggestion"), Some(&Value::Null));
    assert_eq!(server.ok("/search?q=filters").get("suggestion"), Some(&Value::Null));
    assert_eq!(server.ids("/search?q=chekpoint&fuzzy=true"), [9]);
}

#[test]
fn a_wrong_option_is_told_why_and_not_where_the_files_are() {
    let server = Running::new(patient());
    let fuzzy_words: String = (0..40).map(|number| format!("word{number}~ ")).collect();
    for (query, words) in [
        ("facet=lnag", "lang"),
        ("facet=lang,lang", "twice"),
        ("facet=body", "body"),
        ("facet=lang&facet_k=many", "whole number"),
        ("histogram=lang", "lang"),
        ("sort=body", "body"),
        ("sort=id&offset=10001", "offset"),
        ("distinct=lnag", "lang"),
        ("like=nothing", "nothing"),
        ("like_row=200", "200"),
        ("like_id=seven", "seven"),
        ("q=a&suggest=maybe", "true or false"),
        ("q=a&weights=lang^2", "lang"),
        (&format!("q={fuzzy_words}"), "32"),
    ] {
        let reply = server.get(&format!("/search?{}", query.replace('^', "%5E")));
        assert!(reply.status == 400 && reply.body.contains(words), "{query}: {} {}", reply.status, reply.body);
        assert!(!reply.body.contains("pages.tatami"), "{}", reply.body);
    }
}
