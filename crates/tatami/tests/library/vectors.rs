//! Searches by vector and hybrid searches, beside working them out from every row.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};
use tatami::arrow::array::{ArrayRef, AsArray, FixedSizeListArray, Int64Array, RecordBatch, StringArray};
use tatami::arrow::compute::cast;
use tatami::arrow::datatypes::{DataType, Float32Type, Int64Type, UInt64Type};
use tatami::collection::{self, AddOptions, Collection, MergeOptions, Version};
use tatami::inspect::{InspectOptions, Report};
use tatami::internal::JsonRows;
use tatami::{
    BatchQuery, ConvertOptions, Dataset, DistributedSearch, ErrorKind, Hit, IndexSpec, Location, Metric, NamedOptions,
    Resources, Retrieval, SearchRequest, Searcher, VectorSpec, WriterOptions, col,
};

use crate::corpus::WORDS;

/// Near one of twenty topics. Every thirteenth row has none.
fn vector(id: usize, dimensions: usize) -> Option<Vec<f32>> {
    let mut topic = fastrand::Rng::with_seed(id as u64 % 20);
    let mut own = fastrand::Rng::with_seed(1000 + id as u64);
    (id % 13 != 12).then(|| (0..dimensions).map(|_| topic.f32() - own.f32()).collect())
}

fn query(number: usize, dimensions: usize) -> Vec<f32> {
    vector(13 * (100_000 + number), dimensions).unwrap()
}

fn text(id: usize) -> String {
    format!("{} {} {}", WORDS[id % 7], WORDS[id % 5], WORDS[id / 3 % 8])
}

