//! What the routes answer.

use serde_json::json;
use tatami::WriterOptions;
use tatami::arrow::array::record_batch;
use tatami_server::{
    MAX_FILTER_BYTES, MAX_GET_ROWS, MAX_QUERY_BYTES, MAX_TEXT_SEARCH_BYTES, MAX_TEXT_SEARCHES, Options,
};

use crate::harness::{Reply, Running, indexed, pages, patient, url};

#[test]
fn a_search_gives_ranked_rows_with_escaped_snippets() {
    let answer = Running::new(patient()).ok("/search?q=write ahead log");
    assert_eq!((&answer["query"], &answer["k"], answer.get("total")), (&json!("write ahead log"), &json!(10), None));
    assert!(answer["took_ms"].is_number());
    let [best, second] = &answer["results"].as_array().unwrap()[..] else { panic!("{answer}") };
    assert_eq!((&best["_row"], &second["_row"]), (&json!(7), &json!(9)));
    assert_eq!(
        Vec::from_iter(best.as_object().unwrap().keys()),
        ["_score", "_row", "_snippet", "id", "url", "lang", "title"]
    );
    assert!(best["_snippet"].as_str().unwrap().contains("&lt;b&gt;<mark>write"), "{best}");
}

#[test]
fn pages_filters_and_counts_agree_with_the_rows() {
    let server = Running::new(patient());
    let german_and_even: Vec<i64> = (0..200).filter(|id| id % 6 == 4).collect();
    for route in ["/search?q=zone&where=lang = 'de'", "/rows?where=lang = 'de' AND match('zone')"] {
        assert_eq!(server.ids(&format!("{route}&k=100&columns=id")), german_and_even);
        assert_eq!(server.ids(&format!("{route}&k=5&offset=30")), german_and_even[30..]);
        let counted = server.ok(&format!("{route}&k=0&count=true"));
        assert_eq!((&counted["total"], &counted["results"]), (&json!(german_and_even.len()), &json!([])));
    }
    assert_eq!(server.ids("/rows?offset=198"), [198, 199]);
    assert_eq!(server.ids("/search?q=ahead log&match=phrase"), [7]);
    assert_eq!(server.ids("/search?q=durable&k=&offset=&where=&columns=&count=&_=1"), [7]);
    assert!(server.ids("/search?q=").is_empty());
}

#[test]
fn scoring_can_be_tuned_and_explained() {
    let server = Running::new(patient());
    // With k1 at 0, a word scores its idf. One row of the 200 has this one.
    let idf = (1.0_f64 + 199.5 / 1.5).ln();
    let hit = &server.ok("/search?q=Durable&k1=0&explain=true&max_chars=3")["results"][0];
    assert!((hit["_score"].as_f64().unwrap() - idf).abs() < 1e-5, "{hit}");
    let words = json!([{"word": "durable", "times": 1, "idf": hit["_score"], "score": hit["_score"]}]);
    assert_eq!(hit["_explain"], json!({"query": "durable", "words": words}));

    let score = |b: &str| server.ok(&format!("/search?q=durable&b={b}"))["results"][0]["_score"].clone();
    assert_eq!(score(""), score("0.75"));
    assert_ne!(score("0"), score("1"));
}

#[test]
fn k_is_lowered_to_the_limit() {
    let server = Running::new(Options { max_k: 40, default_k: 3, ..patient() });
    assert_eq!(server.ids("/search?q=page").len(), 3);
    let answer = server.ok("/search?q=page&k=1000000");
    assert_eq!((&answer["k"], answer["results"].as_array().unwrap().len()), (&json!(40), 40));
}

#[test]
fn get_gives_whole_rows_in_the_order_of_the_keys() {
    let server = Running::new(patient());
    let path = format!("/get?key={}&key=nothing&key={}", url(9), url(7));
    assert_eq!((server.ids(&path), &server.ok(&path)["missing"]), (vec![9, 7], &json!(["nothing"])));
    let body = &server.ok("/get?by=_row&key=9&columns=body")["results"];
    assert_eq!(body, &json!([{"body": "Keep a log ahead of each write, then checkpoint."}]));
    let absent = server.get("/get?key=nothing");
    assert_eq!((absent.status, &absent.json()["results"]), (404, &json!([])));
}

