//! Limits, odd sources and shared statistics.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tatami_runtime::{ErrorKind, MemoryGate, Resources};

use super::corpus::{Text, parse, segments, top};
use crate::{IndexSpec, MAX_PREFIX_TERMS, Ranking, Search, Segment, Statistics, Tradeoff};

fn body() -> IndexSpec {
    IndexSpec::parse("body").unwrap()
}

#[test]
fn a_score_is_the_formula_worked_by_hand() {
    let indexes = Text::of(["a a b", "b", "", "c c c c"]).indexes(&body(), &[0, 4]);
    let idf = (1.0f32 + 3.5 / 1.5).ln();
    let tf = 2.0 / (0.25 + 0.75 * 3.0 / (8.0 / 3.0));
    let hits = top("a", &segments(&indexes), 10);
    assert_eq!(hits.len(), 1);
    assert!((hits[0].score - idf * tf * 2.2 / (tf + 1.2)).abs() < 1e-6);
}

#[test]
fn an_explanation_has_the_words_that_count_in_the_order_typed() {
    let indexes = Text::of(["a b c d", "a", "a b"]).indexes(&body(), &[0, 3]);
    let query = parse("a (+b +x) \"c d\" a -y", &body());
    let segments = segments(&indexes);
    let resources = Resources::default();
    let search = Search::new(&query, &segments, &resources).unwrap();
    let words = search.explain(0, &Ranking::default()).unwrap();
    assert_eq!(
        words.iter().map(|word| (word.word.as_str(), word.times)).collect::<Vec<_>>(),
        [("a", 2), ("\"c d\"", 1)]
    );
    assert_eq!(search.explain(3, &Ranking::default()).unwrap_err().kind(), ErrorKind::Usage);
}

#[test]
fn searches_that_share_statistics_rank_as_one() {
    let indexes = Text::random(1, 600, 1).indexes(&body(), &[0, 100, 600]);
    let text = "w1 w3* \"w1 w2\" w200";
    let segments = segments(&indexes);
    let resources = Resources::default();
    let query = parse(text, &body());
    let searches: Vec<_> = segments.chunks(1).map(|one| Search::new(&query, one, &resources).unwrap()).collect();
    let mut statistics = Statistics::default();
    searches.iter().for_each(|search| statistics.merge(&search.statistics()).unwrap());
    let own_top = |search: Search| search.with_statistics(&statistics).unwrap().top(&Ranking::default()).unwrap();
    let mut hits: Vec<_> = searches.into_iter().flat_map(own_top).collect();
    hits.sort_by(|a, b| b.score.total_cmp(&a.score));
    assert_eq!(hits[..10], top(text, &segments, 10));

    let other = parse("w1", &body());
    assert!(Search::new(&other, &segments, &resources).unwrap().with_statistics(&statistics).is_err());
}

#[test]
fn rows_past_32_bits_keep_their_order_whatever_the_order_of_files() {
    let indexes = Text::of(["a", "a b", "a a"]).indexes(&body(), &[0, 3]);
    let segments = [1 << 40, 0, (1 << 32) - 1].map(|first_row| Segment {
        index: &indexes[0],
        first_row,
        allowed: None,
        text: None,
    });
    let rows: Vec<u64> = top("a", &segments, 4).iter().map(|hit| hit.row).collect();
    assert_eq!(rows, [2, (1 << 32) + 1, (1 << 40) + 2, 0]);
}

#[test]
fn a_file_with_no_allowed_row_still_counts_in_the_statistics() {
    let indexes = Text::of(["a b", "b", "a", "c c c"]).indexes(&body(), &[0, 2, 4]);
    let mut segments = segments(&indexes);
    let unfiltered = top("a", &segments, 10);
    segments[1].allowed = Some(&[]);
    assert_eq!(top("a", &segments, 10), unfiltered[1..]);
}

#[test]
fn nothing_is_found_in_no_files_and_no_rows() {
    let query = parse("a \"b c\" d*", &body());
    let resources = Resources::default();
    let empty = Text(vec![]).indexes(&body(), &[0, 0]);
    for segments in [vec![], segments(&empty)] {
        let search = Search::new(&query, &segments, &resources).unwrap();
        assert_eq!((search.top(&Ranking::default()).unwrap(), search.count().unwrap()), (vec![], 0));
    }
}

