//! Random queries, filters, parameters, splits and instruction sets.

use std::cell::{Cell, RefCell};

use fastrand::Rng;
use tatami_runtime::Resources;

use super::corpus::{Text, parse, query, segments, top, uncommon_clause, words};
use super::oracle::{Oracle, assert_ranks_all};
use crate::simd::levels;
use crate::{Field, Index, IndexSpec, JoinBudget, JoinedIndex, Ranking, Search, Segment, Tradeoff, merge};

/// Set this in the environment for a longer run.
const ROUNDS: &str = "TATAMI_TEST_ROUNDS";

struct Case {
    spec: IndexSpec,
    oracle: RefCell<Oracle>,
    /// The same rows, split in several ways. The first is one file.
    splits: Vec<Split>,
    /// How many searches have run on joined lists.
    joined_searches: Cell<usize>,
}

/// Some indexes, and the text of each.
struct Split {
    indexes: Vec<Index>,
    texts: Vec<Text>,
    joined: JoinedIndex,
}

impl Split {
    /// Cuts `text` at `cuts`, and takes `tradeoffs` in turn.
    fn new(spec: &IndexSpec, text: &Text, cuts: &[usize], tradeoffs: &[Tradeoff]) -> Self {
        let ends = [&[0], cuts, &[text.0.len()]].concat();
        let texts: Vec<Text> = ends.windows(2).map(|ends| Text(text.0[ends[0]..ends[1]].to_vec())).collect();
        let index = |(text, &tradeoff): (&Text, _)| text.index(spec, 0..text.0.len(), tradeoff);
        let indexes: Vec<Index> = texts.iter().zip(tradeoffs.iter().cycle()).map(index).collect();
        Self { joined: JoinedIndex::new(&segments(&indexes), &Resources::default()).unwrap(), indexes, texts }
    }

    fn segments(&self) -> Vec<Segment<'_>> {
        let segments = segments(&self.indexes).into_iter().zip(&self.texts);
        segments.map(|(segment, text)| Segment { text: Some(text), ..segment }).collect()
    }
}

fn bitmap(rows: impl ExactSizeIterator<Item = bool>) -> Vec<u64> {
    let mut words = vec![0; rows.len().div_ceil(64)];
    rows.enumerate().for_each(|(row, is_set)| words[row / 64] |= u64::from(is_set) << (row % 64));
    words
}

impl Case {
    fn new(spec: &str, text: &Text, cuts: &[usize]) -> Self {
        let spec = IndexSpec::parse(spec).unwrap();
        let splits = vec![
            Split::new(&spec, text, &[], &[Tradeoff::Speed]),
            Split::new(&spec, text, cuts, &[Tradeoff::Speed, Tradeoff::Size]),
            Split::new(&spec, text, &[], &[Tradeoff::Size]),
            Split::new(&spec, text, &[text.0.len() / 2], &[Tradeoff::Speed]),
        ];
        Self { oracle: Oracle::new(&spec, text).into(), spec, splits, joined_searches: Cell::new(0) }
    }