#[test]
fn a_wrong_request_is_told_why_and_not_where_the_files_are() {
    let server = Running::of_batch(indexed(), &pages(0..3 * MAX_GET_ROWS as i64 + 3), patient());
    for (path, words) in [
        ("/search".into(), "q is missing"),
        ("/search?q=a&q=b".into(), "twice"),
        ("/search?q=a&filter=x".into(), "no parameter"),
        ("/search?q=a&k=-1".into(), "whole number"),
        ("/search?q=a&count=maybe".into(), "true or false"),
        ("/search?q=a&k1=high".into(), "not a number"),
        ("/search?q=a&b=NaN".into(), "from 0 to 1"),
        ("/search?q=a&match=most".into(), "phrase"),
        ("/search?q=a&offset=10001".into(), "offset"),
        ("/search?q=nothing&columns=titel".into(), "title"),
        ("/search?q=a&columns=body,body".into(), "twice"),
        ("/search?q=a&where=lnag = 'de'".into(), "lang"),
        ("/rows?where=length(url) = 3".into(), "no function length()"),
        ("/rows?where=id IN (SELECT 1 FROM 'other.tatami')".into(), "error"),
        ("/get?by=lang&key=de".into(), "limit"),
        (format!("/get?by=title{}", "&key=Storage&key=Odd page".repeat(500)), "limit"),
        (format!("/rows?where={}match('a')", "url LIKE 'a_b' OR ".repeat(MAX_TEXT_SEARCHES)), "times"),
        (format!("/rows?where=url LIKE '{}'", "_".repeat(MAX_TEXT_SEARCH_BYTES + 1)), "bytes"),
        ("/get?by=id&key=seven".into(), "seven"),
        (format!("/search?q={}", "a".repeat(MAX_QUERY_BYTES + 1)), "longer"),
        (format!("/rows?where={}", "1".repeat(MAX_FILTER_BYTES + 1)), "longer"),
        (format!("/rows?where={}id = 1{}", "(".repeat(8000), ")".repeat(8000)), "error"),
    ] {
        let reply = server.get(&path);
        assert!(reply.status == 400 && reply.body.contains(words), "{path:.80}: {} {}", reply.status, reply.body);
        assert!(!reply.body.contains("pages.tatami"), "{}", reply.body);
    }
    assert!([200, 400].contains(&server.get(&format!("/search?q={}a", "(".repeat(4000))).status));
    assert_eq!(server.get("/nowhere").status, 404);
}

#[test]
fn a_request_that_is_not_valid_http_is_told_so_in_json() {
    let server = Running::new(patient());
    let many_headers = vec!["X: y"; 200];
    for (path, headers, status, words) in [
        ("/rows?where=id>5", &[][..], 400, "%3E"),
        ("/search?q=\"write+ahead\"", &[], 400, "%22"),
        ("/rows?where=id<5", &[], 400, "%3C"),
        ("/rows", &["no colon"], 400, "not valid HTTP"),
        ("/rows", &many_headers, 431, "headers"),
    ] {
        let reply = Reply::read(server.send(path, headers));
        assert!(reply.status == status && reply.body.contains(words), "{path}: {} {}", reply.status, reply.body);
        assert!(reply.json()["error"].is_string() && reply.head.contains("content-type: application/json"));
        assert!(reply.head.contains(&format!("content-length: {}\r", reply.body.len())), "{}", reply.head);
    }
}

