//! `POST /search`.

use std::io::{Read, Write};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tatami::arrow::array::{ArrayRef, ListArray, RecordBatch, record_batch};
use tatami::arrow::datatypes::Float32Type;
use tatami::{Metric, WriterOptions};
use tatami_server::{MAX_BATCH_SEARCHES, MAX_BODY_BYTES, MAX_QUERY_BYTES, Options};

use crate::harness::{JSON, Reply, Running, patient};

fn untimed(mut answer: Value) -> Value {
    answer.as_object_mut().unwrap().remove("took_ms").unwrap();
    answer
}

#[test]
fn a_body_is_answered_as_the_same_address_is() {
    let server = Running::new(patient());
    let searches = [
        (json!({"q": "zone", "k": 2, "count": true, "where": null}), "q=zone&k=2&count=true"),
        (json!({"q": "log", "columns": ["id", "body"], "b": 0.5}), "q=log&columns=id,body&b=0.5"),
        (json!({"facet": "lang", "histogram": ["id"], "sort": "id:desc"}), "facet=lang&histogram=id&sort=id:desc"),
    ];
    let batch = server.post(&searches.iter().map(|(body, _)| body.clone()).collect()).json();
    assert_eq!(batch.as_array().unwrap().len(), searches.len());
    for (place, (body, query)) in searches.iter().enumerate() {
        let expected = untimed(server.ok(&format!("/search?{query}")));
        assert_eq!(untimed(server.post(body).json()), expected);
        assert_eq!(untimed(batch[place].clone()), expected);
    }
    assert_eq!(server.post(&json!([])).json(), json!([]));
}

#[test]
fn a_name_in_a_list_may_hold_commas_and_quotes() {
    let batch = record_batch!(("a,\"b\"", Utf8, ["x", "x"])).unwrap();
    let server = Running::of_batch(WriterOptions::default(), &batch, patient());
    let answer = server.post(&json!({"facet": ["a,\"b\""]})).json();
    assert_eq!(answer["facets"], json!([{"column": "a,\"b\"", "value": "x", "count": 2}]));
}

#[test]
fn a_wrong_body_is_told_why() {
    let server = Running::new(patient());
    let many = |count| Value::from(vec![json!({"q": "log", "k": 0}); count]).to_string();
    for (body, status, words) in [
        (String::new(), 400, "not JSON"),
        (r#"{"q": "log""#.into(), 400, "not JSON"),
        ("[".repeat(10_000), 400, "not JSON"),
        (r#""log""#.into(), 400, "a JSON object"),
        ("{}".into(), 400, "q is missing"),
        (r#"{"q": "log", "filter": null}"#.into(), 400, "no parameter"),
        (r#"{"q": ["log"]}"#.into(), 400, "q must be text"),
        (r#"{"q": "log", "k": 1.5}"#.into(), 400, "whole number"),
        (r#"{"q": "log", "facet": [1]}"#.into(), 400, "names of columns"),
        (json!({"q": "a".repeat(MAX_QUERY_BYTES + 1)}).to_string(), 400, "longer"),
        (r#"[{"q": "log"}, {"q": "log", "where": "lnag = 'de'"}]"#.into(), 400, "search 2 of the batch"),
        (many(MAX_BATCH_SEARCHES), 200, "took_ms"),
        (many(MAX_BATCH_SEARCHES + 1), 400, "at most"),
        (format!("[{}]", " ".repeat(MAX_BODY_BYTES - 2)), 200, "[]"),
        (format!("[{}]", " ".repeat(MAX_BODY_BYTES - 1)), 413, "longer"),
        (" ".repeat(50 * MAX_BODY_BYTES), 413, "longer"),
    ] {
        let reply = server.post_text("/search", &[JSON], &body);
        assert!(reply.status == status && reply.body.contains(words), "{body:.80}: {} {}", reply.status, reply.body);
        assert!(status == 200 || !reply.body.contains("results"), "{}", reply.body);
    }
    assert_eq!(server.post_text("/search?where=id=1", &[JSON], r#"{"q": "log"}"#).status, 400);
    assert_eq!(server.post_text("/rows", &[JSON], "{}").status, 405);
}

#[test]
fn the_limit_on_an_answer_is_on_the_whole_batch() {
    let text = "x".repeat(1 << 20);
    let batch = record_batch!(("id", Int64, [1]), ("text", Utf8, [text.as_str()])).unwrap();
    let server = Running::of_batch(WriterOptions::default(), &batch, patient());
    let searches = |count| Value::from(vec![json!({"sort": "id", "columns": ["text"]}); count]);
    assert_eq!(server.post(&searches(2)).status, 200);
    let reply = server.post(&searches(40));
    assert!(reply.status == 400 && reply.body.contains("larger than"), "{:.200}", reply.body);
}

#[test]
fn a_client_that_never_ends_its_body_is_cut_off() {
    let server = Running::new(Options { client_timeout: Duration::from_millis(200), ..patient() });
    let mut stream = server.connect();
    let start = format!("POST /search HTTP/1.1\r\nHost: localhost\r\n{JSON}\r\nContent-Length: 100\r\n\r\n{{");
    // The server may close first if this thread is slow, and then resets the connection.
    let outcome = stream.write_all(start.as_bytes()).and_then(|()| stream.read(&mut [0; 100]));
    let outcome = outcome.map_err(|error| error.kind());
    assert!(matches!(outcome, Ok(0) | Err(std::io::ErrorKind::ConnectionReset)), "{outcome:?}");
}

#[test]
fn a_body_may_come_in_chunks() {
    let server = Running::new(patient());
    let mut stream = server.connect();
    let head = format!("POST /search HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{JSON}\r\n");
    let chunks = "Transfer-Encoding: chunked\r\n\r\n5\r\n{\"q\":\r\na\r\n\"durable\"}\r\n0\r\n\r\n";
    stream.write_all(format!("{head}{chunks}").as_bytes()).unwrap();
    assert_eq!(Reply::read(stream).json()["results"][0]["id"], 7);
}

#[test]
fn a_vector_needs_no_query_and_no_text_index() {
    let points = [[0.0, 0.0], [3.0, 4.0]].map(|point| Some(point.map(Some)));
    let points: ArrayRef = Arc::new(ListArray::from_iter_primitive::<Float32Type, _, _>(points));
    let batch = RecordBatch::try_from_iter([("at", points)]).unwrap();
    let server = Running::of_batch(WriterOptions::default().vector("at", Metric::L2), &batch, patient());
    let posted = untimed(server.post(&json!({"near": [3, 4]})).json());
    assert_eq!(posted["results"], json!([{"_score": 0.0, "_row": 1}, {"_score": -5.0, "_row": 0}]));
    assert_eq!(posted, untimed(server.ok("/search?near=%5B3,4%5D")));
    assert_eq!(server.post(&json!({"near": [1]})).status, 400);
}
