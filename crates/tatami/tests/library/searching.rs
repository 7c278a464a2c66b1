use std::collections::BTreeSet;

use tatami::arrow::array::AsArray;
use tatami::arrow::compute::concat_batches;
use tatami::arrow::datatypes::UInt64Type;
use tatami::collection::{self, AddOptions, Collection};
use tatami::{
    Dataset, DistributedSearch, IndexRequest, Location, MatchMode, NamedOptions, RankingMode, Resources, SearchRequest,
    col,
};

use crate::corpus::{Page, WORDS, pages, row_numbers, split};

type Text = fn(&Page) -> &[&str];

/// BM25F as the manual states it, for an OR of `words`.
fn scores(pages: &[Page], words: &[&str]) -> Vec<f64> {
    let fields: [(f64, Text); 2] = [(3.0, |page| &page.title), (1.0, |page| &page.body)];
    let averages = fields.map(|(_, text)| {
        let lengths: Vec<usize> = pages.iter().map(|page| text(page).len()).filter(|&length| length > 0).collect();
        lengths.iter().sum::<usize>() as f64 / lengths.len() as f64
    });
    let mut scores = vec![0.0; pages.len()];
    for word in words {
        let tf = |page: &Page| -> f64 {
            let part = |((weight, text), average): (&(f64, Text), f64)| {
                let count = text(page).iter().filter(|&token| token == word).count() as f64;
                weight * count / (0.25 + 0.75 * text(page).len() as f64 / average)
            };
            fields.iter().zip(averages).map(part).sum()
        };
        let df = pages.iter().filter(|page| tf(page) > 0.0).count() as f64;
        let idf = (1.0 + (pages.len() as f64 - df + 0.5) / (df + 0.5)).ln();
        scores.iter_mut().zip(pages).for_each(|(score, page)| *score += idf * tf(page) * 2.2 / (tf(page) + 1.2));
    }
    scores
}

#[test]
fn the_top_k_is_brute_force_bm25f_however_the_rows_are_split() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let pages = pages(900, &mut random);
    let datasets = [1, 2, 9].map(|files| split(&pages, files, folder.path(), &mut random));
    for _ in 0..40 {
        let words: Vec<&str> = (0..random.usize(1..4)).map(|_| WORDS[random.usize(..8)]).collect();
        let (query, k, is_filtered) = (words.join(" "), random.usize(1..60), random.bool());
        let scores = scores(&pages, &words);
        let passes = |&row: &usize| scores[row] > 0.0 && (!is_filtered || pages[row].status == Some(404));
        let mut best: Vec<f64> = (0..pages.len()).filter(passes).map(|row| scores[row]).collect();
        best.sort_by(|a, b| b.total_cmp(a));

        let answers = datasets.each_ref().map(|dataset| {
            let search = dataset.search(&query).ranking(RankingMode::Bm25f);
            let search = if is_filtered { search.filter(col("status").eq(404)) } else { search };
            (search.hits(k).unwrap(), search.count().unwrap())
        });
        assert!(answers.iter().all(|answer| *answer == answers[0]), "{query}");
        let (hits, count) = &answers[0];
        assert_eq!((hits.len(), *count), (k.min(best.len()), best.len() as u64), "{query}");
        for (hit, best) in hits.iter().zip(best) {
            let (row, score) = (hit.row as usize, f64::from(hit.score));
            assert!(
                passes(&row) && (score - best).abs() < 1e-5 && (score - scores[row]).abs() < 1e-5,
                "{query}: {hit:?}"
            );
        }
    }
}

#[test]
fn a_batch_of_queries_gives_each_one_s_hits() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(2));
    let dataset = split(&pages(100, &mut random), 2, folder.path(), &mut random);
    let queries: Vec<&str> = WORDS.into_iter().chain(["walnut"]).cycle().take(70).collect();
    let batches = dataset.search("").top_of_each(&queries, 2).unwrap();
    let places = batches.iter().flat_map(|batch| batch["_query"].as_primitive::<UInt64Type>().values().to_vec());
    let singly = (0..)
        .zip(queries)
        .flat_map(|(place, query)| dataset.search(query).hits(2).unwrap().into_iter().map(move |hit| (place, hit.row)));
    assert_eq!(places.zip(row_numbers(&batches)).collect::<Vec<_>>(), singly.collect::<Vec<_>>());
}

