//! What users and clients ask of a sound file. An input is a byte for the way in, and the request.

use std::sync::{Arc, LazyLock};

use serde_json::Value;
use tatami::collection::{AddOptions, Version};
use tatami::internal::{RowId, read_keys};
use tatami::{Keep, NamedOptions, QueryRun, ReadRequest, RunFormat, SearchRequest, SearchResponse, WriteRequest};
use tatami_dataset::Dataset;
use tatami_runtime::{Error, Result};
use tatami_server::http::Request;
use tatami_server::{Ranker, Service};
use tatami_storage::Location;
use tempfile::NamedTempFile;

use super::Target;
use super::dataset::check;
use crate::parts::{chosen, pick};
use crate::samples::PAGES;

pub const TARGET: Target = Target { name: "request", seeds, run, files: None };

/// A way in, and requests that it answers.
type Way = (fn(&[u8]) -> Result<()>, &'static [&'static [u8]]);

const WAYS: [Way; 11] = [
    (
        get,
        &[
            b"search?q=text+aa&k=3&offset=1&facet=name&histogram=id&sort=id:desc&where=id%3E2&columns=id,body",
            b"search?like=8",
            b"search?like=8&retrieval=text&weights=name%5E3&explain=true&snippet=9&plain=1&k1=2&b=0.5",
            b"get?key=9&key=2",
            b"rows?offset=3",
        ],
    ),
    (
        post,
        &[
            br#"{"q": "txet", "fuzzy": true, "distinct": "name", "ranking": "bm25f", "columns": ["id"]}"#,
            br#"[{"q": "text", "near": [1, 2, 3], "recall": 0.9}, {"near": [1, 0, 0], "vector": "v:l2", "exact": true}]"#,
        ],
    ),
    (
        |arguments| tool("search", arguments),
        &[br#"{"query": "text", "k": 40, "offset": 1, "where": "id > 2", "facet": ["name"], "sort": "id", "snippet": 9}"#],
    ),
    (|arguments| tool("fetch", arguments), &[br#"{"key": 9, "columns": ["body"], "offset": 2}"#]),
    (
        |file| queries(".tsv", file),
        &[b"\xef\xbb\xbfq1\ttext\r\n\r\nq2\t\"\xc3\xa9 text\"~2\r", b"\xff\xfea\0a\0\r\0\n\0"],
    ),
    (|file| queries(".jsonl", file), &[b"{\"_id\": 1, \"text\": \"aa\"}\n{\"qid\": \"b\", \"query\": \"text\"}"]),
    (|file| queries(".csv", file), &[b"ID;Query\r\n1;\"\"\"text\"\", aa\"\r\n", b"\"text, aa\"\naa"]),
    (|file| keys(".txt", file), &[b"\xef\xbb\xbf9\r\n2\r\n500"]),
    (|file| keys(".csv", file), &[b"name,id\na,9\nb,2\n", b"9\n\"2\""]),
    (
        options,
        &[
            b"index=name^2,\"a,b\"\nstem=english\nvector=v:dot\nbloom=id\nrow_group_bytes=1.5MiB\ncompression=small",
            b"chunk=200:20\nextract=main\ndelimiter=;\ndecimal=,\ndate_order=dmy\ntypes=a:int32\nkey=a,b.c\nmissing=keep",
        ],
    ),
    (
        names,
        &[b"v1.2", b"max:id", b"hf://datasets/a/b@refs/pr/1/c/*.csv", b"https://a:b@c/d?sig=e", b"s3://a/b/**/c", b"0a1b-7"],
    ),
];

fn seeds() -> Vec<Vec<u8>> {
    WAYS.iter().enumerate().flat_map(|(way, (_, seeds))| seeds.iter().map(move |seed| chosen(way, seed))).collect()
}

fn run(input: &[u8]) -> Result<()> {
    let Some((&way, request)) = input.split_first() else { return Ok(()) };
    pick(&WAYS, way).0(request)
}

struct RankHere;

impl Ranker for RankHere {
    fn prepare(&self, _: &Dataset, _: &str) {}

    fn rank(&self, dataset: &Dataset, _: &str, request: &SearchRequest) -> Result<SearchResponse> {
        dataset.searcher(request.clone()).run()
    }
}

/// It has no port.
static SERVER: LazyLock<Service> =
    LazyLock::new(|| Service::new(PAGES.clone(), Default::default(), Arc::new(RankHere)).unwrap());

fn get(target: &[u8]) -> Result<()> {
    ask("GET", &[b"/", target].concat(), &[])
}

fn post(body: &[u8]) -> Result<()> {
    ask("POST", b"/search", body)
}

fn ask(method: &str, target: &[u8], body: &[u8]) -> Result<()> {
    let request = Request::builder().method(method).uri(target).header("host", "localhost:8080");
    let request = request.header("content-type", "application/json").body(body.to_vec().into());
    let response = SERVER.answer(request.map_err(Error::usage)?)?;
    let text = String::from_utf8_lossy(response.body());
    assert_ne!(response.status(), 500, "{text}");
    if response.status().is_success() { Ok(()) } else { Err(Error::usage(text)) }
}

fn tool(name: &str, arguments: &[u8]) -> Result<()> {
    let options = tatami_mcp::Options { budget: 2000, ..Default::default() };
    let answer = tatami_mcp::call(&PAGES, name, &serde_json::from_slice(arguments).map_err(Error::usage)?, &options)?;
    assert!(answer.len() <= options.budget, "{answer}");
    serde_json::from_str::<Value>(&answer).unwrap();
    Ok(())
}

fn saved(suffix: &str, content: &[u8]) -> NamedTempFile {
    let file = NamedTempFile::with_suffix(suffix).unwrap();
    std::fs::write(&file, content).unwrap();
    file
}

fn queries(suffix: &str, content: &[u8]) -> Result<()> {
    let file = saved(suffix, content);
    let check_lines = |lines: &[u8]| {
        lines
            .split_inclusive(|&byte| byte == b'\n')
            .for_each(|line| drop(serde_json::from_slice::<Value>(line).unwrap()));
        Ok(())
    };
    let run = QueryRun::new(SearchRequest::default(), RunFormat::Jsonl)?;
    run.answer_file(&PAGES, file.path().to_str().unwrap(), check_lines).map(drop)
}

fn keys(suffix: &str, content: &[u8]) -> Result<()> {
    let file = saved(suffix, content);
    let keys = read_keys(file.path().to_str().unwrap(), &PAGES, None)?;
    PAGES.find_in_batches(keys, None).try_for_each(|found| PAGES.take(&found?.1.rows).map(|batch| check(&batch)))
}

/// A line for each option, as `NAME=VALUE`.
fn options(lines: &[u8]) -> Result<()> {
    let mut read = ReadRequest::default();
    let mut write = WriteRequest::default();
    let mut add = AddOptions::default();
    for (name, value) in String::from_utf8_lossy(lines).lines().filter_map(|line| line.split_once('=')) {
        match name {
            // It would make a file wherever the input says.
            "rejects" => {}
            _ if ReadRequest::takes(name) => read.set(name, value)?,
            _ if WriteRequest::takes(name) => write.set(name, value)?,
            _ => add.set(name, value)?,
        }
    }
    write.for_add(read, add, false).map(drop)
}

/// The text as each kind of name. A location is only parsed, and with none of this process's settings.
fn names(text: &[u8]) -> Result<()> {
    let text = String::from_utf8_lossy(text);
    let _ = (text.parse::<Version>(), text.parse::<Keep>(), text.parse::<RowId>());
    let location = Location::parse_with(&text, [("AWS_NO_SIGN_REQUEST".to_owned(), "1".to_owned())]);
    if let Ok(location) = location {
        let _ = (location.name(), location.parent(), location.join("a").to_string());
    }
    Ok(())
}
