//! Pairs of a query and a row that share an n-gram.

use std::collections::HashSet;

use tatami::arrow::array::AsArray;
use tatami::arrow::datatypes::{Float64Type, Int64Type, UInt64Type};
use tatami::{Dataset, OverlapOptions};

use super::{Page, batch_of, open, open_with, stored, words_of};

/// The query, the row, its key and the share.
type Pair = (u64, u64, i64, f64);

fn brute_force(pages: &[Page], queries: &[Page], options: &OverlapOptions) -> Vec<Pair> {
    let words = |page: &Page| words_of(page.text.as_deref().unwrap_or_default());
    let texts: Vec<String> = pages.iter().map(|page| format!(" {} ", words(page).join(" "))).collect();
    let is_common = |gram: &String| {
        options.ignore_common.is_some_and(|most| texts.iter().filter(|text| text.contains(gram)).count() as u64 > most)
    };
    let mut pairs = Vec::new();
    for (query, words) in (0..).zip(queries.iter().map(words)) {
        let grams = words.windows(words.len().clamp(1, options.ngram)).map(|gram| format!(" {} ", gram.join(" ")));
        let grams: HashSet<String> = grams.filter(|gram| !is_common(gram)).collect();
        for (row, text) in texts.iter().enumerate() {
            let shared = grams.iter().filter(|gram| text.contains(*gram)).count();
            if shared > 0 {
                pairs.push((query, row as u64, pages[row].id, shared as f64 / grams.len() as f64));
            }
        }
    }
    pairs
}

fn found(source: &Dataset, queries: &[Page], options: &OverlapOptions) -> (Vec<Pair>, Vec<String>) {
    let mut pairs = Vec::new();
    let mut snippets = Vec::new();
    for batch in tatami::overlap_rows(source, batch_of(queries).into(), options).unwrap() {
        let batch = batch.unwrap();
        for row in 0..batch.num_rows() {
            let [query, number] = ["_query", "_row"].map(|name| batch[name].as_primitive::<UInt64Type>().value(row));
            let key = batch["id"].as_primitive::<Int64Type>().value(row);
            pairs.push((query, number, key, batch["share"].as_primitive::<Float64Type>().value(row)));
            snippets.push(batch["_snippet"].as_string::<i32>().value(row).to_owned());
        }
    }
    (pairs, snippets)
}

#[test]
fn pairs_equal_brute_force_for_any_threads_memory_and_files() {
    for seed in 0..16 {
        let mut random = fastrand::Rng::with_seed(seed);
        let base: Vec<String> = (0..300).map(|_| format!("w{}", random.u8(..12))).collect();
        let mut passage = |id: i64, most: usize| {
            let mut words = base[random.usize(..200)..][..random.usize(..most)].to_vec();
            words.iter_mut().filter(|_| random.u8(..30) == 0).for_each(|word| word.push('x'));
            let text = if random.bool() { words.join(" ") } else { words.join(",\n").to_uppercase() };
            Page { id: id * 7, score: None, text: (random.u8(..15) > 0).then_some(text) }
        };
        let pages: Vec<Page> = (0..40).map(|id| passage(id, 80)).collect();
        let queries: Vec<Page> = (0..40).map(|id| passage(id, 30)).collect();
        let options = OverlapOptions {
            ngram: [13, 1, 2, 4, 6, 9, 20, 13][seed as usize % 8],
            ignore_common: (seed >= 10).then_some(5),
            ..OverlapOptions::new("text")
        };
        let (pairs, snippets) = found(&open(&stored(&pages, 1)), &queries, &options);
        assert!(!pairs.is_empty());
        assert_eq!(pairs, brute_force(&pages, &queries, &options), "seed {seed}");
        for (&(query, row, ..), snippet) in pairs.iter().zip(&snippets) {
            let passage = words_of(snippet.split("mark>").nth(1).unwrap());
            let holds =
                |page: &Page, run: &[String]| words_of(page.text.as_ref().unwrap()).join(" ").contains(&run.join(" "));
            assert!(holds(&pages[row as usize], &passage), "{snippet}");
            assert!(holds(&queries[query as usize], &passage[..passage.len().min(options.ngram)]), "{snippet}");
        }
        assert_eq!(found(&open_with(&stored(&pages, 3), 3, 60_000), &queries, &options), (pairs, snippets));
    }
}

#[test]
fn words_are_folded_and_the_snippet_is_escaped() {
    let text = "One two three four five six <b>\n Crème BRÛLÉE 甜点 & a b c d e f";
    let source = open(&stored(&[Page::new(1, text)], 1));
    let queries = [Page::new(0, "creme brulee: 甜点"), Page::new(1, "creme brulee 甜品")];
    let (pairs, snippets) = found(&source, &queries, &OverlapOptions::new("text"));
    assert_eq!(pairs, [(0, 0, 1, 1.0)]);
    assert_eq!(snippets, ["…three four five six &lt;b&gt; <mark>Crème BRÛLÉE 甜点</mark> &amp; a b c d e…"]);
    let (_, snippets) = found(&source, &queries, &OverlapOptions { plain: true, ..OverlapOptions::new("text") });
    assert_eq!(snippets, ["…three four five six <b> Crème BRÛLÉE 甜点 & a b c d e…"]);
}