#[test]
fn many_tiny_files_rank_alike_before_and_after_their_indexes_are_joined() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(3));
    let pages = pages(150, &mut random);
    let [whole, tiny] = [1, 20].map(|files| split(&pages, files, folder.path(), &mut random));
    for round in 0..40 {
        let prefix = if round % 5 == 0 { "title:e*" } else { "title:elm" };
        let query = format!("{} \"{} ash\" {prefix}", WORDS[round % 4], WORDS[round % 3]);
        let [expected, found] = [&whole, &tiny].map(|dataset| {
            let search = dataset.search(&query);
            if round % 2 == 0 { search } else { search.filter(col("status").eq(404)) }.hits_and_count(7).unwrap()
        });
        assert_eq!(found, expected, "{query}");
    }
}

#[test]
fn joined_indexes_leave_deleted_rows_out() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(4));
    let pages = pages(150, &mut random);
    split(&pages, 20, folder.path(), &mut random);
    let root = folder.path().join("collection");
    let collection = Collection::at(&root.as_path().into(), &Default::default()).unwrap();
    for number in 0..20 {
        let file = format!("{}/20-{number:02}.tatami", folder.path().display());
        collection::add(&collection, &[file], &AddOptions { no_merge: true, ..Default::default() }).unwrap();
    }
    collection.delete(&col("status").is_null().or(col("id").lt(9))).unwrap();
    let live: Vec<&Page> = pages.iter().filter(|page| page.status.is_some() && page.id >= 9).collect();

    let often_searched = tatami::open(&root).unwrap();
    assert!(often_searched.fragments().len() >= 16);
    for round in 0..60 {
        let (word, status) = (WORDS[round % 8], [None, Some(404), Some(200)][round % 3]);
        let [found, file_by_file] = [&often_searched, &tatami::open(&root).unwrap()].map(|dataset| {
            let search = dataset.search(word);
            status.iter().fold(search, |search, &status| search.filter(col("status").eq(status))).hits(200).unwrap()
        });
        assert_eq!(found, file_by_file, "{word}");
        let is_match = |page: &Page| {
            (page.title.contains(&word) || page.body.contains(&word)) && (status.is_none() || page.status == status)
        };
        let expected: BTreeSet<u64> = (0..).zip(&live).filter(|(_, page)| is_match(page)).map(|(row, _)| row).collect();
        assert_eq!(found.iter().map(|hit| hit.row).collect::<BTreeSet<_>>(), expected, "{word}");
    }
}

#[test]
fn many_hits_stream_in_the_order_of_their_rank_within_little_memory() {
    let folder = tempfile::tempdir().unwrap();
    let mut random = fastrand::Rng::with_seed(7);
    let dataset = split(&pages(2500, &mut random), 3, folder.path(), &mut random);
    let cramped = dataset.with_resources(Resources { memory: 200_000, ..Resources::default() });
    let query = WORDS.join(" ");
    for search in [cramped.search(&query).explained(), dataset.search(&query).columns(["body", "_file", "status"])] {
        let hits = search.hits(2000).unwrap();
        assert_eq!(hits.len(), 2000);
        let batches: Vec<_> = search.batches(&hits).unwrap().map(Result::unwrap).collect();
        let expected = search.rows(&hits).unwrap();
        assert_eq!(concat_batches(batches[0].schema_ref(), &batches).unwrap(), expected);
    }
}