#[test]
fn ids_name_the_rows_of_an_answer_even_if_the_table_has_its_own_row_column() {
    let batch = record_batch!(("id", Int64, [1, 2, 3]), ("_row", Int64, [2, 2, 0])).unwrap();
    let server = Running::of_batch(WriterOptions::default(), &batch, patient());
    let listed = server.ok("/rows?ids=true");
    assert_eq!(listed["fingerprint"], server.ok("/stats")["fingerprint"]);
    let [first, third] = [0, 2].map(|place| listed["ids"][place].as_str().unwrap());
    let path = format!("/get?id={third}&id=0-0&id={first}&id={first}999");
    assert_eq!(server.ids(&path), [3, 1]);
    assert_eq!(server.ok(&path)["missing"], json!(["0-0", format!("{first}999")]));
    let statuses = ["id=0-0", "id=seven", "id=0-0&key=1"].map(|query| server.get(&format!("/get?{query}")).status);
    assert_eq!(statuses, [404, 400, 400]);
}

#[test]
fn max_chars_cuts_long_values_but_not_numbers_or_snippets() {
    let server = Running::new(patient());
    let hit = &server.ok("/search?q=checkpoint&columns=_snippet,title,body&max_chars=7")["results"][0];
    assert_eq!((&hit["title"], &hit["body"]), (&json!("Storage"), &json!("Keep a …")));
    assert!(hit["_snippet"].as_str().unwrap().ends_with("<mark>checkpoint</mark>."), "{hit}");
    assert_eq!(
        server.ok("/rows?offset=199&columns=id,lang&max_chars=1")["results"],
        json!([{"id": 199, "lang": "d…"}])
    );
}

#[test]
fn rows_with_no_index_are_served_without_search() {
    let batch = record_batch!(("id", Int64, [1, 2, 3])).unwrap();
    let server = Running::of_batch(WriterOptions::default().sort_key("id"), &batch, patient());
    assert_eq!((server.ids("/get?key=2"), server.ids("/rows?where=id != 2")), (vec![2], vec![1, 3]));
    let unindexed = server.get("/rows?where=match('a')");
    assert!(unindexed.status == 400 && !unindexed.body.contains("pages.tatami"), "{}", unindexed.body);
    assert_eq!((server.get("/search?q=a").status, &server.ok("/stats")["index"]), (400, &json!(null)));
}

#[test]
fn stats_and_metrics_count_requests() {
    let server = Running::new(patient());
    for path in ["/search?q=log", "/search?q=zone", "/search"] {
        server.get(path);
    }
    let stats = server.ok("/stats");
    assert_eq!((&stats["rows"], &stats["requests"], &stats["key"]), (&json!(200), &json!(3), &json!("url")));
    assert_eq!(stats["index"][0], json!({"name": "title", "weight": 3.0}));
    let metrics = server.get("/metrics").body;
    for line in [
        r#"tatami_requests_total{route="/search",status="200"} 2"#,
        r#"tatami_requests_total{route="/search",status="400"} 1"#,
        r#"tatami_request_duration_seconds_bucket{route="/search",le="+Inf"} 3"#,
        "tatami_rows 200",
    ] {
        assert!(metrics.lines().any(|given| given == line), "{line} is not in {metrics}");
    }
}

#[test]
fn openapi_lists_the_parameters_that_each_route_takes() {
    let server = Running::new(patient());
    let api = server.ok("/openapi.json");
    for (path, route) in api["paths"].as_object().unwrap() {
        let Some(parameters) = route["get"]["parameters"].as_array() else {
            assert_eq!(server.get(path).status, 200);
            continue;
        };
        let resolved = parameters.iter().map(|it| it["$ref"].as_str().map_or(it, |to| api.pointer(&to[1..]).unwrap()));
        let names: Vec<_> = resolved.map(|parameter| parameter["name"].as_str().unwrap()).collect();
        assert_eq!(
            server.get(&format!("{path}?unknown=1")).json()["hint"],
            format!("this route takes {}", names.join(", "))
        );
        if route.get("post").is_some() {
            let properties = api["components"]["schemas"]["Search"]["properties"].as_object().unwrap();
            assert_eq!(Vec::from_iter(properties.keys()), names);
        }
    }
}