    /// The unpruned ranking must be the oracle's, and every other search must give a part of it, bit for bit.
    fn check(&self, text: &str, random: &mut Rng) {
        let mut weights = self.spec.fields.clone();
        if random.u8(..4) == 0 {
            weights.iter_mut().for_each(|Field { weight, .. }| *weight = random.choice([0.1, 1.0, 20.0]).unwrap());
        }
        self.oracle.borrow_mut().weights = weights.iter().map(|field| field.weight.into()).collect();
        let query =
            parse(text, &self.spec).preferring_title(text, &self.spec).with_weights(&weights, &self.spec).unwrap();
        let resources = Resources::default();
        let whole = self.splits[0].segments();
        let (k1, b) =
            random.choice([(1.2, 0.75), (1.2, 0.75), (0.9, 0.4), (3.0, 1.0), (0.0, 0.5), (1.5, 0.0)]).unwrap();
        let ranking = Ranking { k: usize::MAX, offset: 0, k1, b };
        let search = Search::new(&query, &whole, &resources).unwrap();
        let all = search.top(&ranking).unwrap();
        assert_ranks_all(
            &all,
            &self.oracle.borrow().scores(query.root(), &ranking),
            &format!("{text} with {ranking:?}"),
        );
        if let Some(hit) = all.get(all.len() / 2) {
            let parts: f32 = search.explain(hit.row, &ranking).unwrap().iter().map(|word| word.score).sum();
            assert!((parts / hit.score - 1.0).abs() < 1e-5, "{text}: {hit:?} is explained as {parts}");
        }

        // Two of the splits for each query keep the run short.
        for split in random.choose_multiple(&self.splits, 2) {
            let share = random.choice([1.0, 1.0, 1.0, 0.98, 0.4, 0.02]).unwrap();
            let allowed: Vec<bool> = (0..whole[0].index.rows()).map(|_| random.f32() < share).collect();
            let own = |segment: &Segment| {
                segment.first_row as usize..segment.first_row as usize + segment.index.rows() as usize
            };
            let mut segments = split.segments();
            let bitmaps: Vec<_> =
                segments.iter().map(|segment| bitmap(allowed[own(segment)].iter().copied())).collect();
            segments
                .iter_mut()
                .zip(&bitmaps)
                .for_each(|(segment, bits)| segment.allowed = (share < 1.0).then_some(bits));
            let expected: Vec<_> = all.iter().copied().filter(|hit| allowed[hit.row as usize]).collect();

            let level = random.choice(levels()).unwrap();
            let threads = random.choice([1, 1, 2, 5]).unwrap();
            let search = Search::new(&query, &segments, &resources).unwrap().with_simd(level).with_threads(threads);
            let files = segments.len();
            let about =
                format!("{text} with {ranking:?}, {share} of the rows, {files} files, {level:?}, {threads} threads");

            split.joined.learn(&search, &JoinBudget::full()).unwrap();
            let all_allowed = bitmap(allowed.iter().copied());
            let as_one = split.joined.segment((share < 1.0).then_some(&all_allowed));
            let joined = split.joined.search(&query, &as_one, &resources).map(|search| search.with_threads(threads));
            self.joined_searches.update(|searches| searches + usize::from(joined.is_some()));
            for search in [&search].into_iter().chain(&joined) {
                for k in [random.usize(1..11), random.choice([10, 11, 100, 101, 1000]).unwrap()] {
                    let offset = random.choice([0, 0, 0, 1, 7, 95]).unwrap();
                    let page: Vec<_> = expected.iter().copied().skip(offset).take(k).collect();
                    assert_eq!(
                        search.top(&Ranking { k, offset, ..ranking }).unwrap(),
                        page,
                        "{about}, {k} from {offset}"
                    );
                }
                assert_eq!(search.count().unwrap(), expected.len() as u64, "{about}");
                let mut some: Vec<_> = all.iter().copied().step_by(7).collect();
                some.sort_by_key(|hit| hit.row);
                let rows: Vec<u64> = some.iter().map(|hit| hit.row).collect();
                assert_eq!(search.score(&rows, &ranking).unwrap(), some, "{about}");
            }
            let unscored = query.clone().unscored();
            let count = Search::new(&unscored, &segments, &resources).unwrap().count().unwrap();
            assert_eq!(count, expected.len() as u64, "{about}, as {unscored}");
            let mut is_match = vec![false; allowed.len()];
            expected.iter().for_each(|hit| is_match[hit.row as usize] = true);
            let segment = random.usize(..segments.len());
            let matches = bitmap(is_match[own(&segments[segment])].iter().copied());
            assert_eq!(search.matches(segment).unwrap(), matches, "{about}");
        }
    }

    fn check_random(&self, seed: u64, queries: usize) {
        let random = &mut Rng::with_seed(seed);
        for _ in 0..queries * std::env::var(ROUNDS).map_or(1, |rounds| rounds.parse().unwrap()) {
            self.check(&query(random, &self.spec, 3), random);
        }
    }
}

#[test]
fn one_field_ranks_as_brute_force_does() {
    let case = Case::new("body", &Text::random(1, 2500, 1), &[1, 1, 130, 1200]);
    assert!(case.splits[0].indexes[0].describe().pairs > 0);
    assert!(case.splits[2].indexes[0].needs_text());
    case.check_random(2, 60);
    assert!(case.joined_searches.get() > 40);
}

#[test]
fn a_cache_that_keeps_evicting_changes_no_result() {
    const NAME: &str = "tests::exactness::a_cache_that_keeps_evicting_changes_no_result";
    // The limit is the process's, so the test runs again in one of its own.
    if !std::env::args().any(|argument| argument == "--exact") {
        let alone =
            std::process::Command::new(std::env::current_exe().unwrap()).args(["--exact", NAME]).output().unwrap();
        let printed = String::from_utf8_lossy(&alone.stdout);
        return assert!(printed.contains("1 passed"), "{printed}");
    }
    let case = Case::new("body,title^3", &Text::random(11, 2000, 2), &[300, 900]);
    for (seed, limit) in [(12, 0), (13, 60_000), (14, 200_000)] {
        tatami_storage::set_cache_limit(limit);
        case.check_random(seed, 8);
    }
}

#[test]
fn weighted_fields_and_lists_rank_as_brute_force_does() {
    Case::new("body,title^3,tags^0.5", &Text::random(3, 2000, 3), &[64, 700]).check_random(4, 60);
}

