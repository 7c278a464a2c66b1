//! Facets, histograms, sorted hits and distinct hits, beside working them out from every match.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};
use tatami::arrow::array::{ArrayRef, AsArray, Date32Array, Int64Array, RecordBatch};
use tatami::arrow::datatypes::{Date32Type, Int64Type};
use tatami::collection::{self, AddOptions, Collection};
use tatami::internal::JsonRows;
use tatami::{Dataset, DistributedSearch, ErrorKind, Facet, Hit, NamedOptions, SearchRequest, SearchResponse, col};

use crate::corpus::WORDS;

/// A collection of ten files with some rows deleted, and its live rows.
fn crawl(rows: usize, folder: &Path, random: &mut fastrand::Rng) -> (Dataset, Vec<Value>) {
    let mut row = |id: usize| {
        let words: Vec<_> = (0..random.usize(..6)).map(|_| WORDS[random.usize(..8).min(random.usize(..8))]).collect();
        let tags: Vec<_> = (0..random.usize(..4)).map(|_| WORDS[random.usize(..5)]).collect();
        json!({
            "id": id,
            "text": words.join(" ") + if id % 500 == 7 { " rare" } else { "" },
            "status": random.choice([Some(200), Some(200), Some(200), Some(200), Some(404), None]).unwrap(),
            "host": (id < 2 || random.u8(..9) > 0).then(|| format!("h{}", random.u32(..300).min(random.u32(..300)))),
            "size": random.i64(-1000..100_000),
            "tags": (id < 2 || random.u8(..9) > 0).then_some(tags),
        })
    };
    let mut all: Vec<Value> = (0..rows).map(&mut row).collect();
    let root = folder.join("crawl");
    let collection = Collection::at(&root.as_path().into(), &Default::default()).unwrap();
    for (number, rows) in all.chunks(rows / 10).enumerate() {
        let file = folder.join(format!("{number}.jsonl"));
        std::fs::write(&file, rows.iter().map(|row| format!("{row}\n")).collect::<String>()).unwrap();
        let index = Some(tatami::IndexSpec::parse("text").unwrap().into());
        collection::add(
            &collection,
            &[file.display().to_string()],
            &AddOptions { no_merge: true, index, ..Default::default() },
        )
        .unwrap();
    }
    collection.delete(&col("size").lt(5000)).unwrap();
    all.retain(|row| row["size"].as_i64() >= Some(5000));
    (tatami::open(root).unwrap(), all)
}

/// Values order as these do, with null last.
fn key(value: &Value) -> (bool, Option<i64>, Option<String>) {
    (value.is_null(), value.as_i64(), value.as_str().map(String::from))
}

fn expected_hits(request: &SearchRequest, mut matches: Vec<Hit>, rows: &[Value]) -> Vec<Hit> {
    let value = |hit: &Hit, column: &str| key(&rows[hit.row as usize][column]);
    match &request.sort {
        Some(by) if by.descending => {
            matches.sort_by_cached_key(|hit| (value(hit, &by.column).0, Reverse(value(hit, &by.column))))
        }
        Some(by) => matches.sort_by_cached_key(|hit| value(hit, &by.column)),
        None => {}
    }
    let mut seen = BTreeSet::new();
    matches.retain(|hit| request.distinct.as_ref().is_none_or(|column| seen.insert(value(hit, column))));
    matches.into_iter().skip(request.offset).take(request.k).collect()
}

fn expected_facet(column: &str, k: usize, matches: &[Hit], rows: &[Value]) -> Vec<Value> {
    let mut counts = BTreeMap::new();
    for hit in matches {
        let value = &rows[hit.row as usize][column];
        let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        for (key, value) in values.iter().map(|value| (key(value), value)).collect::<BTreeMap<_, _>>() {
            counts.entry(key).or_insert((value, 0)).1 += 1;
        }
    }
    let mut counts: Vec<_> = counts.into_values().collect();
    counts.sort_by_key(|&(_, count)| Reverse(count));
    counts.into_iter().take(k).map(|(value, count)| json!({"column": column, "value": value, "count": count})).collect()
}

fn as_json(facet: &Facet) -> Vec<Value> {
    let batch = facet.to_batch().unwrap();
    let rows = JsonRows::new(&batch).unwrap();
    let row = |row| {
        let mut line = Vec::new();
        rows.write_row(row, &mut line);
        serde_json::from_slice(&line).unwrap()
    };
    (0..batch.num_rows()).map(row).collect()
}

fn distributed(whole: &Dataset, request: &SearchRequest) -> SearchResponse {
    let driver = DistributedSearch::new(whole, request.clone(), vec![request.query.clone()]).unwrap();
    let worker = DistributedSearch::from_bytes(&driver.to_bytes().unwrap()).unwrap();
    let parts = [vec![0, 3, 9], vec![], vec![1, 2, 4, 5, 6, 7, 8]].map(|files| whole.searching_files(files));
    let statistics = driver.merge_statistics(&parts.each_ref().map(|part| worker.statistics(part).unwrap())).unwrap();
    driver
        .merge_responses(whole, &parts.each_ref().map(|part| worker.hits(part, &statistics).unwrap()))
        .unwrap()
        .remove(0)
}