#[test]
fn a_disk_cache_keeps_what_is_tagged_and_loses_what_is_purged() {
    let folder = tempfile::tempdir().unwrap();
    let mut random = fastrand::Rng::with_seed(8);
    // A smaller file would be kept whole in this process's memory, and not be fetched at all.
    let row = |id| format!("{{\"id\":{id},\"body\":\"ash x{:x}\"}}\n", random.u128(..));
    let file = folder.path().join("rows.jsonl");
    std::fs::write(&file, (0..8000).map(row).collect::<String>()).unwrap();
    let root = Location::from(folder.path().join("collection").as_path()).seemingly_remote();
    let collection = Collection::at(&root, &Resources::default()).unwrap();
    let options = AddOptions { index: Some(IndexRequest::default()), ..AddOptions::default() };
    collection::add(&collection, &[file.display().to_string()], &options).unwrap();
    let cache = folder.path().join("cache");
    let resources = Resources { cache_dir: Some(cache.clone()), ..Resources::default() };
    let search = || Dataset::open(&root, None, &resources).unwrap().search("ash").top(5).unwrap();
    let cached_files = || -> BTreeSet<_> {
        let source =
            std::fs::read_dir(cache.join("tatami-cache")).unwrap().flatten().find(|entry| entry.path().is_dir());
        std::fs::read_dir(source.unwrap().path()).unwrap().map(|entry| entry.unwrap().file_name()).collect()
    };

    assert_eq!(search(), search());
    let before = cached_files();
    assert!(!before.is_empty());
    // Now only the tagged version has the first file.
    collection.tag("v1", None).unwrap();
    collection.delete(&col("id").eq(2)).unwrap();
    collection.compact().unwrap();
    collection.vacuum(std::time::Duration::ZERO).unwrap();
    search();
    assert!(cached_files().is_superset(&before));
    let before = cached_files();
    // A purge from elsewhere is noticed by the next reader, and one that knows the cache empties it at once.
    collection.purge(&col("id").eq(3)).unwrap();
    search();
    assert!(!cached_files().is_empty() && cached_files().is_disjoint(&before));
    let before = cached_files();
    Collection::at(&root, &resources).unwrap().purge(&col("id").eq(4)).unwrap();
    assert!(cached_files().is_disjoint(&before));
}

fn indexed_on_the_fly(path: &std::path::Path) -> Dataset {
    let request = SearchRequest::new("word");
    tatami::internal::open_for_request(path.to_str().unwrap(), None, &request, false, &Resources::default()).unwrap()
}

#[test]
fn fields_within_structs_and_lists_are_chosen_searched_and_shown() {
    let folder = tempfile::tempdir().unwrap();
    let lines = [
        r#"{"meta":{"title":"The blue whale book"},"turns":[{"n":1,"says":"it is pale blue"},{"says":"whale oil is sold"}]}"#,
        r#"{"meta":null,"turns":[null,{"says":"a blue whale dives"}]}"#,
    ];
    for (name, line) in ["a.jsonl", "b.jsonl"].into_iter().zip(lines) {
        std::fs::write(folder.path().join(name), line).unwrap();
    }
    let dataset = indexed_on_the_fly(folder.path());
    assert_eq!(dataset.index_spec().unwrap().to_string(), "meta.title,turns.says");
    let found = |query| row_numbers(&[dataset.search(query).top(9).unwrap()]);
    assert_eq!((found("meta.title:whale"), found("turns.says:\"blue whale\"")), (vec![0], vec![1]));

    let hit = dataset.search("dives").columns(["_snippet", "_file"]).top(1).unwrap();
    assert_eq!(hit["_snippet"].as_string::<i32>().value(0), "a blue whale <mark>dives</mark>");
    assert!(hit["_file"].as_string::<i32>().value(0).ends_with("b.jsonl"));
    assert!(dataset.search("dives").top(1).unwrap().column_by_name("_file").is_none());
    dataset.verify().unwrap();
}