fn batch(ids: std::ops::Range<usize>, dimensions: usize, item: DataType) -> RecordBatch {
    let lists = ids.clone().map(|id| Some(vector(id, dimensions)?.into_iter().map(Some)));
    let lists = FixedSizeListArray::from_iter_primitive::<Float32Type, _, _>(lists, dimensions as i32);
    let columns: [(&str, ArrayRef); 4] = [
        ("id", Arc::new(Int64Array::from_iter_values(ids.clone().map(|id| id as i64)))),
        ("part", Arc::new(Int64Array::from_iter_values(ids.clone().map(|id| id as i64 % 3)))),
        ("text", Arc::new(StringArray::from_iter_values(ids.map(text)))),
        ("v", cast(&lists, &DataType::new_fixed_size_list(item, dimensions as i32, true)).unwrap()),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

fn write(path: &Path, options: WriterOptions, batch: &RecordBatch) -> Dataset {
    let mut writer = options.create(path, batch.schema()).unwrap();
    // Slices, so that a batch does not start at the first of its values.
    for start in (0..batch.num_rows()).step_by(700) {
        writer.write(&batch.slice(start, 700.min(batch.num_rows() - start))).unwrap();
    }
    writer.commit().unwrap();
    tatami::open(path).unwrap()
}

/// The ids of the truly nearest.
fn nearest(metric: Metric, query: &[f32], ids: impl Iterator<Item = usize>, k: usize) -> Vec<i64> {
    let dot = |left: &[f32], right: &[f32]| left.iter().zip(right).map(|(left, right)| left * right).sum::<f32>();
    let score = |vector: &[f32]| match metric {
        Metric::Cosine => dot(query, vector) / dot(vector, vector).sqrt(),
        Metric::Dot => dot(query, vector),
        Metric::L2 => 2.0 * dot(query, vector) - dot(vector, vector),
    };
    let mut scored: Vec<(f32, usize)> = ids.filter_map(|id| Some((score(&vector(id, query.len())?), id))).collect();
    scored.sort_by(|left, right| right.0.total_cmp(&left.0));
    scored.into_iter().take(k).map(|(_, id)| id as i64).collect()
}

fn ids(searcher: Searcher, k: usize) -> Vec<i64> {
    searcher.columns(["id"]).top(k).unwrap()["id"].as_primitive::<Int64Type>().values().to_vec()
}

/// Checks the recall of ten searches, each of which must give ten hits.
fn assert_recall(search: impl Fn(Vec<f32>) -> Vec<i64>, truth: impl Fn(&[f32]) -> Vec<i64>, dimensions: usize) {
    let mut found = 0;
    for query in (0..10).map(|number| query(number, dimensions)) {
        let (wanted, hits) = (truth(&query), search(query));
        assert_eq!(hits.len(), 10);
        found += hits.iter().filter(|id| wanted.contains(id)).count();
    }
    assert!(found >= 94, "{found} of 100");
}

#[test]
fn a_file_finds_its_nearest_rows_by_any_metric_from_any_floats() {
    let folder = tempfile::tempdir().unwrap();
    // The codes of the shortest vectors are coarse, so their candidates are scored again from the column.
    let cases = [
        (Metric::Cosine, 256, DataType::Float32),
        (Metric::Dot, 256, DataType::Float16),
        (Metric::L2, 64, DataType::Float64),
    ];
    for (metric, dimensions, item) in cases {
        let rows = 300_000 / dimensions;
        let is_rounded = item == DataType::Float16;
        let options = WriterOptions::default().vector("v", metric);
        let dataset =
            write(&folder.path().join(format!("{metric}.tatami")), options, &batch(0..rows, dimensions, item));
        dataset.verify().unwrap();
        let search = || dataset.search("");
        assert_recall(|query| ids(search().near(query), 10), |query| nearest(metric, query, 0..rows, 10), dimensions);
        assert_recall(
            |query| ids(search().near(query).filter(col("part").eq(1)), 10),
            |query| nearest(metric, query, (1..rows).step_by(3), 10),
            dimensions,
        );
        let query = query(0, dimensions);
        if !is_rounded {
            assert_eq!(ids(search().near(&*query).exact().offset(2), 8), nearest(metric, &query, 0..rows, 10)[2..]);
        }
        assert_eq!(ids(search().near(&*query).filter(col("id").gt(10).and(col("id").lt(14))), 10).len(), 2);
        let hits = search().near(query).top(1).unwrap();
        let names: Vec<&String> = hits.schema_ref().fields().iter().map(|field| field.name()).collect();
        assert_eq!(names, ["_score", "_row", "id", "part", "text"]);

        let report = Report::new(&dataset, &InspectOptions::default()).unwrap();
        let [index] = &report.vectors[..] else { panic!("{:?}", report.vectors) };
        assert_eq!((index.metric, index.dimensions, index.vectors), (metric, dimensions, (rows - rows / 13) as u64));
        assert!(index.code_recall > 0.5 && report.html().contains("Vector indexes"));
    }
}

#[test]
fn an_index_can_be_added_later_and_a_copy_keeps_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("pages.tatami");
    let plain = write(&path, WriterOptions::default().index("text", 1.0), &batch(0..200, 8, DataType::Float32));
    let query = query(0, 8);
    let truth = |metric| nearest(metric, &query, 0..200, 5);
    assert_eq!(ids(plain.search("").near(&*query), 5), truth(Metric::Cosine));

    let spec = VectorSpec::new("v", Metric::Dot);
    tatami::index_vectors(&plain, &spec).unwrap();
    let copy = folder.path().join("copy.tatami");
    let inputs = [path.display().to_string()];
    tatami::convert(&inputs, &copy.as_path().into(), &ConvertOptions::default(), &Resources::default()).unwrap();
    for dataset in [path, copy].map(|path| tatami::open(path).unwrap()) {
        dataset.verify().unwrap();
        assert_eq!(dataset.vector_specs().unwrap(), std::slice::from_ref(&spec));
        assert!(dataset.has_index().unwrap());
        assert_eq!(ids(dataset.search("").near(&*query), 5), truth(Metric::Dot));
        assert_eq!(ids(dataset.search("").near(&*query).vector("v:l2"), 5), truth(Metric::L2));
        let like = nearest(Metric::Dot, &vector(7, 8).unwrap(), (0..200).filter(|&id| id != 7), 5);
        assert_eq!(ids(dataset.search("").like(7), 5), like);
    }
}

#[test]
fn a_collection_keeps_its_vector_index_through_adds_deletes_merges_and_purges() {
    const ROWS: usize = 1500;
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().join("crawl");
    let collection = Collection::at(&root.as_path().into(), &Resources::default()).unwrap();
    let add = |ids: std::ops::Range<usize>, vectors: Vec<VectorSpec>| {
        let file = folder.path().join(format!("{}.jsonl", ids.start));
        let line = |id| format!("{}\n", json!({"id": id, "part": id % 3, "v": vector(id, 256)}));
        std::fs::write(&file, ids.map(line).collect::<String>()).unwrap();
        let options = AddOptions { vectors, no_merge: true, key: Some("id".into()), ..AddOptions::default() };
        collection::add(&collection, &[file.display().to_string()], &options)
    };
    let check = |metric: Metric, is_live: fn(&usize) -> bool| {
        let dataset = tatami::open(&root).unwrap();
        dataset.verify().unwrap();
        assert!(dataset.fragments().iter().all(|file| file.vector_specs().unwrap() == [VectorSpec::new("v", metric)]));
        let truth = |query: &[f32]| nearest(metric, query, (0..ROWS).filter(is_live), 10);
        assert_recall(|query| ids(dataset.search("").near(query), 10), truth, 256);
        assert_eq!(ids(dataset.search("").near(query(1, 256)).exact(), 10), truth(&query(1, 256)));
    };

    add(0..600, vec![VectorSpec::new("v", Metric::Cosine)]).unwrap();
    let refusal = add(600..ROWS, vec![VectorSpec::new("v", Metric::Dot)]).unwrap_err();
    assert!(refusal.message().contains("no vector index v:dot"), "{refusal}");
    add(600..ROWS, Vec::new()).unwrap();
    collection.delete(&col("id").lt(200)).unwrap();
    check(Metric::Cosine, |&id| id >= 200);
    tatami::index_vectors(&tatami::open(&root).unwrap(), &VectorSpec::new("v", Metric::L2)).unwrap();
    check(Metric::L2, |&id| id >= 200);
    collection.compact().unwrap();
    collection.purge(&col("id").gt(1399)).unwrap();
    check(Metric::L2, |id| (200..1400).contains(id));
}

/// Three files of 500 rows, with an index of `text` and one of `v`.
fn three_files() -> Collection {
    let collection = Collection::at(&Location::in_memory("crawl"), &Resources::default()).unwrap();
    let options = AddOptions {
        index: Some(IndexSpec::parse("text").unwrap().into()),
        vectors: vec![VectorSpec::new("v", Metric::Cosine)],
        no_merge: true,
        ..AddOptions::default()
    };
    for start in [0, 500, 1000] {
        collection::add_rows(&collection, batch(start..start + 500, 256, DataType::Float32).into(), &options).unwrap();
    }
    collection
}

fn latest(collection: &Collection) -> Dataset {
    Dataset::open(collection.location(), None, &Resources::default()).unwrap()
}

#[test]
fn a_vector_index_follows_a_rename_and_goes_with_a_drop() {
    let collection = three_files();
    let check = |expected: &[(&str, Metric)]| {
        let dataset = latest(&collection);
        dataset.verify().unwrap();
        for file in dataset.fragments() {
            let mut specs = file.vector_specs().unwrap();
            specs.sort_by(|left, right| left.column.cmp(&right.column));
            assert_eq!(specs, Vec::from_iter(expected.iter().map(|&(column, metric)| VectorSpec::new(column, metric))));
        }
        for &(column, metric) in expected {
            let search = |query| ids(dataset.search("").near(query).vector(column), 10);
            assert_recall(search, |query| nearest(metric, query, 0..1500, 10), 256);
        }
    };
    let index = |column, metric| tatami::index_vectors(&latest(&collection), &VectorSpec::new(column, metric)).unwrap();
    let merge_as_v = || {
        let rows = batch(0..1500, 256, DataType::Float32).project(&[0, 3]).unwrap();
        let options = MergeOptions { on: Some("id".into()), ..MergeOptions::default() };
        collection::merge_rows(&collection, rows.into(), &options).unwrap();
    };

    // The index is first a section of each data file, and then a part beside it.
    collection.rename("v", "a").unwrap();
    check(&[("a", Metric::Cosine)]);
    merge_as_v();
    index("v", Metric::L2);
    collection.rename("v", "b").unwrap();
    merge_as_v();
    index("v", Metric::Dot);
    check(&[("a", Metric::Cosine), ("b", Metric::L2), ("v", Metric::Dot)]);
    collection.tag("three", None).unwrap();

    collection.drop_columns(&["a", "v"]).unwrap();
    collection.rename("b", "v").unwrap();
    check(&[("v", Metric::L2)]);
    collection.purge_columns(&["v"]).unwrap();
    check(&[]);
    let tagged = "three".parse::<Version>().unwrap().number_in(collection.location(), &Resources::default()).unwrap();
    let tagged = Dataset::open(collection.location(), Some(tagged), &Resources::default()).unwrap();
    tagged.verify().unwrap();
    assert!(tagged.vector_specs().unwrap().iter().all(|spec| spec.column != "b"));
}

#[test]
fn machines_that_each_search_one_file_find_what_one_machine_does() {
    let collection = three_files();
    collection.delete(&col("id").lt(50)).unwrap();
    let whole = latest(&collection);
    let exact = SearchRequest { exact: true, near: Some(query(0, 256)), ..SearchRequest::default() };
    let requests = [
        SearchRequest { offset: 3, filter: Some(col("part").eq(1)), ..exact.clone() },
        SearchRequest { query: text(8), facet: vec!["part".into()], count: true, ..exact.clone() },
        SearchRequest { query: text(9), distinct: Some("part".into()), ..exact.clone() },
        SearchRequest { query: text(8), retrieval: Some(Retrieval::Vector), ..exact.clone() },
        SearchRequest { near: None, like_row: Some(700), ..exact },
    ];
    for request in requests {
        let sent = DistributedSearch::new(&whole, request.clone(), vec![request.query.clone()]).unwrap();
        let search = DistributedSearch::from_bytes(&sent.to_bytes().unwrap()).unwrap();
        let parts = [0, 1, 2].map(|file| whole.searching_files(vec![file]));
        let statistics =
            search.merge_statistics(&parts.each_ref().map(|part| search.statistics(part).unwrap())).unwrap();
        let hits = parts.each_ref().map(|part| search.hits(part, &statistics).unwrap());
        assert_eq!(search.merge_responses(&whole, &hits).unwrap(), [whole.searcher(request).run().unwrap()]);
    }
}

#[test]
fn a_hybrid_search_fuses_the_best_of_both_rankings() {
    let folder = tempfile::tempdir().unwrap();
    let options = WriterOptions::default().index("text", 1.0).vector("v", Metric::Cosine);
    let dataset = write(&folder.path().join("pages.tatami"), options, &batch(0..600, 16, DataType::Float32));
    let (words, near) = (format!("{} {}", WORDS[1], WORDS[6]), query(3, 16));
    let halves = [dataset.search(&words), dataset.search("").near(&*near)].map(|half| half.hits(100).unwrap());
    let mut scores = BTreeMap::<u64, f32>::new();
    for (hit, rank) in halves.iter().flat_map(|hits| hits.iter().zip(1u8..)) {
        *scores.entry(hit.row).or_default() += 1.0 / (60.0 + f32::from(rank));
    }
    let mut fused: Vec<Hit> = scores.into_iter().map(|(row, score)| Hit { row, score }).collect();
    fused.sort_by(Hit::best_first);

    let hybrid = dataset.search(&words).near(&*near);
    assert_eq!(hybrid.hits(10).unwrap(), fused[..10]);
    assert_eq!(hybrid.clone().offset(10).hits(10).unwrap(), fused[10..20]);
    assert_eq!(hybrid.count().unwrap(), fused.len() as u64);
    let facets = hybrid.clone().facets(["part"], 3).unwrap();
    assert_eq!(facets[0].counts.iter().sum::<u64>(), fused.len() as u64);
    let mut firsts = [0, 1, 2].map(|part| *fused.iter().find(|hit| hit.row % 3 == part).unwrap());
    firsts.sort_by(Hit::best_first);
    assert_eq!(hybrid.clone().distinct("part").hits(10).unwrap(), firsts);
    let last = fused.iter().max_by_key(|hit| hit.row).unwrap();
    assert_eq!(hybrid.clone().sort("id:desc".parse().unwrap()).hits(1).unwrap(), [*last]);

    let rows = hybrid.explained().top(40).unwrap();
    let json = JsonRows::new(&rows).unwrap();
    for (row, hit) in fused[..40].iter().enumerate() {
        let mut line = Vec::new();
        json.write_row(row, &mut line);
        let found: Value = serde_json::from_slice(&line).unwrap();
        let ranks = halves.each_ref().map(|hits| hits.iter().position(|other| other.row == hit.row).map(|at| at + 1));
        assert_eq!(
            [&found["_explain"]["text_rank"], &found["_explain"]["vector_rank"]],
            ranks.map(|rank| json!(rank)).each_ref()
        );
        assert!(ranks[0].is_none() || found["_snippet"].as_str().unwrap().contains('<'), "{found}");
    }

    let searches = BatchQuery::pair(vec![words, String::new()], vec![near.clone(), near]).unwrap();
    let batches = dataset.search("").columns(["id"]).top_of_each(&searches, 2).unwrap();
    let expected = [fused[0], fused[1], halves[1][0], halves[1][1]].map(|hit| hit.row);
    assert_eq!(batches[0]["_row"].as_primitive::<UInt64Type>().values(), &expected);
}

#[test]
fn a_bad_vector_is_named_by_its_input_whether_or_not_rows_are_sorted() {
    let folder = tempfile::tempdir().unwrap();
    let files = [("a.csv", "id\n9\n7\n"), ("b.jsonl", "{\"id\": 8, \"v\": [1, 1]}\n{\"id\": 1, \"v\": [1]}\n")];
    let inputs = files.map(|(name, text)| {
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name).display().to_string()
    });
    let output: Location = folder.path().join("out.tatami").as_path().into();
    for sort_key in [None, Some("id".to_owned())] {
        let mut options =
            ConvertOptions { vectors: vec![VectorSpec::parse("v").unwrap()], ..ConvertOptions::default() };
        options.columns.sort_key = sort_key;
        let error = tatami::convert(&inputs, &output, &options, &Resources::default()).unwrap_err();
        assert!(
            error.message().ends_with("b.jsonl, new row 2, column \"v\": the vector has 1 dimensions, not 2"),
            "{error}"
        );
    }
}