#[test]
fn facets_sorting_and_distinct_hits_are_those_of_all_the_matches() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let (dataset, rows) = crawl(6000, folder.path(), &mut random);
    for round in 0..70 {
        let query =
            random.choice(["", "ash", "ash birch", "+yew pine", "rare", "\"ash elm\"~1", "walnut", "bich"]).unwrap();
        let filter = random.choice([None, None, Some(col("id").gt(900))]).unwrap();
        let mut request = SearchRequest { filter, fuzzy: true, ..SearchRequest::new(query) };
        let matches = if query.is_empty() {
            let passes = |row: &u64| request.filter.is_none() || rows[*row as usize]["id"].as_i64() > Some(900);
            (0..rows.len() as u64).filter(passes).map(|row| Hit { row, score: 0.0 }).collect()
        } else {
            dataset.searcher(request.clone()).hits(rows.len()).unwrap()
        };

        let columns = ["status", "host", "size", "id"];
        if round % 3 > 0 {
            let order = random.choice(["", ":desc"]).unwrap();
            request.set("sort", format!("{}{order}", random.choice(columns).unwrap())).unwrap();
        }
        request.distinct = (round % 3 != 1).then(|| random.choice(columns).unwrap().into());
        request.facet = vec!["tags".into(), random.choice(columns).unwrap().into()];
        request.histogram = vec!["size".into()];
        [request.k, request.offset, request.facet_k] =
            [[0, 1, 10, 300], [0, 0, 0, 5], [0, 3, 10, 9999]].map(|some| random.choice(some).unwrap());
        request.count = true;
        request.suggest = round % 2 == 0;

        // A dataset that has just been opened reads the values of the matches alone.
        let opened = tatami::open(folder.path().join("crawl")).unwrap();
        let response = [&dataset, &opened][usize::from(round % 4 == 0)].searcher(request.clone()).run().unwrap();
        assert_eq!(response.hits, expected_hits(&request, matches.clone(), &rows), "{request:?}");
        assert_eq!(response.total, Some(matches.len() as u64));
        for facet in &response.facets {
            assert_eq!(as_json(facet), expected_facet(&facet.column, request.facet_k, &matches, &rows), "{request:?}");
        }
        let histogram = &response.histograms[0];
        let sizes = || matches.iter().map(|hit| rows[hit.row as usize]["size"].as_i64().unwrap());
        let edges = histogram.edges.as_primitive::<Int64Type>().values();
        let counts =
            edges.windows(2).map(|ends| sizes().filter(|size| (ends[0]..ends[1]).contains(size)).count() as u64);
        assert_eq!(histogram.counts, Vec::from_iter(counts));
        assert_eq!(histogram.counts.iter().sum::<u64>(), matches.len() as u64);
        if round % 5 < 2 {
            assert_eq!(distributed(&dataset, &request), response, "{request:?}");
        }
    }
}

#[test]
fn a_column_that_cannot_be_gone_by_is_refused() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(2));
    let (dataset, _) = crawl(200, folder.path(), &mut random);
    let search = || dataset.search("walnut");
    assert!(search().distinct("tags").hits(1).unwrap_err().to_string().contains("several values"));
    assert!(search().facets(["hots"], 1).unwrap_err().to_string().contains("hots"));
    assert_eq!(search().facets(["host"; 33], 1).unwrap_err().kind(), ErrorKind::Limit);
    let histogram = SearchRequest { histogram: vec!["host".into()], ..SearchRequest::new("ash") };
    assert!(dataset.searcher(histogram).run().unwrap_err().to_string().contains("numbers and dates"));
    let small = dataset.with_resources(tatami::Resources { memory: 1000, ..Default::default() });
    assert_eq!(small.search("ash").facets(["host"], 1).unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn a_histogram_of_extreme_values_has_true_counts_and_ascending_edges() {
    let numbers = [0, 10_i64.pow(18) - 1, 10_i64.pow(18)];
    let batch = RecordBatch::try_from_iter([
        ("id", Arc::new(Int64Array::from(numbers.to_vec())) as ArrayRef),
        ("day", Arc::new(Date32Array::from(vec![-i32::MAX, 0, i32::MAX]))),
    ]);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.tatami");
    tatami::write(batch.unwrap().into(), &path.as_path().into(), &Default::default(), &Default::default()).unwrap();
    let request = SearchRequest { histogram: vec!["id".into(), "day".into()], k: 0, ..SearchRequest::default() };
    let histograms = tatami::open(&path).unwrap().searcher(request).run().unwrap().histograms;

    let edges = histograms[0].edges.as_primitive::<Int64Type>().values();
    let count = |ends: &[i64]| numbers.iter().filter(|number| (ends[0]..ends[1]).contains(number)).count() as u64;
    assert_eq!(histograms[0].counts, Vec::from_iter(edges.windows(2).map(count)));
    assert!(histograms[1].edges.as_primitive::<Date32Type>().values().is_sorted());
}