#[test]
fn a_request_is_the_same_built_set_by_name_or_read_from_json() {
    let folder = tempfile::tempdir().unwrap();
    let mut random = fastrand::Rng::with_seed(5);
    let dataset = split(&pages(100, &mut random), 2, folder.path(), &mut random);
    let filter = col("status").eq(404);
    let built = dataset.search("ash").filter(filter.clone()).mode(MatchMode::All).offset(1).k1(2.0).b(0.5).explained();

    let mut by_name = SearchRequest { filter: Some(filter), ..SearchRequest::new("ash") };
    let options = [("offset", "1"), ("match", "all"), ("k1", "2"), ("b", "0.5"), ("explain", "true")];
    for (name, value) in options {
        by_name.set(name, value).unwrap();
    }
    assert_eq!(built.request(), &by_name);

    let more = built.clone().sort("id:desc".parse().unwrap()).distinct("status").like(3).fuzzy().weight("title", 9.0);
    let more = SearchRequest {
        like_row: Some(2),
        snippet: 50,
        plain: true,
        ..more.ranking(RankingMode::Bm25f).request().clone()
    };
    let names = ["sort", "distinct", "like", "like_row", "fuzzy", "weights", "ranking", "snippet", "plain"];
    assert_eq!(
        [&options.map(|(name, _)| name)[..], &names, &["near", "vector", "retrieval", "exact", "recall"]].concat(),
        SearchRequest::NAMES
    );
    let mut more_by_name = by_name.clone();
    for (name, value) in names.into_iter().zip(["id:DESC", "status", "3", "2", "1", "title^9", "bm25f", "50", "true"]) {
        more_by_name.set(name, value).unwrap();
    }
    assert_eq!(more, more_by_name);

    let json = r#"{"query":"ash","where":"\"status\" = 404","match":"all","offset":1,"k1":2,"b":0.5,"explain":true}"#;
    assert_eq!(serde_json::from_str::<SearchRequest>(json).unwrap(), by_name);
    assert!(serde_json::from_str::<SearchRequest>(r#"{"filter":"status = 404"}"#).is_err());

    let response = dataset.searcher(SearchRequest { k: 3, count: true, ..by_name }).run().unwrap();
    assert_eq!(response.hits, built.hits(3).unwrap());
    assert_eq!(response.total, Some(built.count().unwrap()));
}

#[test]
fn a_snippet_is_also_text_and_marks() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.jsonl");
    std::fs::write(&path, r#"{"text":"<mark> é fox &amp; hound"}"#).unwrap();
    let dataset = indexed_on_the_fly(&path);
    let search = dataset.search("fox hound");
    let rows = search.rows_and_snippets(&search.hits(1).unwrap()).unwrap();
    assert_eq!(rows.snippets[0].text, "<mark> é fox &amp; hound");
    assert_eq!(rows.snippets[0].marks, [10..13, 20..25]);
    assert!(rows.columns.column_by_name("_snippet").is_none());
}

#[test]
fn a_distributed_search_equals_the_whole_and_refuses_foreign_messages() {
    let folder = tempfile::tempdir().unwrap();
    let mut random = fastrand::Rng::with_seed(6);
    let whole = split(&pages(300, &mut random), 5, folder.path(), &mut random);
    let searcher = whole.search("").filter(col("status").eq(404)).offset(2).b(0.3).explained();
    let queries: Vec<String> = WORDS.into_iter().chain(["walnut", "e*"]).map(String::from).collect();
    let driver = DistributedSearch::new(&whole, searcher.request().clone(), queries.clone()).unwrap();
    let worker = DistributedSearch::from_bytes(&driver.to_bytes().unwrap()).unwrap();

    let parts = [vec![0, 3], vec![], vec![1, 2, 4]].map(|files| whole.searching_files(files));
    let statistics = driver.merge_statistics(&parts.each_ref().map(|part| worker.statistics(part).unwrap())).unwrap();
    let hits = parts.each_ref().map(|part| worker.hits(part, &statistics).unwrap());
    assert_eq!(driver.merge_hits(&whole, &hits).unwrap(), searcher.top_of_each(&queries, 10).unwrap());

    let refusal = |message: &[u8]| worker.hits(&parts[0], message).unwrap_err().to_string();
    let mut newer = statistics.clone();
    newer[4] += 1;
    assert!(refusal(&newer).contains("version 2"));
    assert!(refusal(&statistics[6..]).contains("no version"));
    assert!(refusal(&hits[0]).contains("another step"));
    assert!(refusal(&statistics[..statistics.len() - 1]).contains("the same tatami"));
    let other = DistributedSearch::new(&whole, SearchRequest::default(), vec!["ash".into()]).unwrap();
    assert!(refusal(&other.statistics(&whole).unwrap()).contains("answers 1 queries"));
}