#[test]
fn every_term_of_a_large_dictionary_is_found_and_too_wide_a_prefix_is_refused() {
    let term = |number: usize| format!("{}{number:x}", ["x", "xsharedbytes"][number % 2]);
    let count = MAX_PREFIX_TERMS + 1;
    let rows =
        (0..count).step_by(100).map(|first| (first..count.min(first + 100)).map(|n| term(n) + " ").collect::<String>());
    let indexes = Text::of(rows).indexes(&body(), &[0, count.div_ceil(100)]);
    let segments = segments(&indexes);
    for number in (0..count).step_by(97).chain([count - 1]) {
        assert_eq!(top(&term(number), &segments, 10)[0].row, number as u64 / 100);
        assert_eq!(top(&(term(number) + "z"), &segments, 10), []);
    }
    let having = (0..count).filter(|&number| term(number).starts_with("xsharedbytesff")).map(|number| number / 100);
    assert_eq!(top("xsharedbytesff*", &segments, count).len(), having.collect::<std::collections::BTreeSet<_>>().len());
    let error = Search::new(&parse("x*", &body()), &segments, &Resources::default()).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Limit);
}

#[test]
fn the_limit_on_prefixes_does_not_depend_on_how_rows_are_split() {
    // Both halves have the words of `y`, which count once.
    let words =
        |row: usize| (0..100).map(|n| format!("x{} y{} ", 100 * row + n, 100 * (row % 501) + n)).collect::<String>();
    let text = Text::of((0..1002).map(words));
    let resources = Resources::default();
    for cuts in [&[0, 1002][..], &[0, 501, 1002]] {
        let indexes = text.indexes(&body(), cuts);
        let segments = segments(&indexes);
        for (text, expected) in [("x*", Err(ErrorKind::Limit)), ("y*", Ok(())), ("y* y1*", Ok(()))] {
            let query = parse(text, &body());
            assert_eq!(Search::new(&query, &segments, &resources).map(drop).map_err(|error| error.kind()), expected);
            let mut sum = Statistics::default();
            let across_machines =
                segments.chunks(1).try_for_each(|one| sum.merge(&Search::new(&query, one, &resources)?.statistics()));
            assert_eq!(across_machines.map_err(|error| error.kind()), expected);
        }
    }
}

#[derive(Default)]
struct MostReserved(AtomicUsize);

impl MemoryGate for MostReserved {
    fn reserve(&self, bytes: usize) -> tatami_runtime::Result<()> {
        self.0.fetch_max(bytes, Relaxed);
        Ok(())
    }
}

#[test]
fn a_prefix_reserves_its_scores_for_each_clause_that_has_it() {
    let text = Text::of((0..1000).map(|row| format!("x{} a{}", row % 20, row % 2)));
    let indexes = text.indexes(&body(), &[0, 1000]);
    let reserved = |clause: &str| {
        let text: String = (0..20).map(|number| clause.replace('N', &number.to_string())).collect();
        let gate = Arc::new(MostReserved::default());
        let resources = Resources { gate: Some(gate.clone()), ..Resources::default() };
        Search::new(&parse(&text, &body()), &segments(&indexes), &resources).unwrap();
        gate.0.load(Relaxed)
    };
    let scores = 1000 * 8;
    assert!(reserved("(+a* +xN) ") >= 20 * scores);
    assert!(reserved("\"xN a\"* ") >= 20 * scores);
    // Plain repeats become one clause.
    assert!(reserved("a* ") < 3 * scores);
}

#[test]
fn spilling_changes_no_byte_of_the_index() {
    let text = Text::random(2, 2000, 1);
    let cramped = Resources { memory: 0, threads: 1, ..Resources::default() };
    assert!(
        text.build_with(&body(), 0..2000, Tradeoff::Speed, &cramped) == text.build(&body(), 0..2000, Tradeoff::Speed)
    );
}

#[test]
fn unlike_indexes_wrong_parameters_and_cancelled_searches_are_errors() {
    let text = Text::of(["a"]);
    let mut indexes = text.indexes(&body(), &[0, 1]);
    indexes.extend(text.indexes(&IndexSpec::parse("body^2").unwrap(), &[0, 1]));
    let query = parse("a", &body());
    let segments = segments(&indexes);
    let resources = Resources::default();
    assert!(Search::new(&query, &segments, &resources).err().unwrap().hint().unwrap().contains("tatami::index"));

    let search = Search::new(&query, &segments[..1], &resources).unwrap();
    for (k1, b) in [(-1.0, 0.5), (f32::NAN, 0.5), (f32::INFINITY, 0.5), (1.0, 1.1), (1.0, f32::NAN)] {
        assert_eq!(search.top(&Ranking { k1, b, ..Ranking::default() }).unwrap_err().kind(), ErrorKind::Usage);
    }
    resources.cancel.cancel();
    assert_eq!(search.top(&Ranking::default()).unwrap_err().kind(), ErrorKind::Cancelled);
}