#[test]
fn bad_vectors_and_bad_searches_are_refused_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let convert = |lines: &str, column: &str| {
        let input = folder.path().join("in.jsonl");
        std::fs::write(&input, lines).unwrap();
        let output: Location = folder.path().join("out.tatami").as_path().into();
        let options = ConvertOptions { vectors: vec![VectorSpec::parse(column).unwrap()], ..ConvertOptions::default() };
        tatami::convert(&[input.display().to_string()], &output, &options, &Resources::default())
    };
    for (second, column, message) in [
        ("[1, 2, 3]", "v", "in.jsonl, new row 2, column \"v\": the vector has 3 dimensions, not 2"),
        ("[0, 0]", "v", "in.jsonl, new row 2, column \"v\": the vector is all zeros"),
        ("[1, null]", "v:l2", "in.jsonl, new row 2, column \"v\": the vector holds a null"),
        ("[1, 2]", "name", "a vector is a list of numbers"),
    ] {
        let error = convert(&format!("{{\"name\": \"a\", \"v\": [1, 0]}}\n{{\"v\": {second}}}\n"), column).unwrap_err();
        assert!(error.message().contains(message), "{error}");
        assert!(!folder.path().join("out.tatami").exists());
    }

    convert("{\"v\": [1, 0], \"w\": [0.5]}\n{\"v\": null}\n", "v").unwrap();
    let dataset = tatami::open(folder.path().join("out.tatami")).unwrap();
    let search = |options: &[(&str, &str)]| {
        let mut request = SearchRequest::default();
        options.iter().try_for_each(|&(name, value)| request.set(name, value))?;
        dataset.searcher(request).hits(10)
    };
    assert_eq!(search(&[("near", "[2, 0]"), ("recall", "0.5")]).unwrap(), [Hit { row: 0, score: 1.0 }]);
    assert_eq!(
        search(&[("near", "[3]"), ("vector", "w:dot"), ("exact", "true")]).unwrap(),
        [Hit { row: 0, score: 1.5 }]
    );
    for (options, message) in [
        (&[("near", "[1, 2, 3]")][..], "the query has 3 dimensions, and the index has 2"),
        (&[("near", "1 2")], "not a JSON array"),
        (&[("near", "[1, 2]"), ("recall", "95")], "above 0 and at most 1"),
        (&[("near", "[1, 2]"), ("like", "0")], "cannot both be given"),
        (&[("like", "1")], "the row has no vector"),
        (&[("exact", "true")], "needs"),
    ] {
        let error = search(options).unwrap_err();
        assert!(error.kind() == ErrorKind::Usage && error.message().contains(message), "{error}");
    }
}