#[test]
fn fuzzy_words_near_phrases_and_titles_rank_as_brute_force_does() {
    let text = Text::random(15, 1500, 3);
    let case = Case::new("body,title^3,tags^0.5", &text, &[100, 900]);
    let random = &mut Rng::with_seed(16);
    for round in 0..60 {
        case.check(&uncommon_clause(random), random);
        let title = &text.0[round][1][0];
        case.check(title, random);
        let query = parse(title, &case.spec).preferring_title(title, &case.spec);
        let segments = case.splits[1].segments();
        let best = Search::new(&query, &segments, &Resources::default()).unwrap().top(&Ranking::default()).unwrap();
        let letters = |title: &str| crate::analyser::terms(title, None).concat();
        assert_eq!(
            best.first().map(|hit| letters(&text.0[hit.row as usize][1][0])).unwrap_or_default(),
            letters(title)
        );
    }
}

#[test]
fn a_few_rows_rank_as_brute_force_does() {
    Case::new("body^0.001,title^1000", &Text::random(5, 70, 2), &[3, 6]).check_random(6, 150);
}

#[test]
fn rows_beyond_one_window_rank_as_brute_force_does() {
    let random = &mut Rng::with_seed(7);
    let is_filled = |row: usize| row % 16 < 1 || (128_000..134_000).contains(&row);
    let text = Text::of(
        (0..140_000).map(|row| if is_filled(row) { format!("all {}", words(random, row % 3)) } else { String::new() }),
    );
    let case = Case::new("body", &text, &[66_000]);
    let long = words(random, 60);
    for text in [
        "all w2",
        "+all -w1",
        "\"all w1\"",
        "\"all w9\"",
        "+(w3 w4 w1*) +all",
        "w20 w21 w22",
        "w39*",
        "+all w7 w39*",
        &long,
    ] {
        case.check(text, random);
    }
}

#[test]
fn queries_within_a_short_field_rank_as_brute_force_does() {
    let random = &mut Rng::with_seed(8);
    let rows = (0..1500).map(|row| vec![vec![words(random, 20)], vec![words(random, row % 3)]]).collect();
    let case = Case::new("body,title^3", &Text(rows), &[100]);
    for text in ["title:w1", "body:w1", "title:w30", "title:w1*", "+w1 +title:w1", "w2 -title:w1", "title:\"w1 w1\""] {
        case.check(text, random);
    }
}

#[test]
fn queries_within_one_of_many_fields_rank_as_brute_force_does() {
    let random = &mut Rng::with_seed(11);
    let rows = (0..900).map(|row| (0..7).map(|field| vec![words(random, (row + field) % 5)]).collect()).collect();
    let case = Case::new("a,b,c^2,d,e,f,g", &Text(rows), &[100]);
    for text in ["a:w1", "g:w9", "c:w1 c:w2", "+b:w1 +d:w2", "w2 -f:w1", "e:\"w1 w2\"", "d:w1*", "e:\"w1 w5\"~2"] {
        case.check(text, random);
    }
}

#[test]
fn a_huge_row_of_few_words_ranks_as_brute_force_does_and_merges() {
    let text = Text::of(["a b".into(), "a a b a ".repeat(40_000) + "c a", "b a a".into()]);
    let case = Case::new("body", &text, &[1]);
    for text in ["a", "\"a a\"", "\"b a\"", "\"b b\"", "\"a b a c a\""] {
        case.check(text, &mut Rng::with_seed(9));
    }
    for tradeoff in [Tradeoff::Speed, Tradeoff::Size] {
        let split = Split::new(&case.spec, &text, &[1], &[tradeoff]);
        let parts: Vec<_> = split.indexes.iter().map(|index| (index, None)).collect();
        let mut body = Vec::new();
        let head = merge(&parts, &mut body, &Resources::default()).unwrap();
        assert!((head, body) == text.build(&case.spec, 0..3, tradeoff));
    }
}

#[test]
fn phrases_in_stored_text_are_folded_and_stemmed_as_positions_are() {
    let words =
        ["Running", "runs", "CAFÉ", "cafe", "图书", "internationalisations", "internationalisation", "a-b", "b"];
    let random = &mut Rng::with_seed(10);
    let mut phrase = |count| (0..count).map(|_| random.choice(words).unwrap()).collect::<Vec<_>>().join(" ");
    // Rows with more than 128 other words give the later ones ids of two bytes.
    let filler = |row: usize| (0..row % 3 * 100).map(|number| format!("f{number} ")).collect::<String>();
    let text = Text((0..200).map(|row| vec![vec![filler(row + 2) + &phrase(row % 9), phrase(3)]]).collect());
    for stem in [None, "english".parse().ok()] {
        let spec = IndexSpec { stem, ..IndexSpec::parse("body").unwrap() };
        let [fast, small] =
            [Tradeoff::Speed, Tradeoff::Size].map(|tradeoff| Split::new(&spec, &text, &[], &[tradeoff]));
        assert!(small.indexes[0].needs_text());
        for round in 0..60 {
            let query = format!("\"{} {}\"", ["", "f99", "f199"][round % 3], phrase(1 + round % 4));
            assert_eq!(top(&query, &small.segments(), 200), top(&query, &fast.segments(), 200), "{query}");
        }
    }
}
