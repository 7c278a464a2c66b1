//! Recall, filters, segments and scores.

use std::sync::LazyLock;

use super::*;
use crate::DEFAULT_RECALL;
use crate::simd::levels;

const ROWS: usize = 12_000;

struct Corpus {
    metric: Metric,
    rows: Rows,
    queries: Vec<Vec<f32>>,
    /// For each query, all the rows in their true order.
    rankings: Vec<Vec<Neighbour>>,
    index: Index,
}

static COSINE: LazyLock<Corpus> = LazyLock::new(|| Corpus::of_topics(Metric::Cosine, 256));

impl Corpus {
    fn new(metric: Metric, rows: Rows, queries: Vec<Vec<f32>>) -> Self {
        let rankings = queries.iter().map(|query| true_ranking(metric, query, &rows)).collect();
        Self { metric, index: build(metric, &rows), rows, queries, rankings }
    }

    fn of_topics(metric: Metric, dimensions: usize) -> Self {
        let mut topics = Topics::new(dimensions);
        Self::new(metric, topics.rows(ROWS), topics.queries(40))
    }

    /// The mean recall over some segments, which allow the rows that pass. Every query must get all the hits it can.
    fn recall_in(&self, segments: &[Segment], k: usize, asked: f32, passes: impl Fn(usize) -> bool) -> f32 {
        let resources = Resources::default();
        let (mut found, mut wanted) = (0, 0);
        for (vector, ranking) in self.queries.iter().zip(&self.rankings) {
            let query = Query::new(vector, self.metric).unwrap();
            let search = Search::new(&query, segments, k, &resources).unwrap().with_recall(asked).unwrap();
            let hits = follow_plan(&search, &query, &self.rows, k, &passes);
            let truth: Vec<_> = ranking.iter().filter(|hit| passes(hit.row as usize)).take(k).collect();
            assert_eq!(hits.len(), truth.len());
            assert!(hits.is_sorted_by(|left, right| left.best_first(right).is_lt()));
            assert!(hits.iter().all(|hit| passes(hit.row as usize) && self.rows[hit.row as usize].is_some()));
            found += truth.iter().filter(|wanted| hits.iter().any(|hit| hit.row == wanted.row)).count();
            wanted += truth.len();
        }
        found as f32 / wanted as f32
    }

    fn recall(&self, k: usize, asked: f32) -> f32 {
        self.recall_in(&whole(&self.index), k, asked, |_| true)
    }

    /// The plan for the first query, and what its search finds.
    fn first_search(&self, k: usize, asked: f32, allowed: Option<&[u64]>) -> (Plan, crate::Found) {
        let query = Query::new(&self.queries[0], self.metric).unwrap();
        let resources = Resources::default();
        let segments = [Segment { index: &self.index, first_row: 0, allowed }];
        let search = Search::new(&query, &segments, k, &resources).unwrap().with_recall(asked).unwrap();
        (search.plan(), search.run().unwrap())
    }
}

#[test]
fn every_metric_reaches_the_default_recall_from_a_part_of_the_codes() {
    for corpus in [&*COSINE, &Corpus::of_topics(Metric::Dot, 256), &Corpus::of_topics(Metric::L2, 300)] {
        let recall = corpus.recall(10, DEFAULT_RECALL);
        assert!(recall >= DEFAULT_RECALL, "{}: {recall}", corpus.metric);
        let (plan, found) = corpus.first_search(10, DEFAULT_RECALL, None);
        assert_ne!(plan, Plan::Exact, "{:?}", corpus.index.describe());
        assert!(found.scanned < ROWS / 2 && found.refined < ROWS / 10, "{found:?}");
        for hit in found.neighbours {
            let exact = naive_score(corpus.metric, &corpus.queries[0], corpus.rows[hit.row as usize].as_ref().unwrap());
            assert!((hit.score - exact).abs() < 0.01 * exact.abs(), "{}: {hit:?} for {exact}", corpus.metric);
        }
    }
}

#[test]
fn any_k_and_any_recall_are_reached() {
    for (k, asked) in [(1, 0.95), (100, 0.95), (1000, 0.95), (10, 0.7), (10, 0.99), (10, 1.0)] {
        let recall = COSINE.recall(k, asked);
        assert!(recall >= asked, "{k} at {asked}: {recall}");
    }
    let scanned = |asked| COSINE.first_search(100, asked, None).1.scanned;
    assert!(scanned(0.7) < scanned(0.999));
    assert_eq!(COSINE.first_search(10, 1.0, None).0, Plan::Exact);
    assert_eq!(COSINE.first_search(0, 0.95, None).1.neighbours, []);
    assert_eq!(COSINE.first_search(usize::MAX, 0.95, None).1.neighbours.len(), COSINE.rows.iter().flatten().count());
}

#[test]
fn a_filter_of_any_width_keeps_the_recall_and_the_number_of_hits() {
    let filters: [fn(usize) -> bool; 6] = [
        |row| row % 50 != 0,
        |row| row % 2 == 0,
        |row| row % 13 == 0,
        |row| row % 100 == 0,
        |row| row % 900 == 0,
        |row| row < 7,
    ];
    for passes in filters {
        let allowed = bitmap(ROWS, passes);
        let segments = [Segment { index: &COSINE.index, first_row: 0, allowed: Some(&allowed) }];
        let recall = COSINE.recall_in(&segments, 10, DEFAULT_RECALL, passes);
        assert!(recall >= DEFAULT_RECALL, "{recall}");
    }
}

#[test]
fn a_filter_that_rejects_everything_near_the_query_still_finds_its_hits() {
    for rejected in [500, 6000, 10_700] {
        let far = &COSINE.rankings[0][rejected..];
        let mut allowed = vec![0; ROWS.div_ceil(64)];
        far.iter().for_each(|hit| allowed[hit.row as usize / 64] |= 1 << (hit.row % 64));
        let hits = COSINE.first_search(10, DEFAULT_RECALL, Some(&allowed)).1.neighbours;
        // Scores lie close together out there, so it is they that are compared, and not the rows.
        assert!(hits[9].score > far[20].score - 0.005, "{rejected}: {hits:?} for {:?}", &far[..10]);
    }
}

#[test]
fn a_bitmap_may_be_shorter_or_longer_than_its_rows() {
    assert_eq!(COSINE.first_search(10, 0.95, Some(&[])).1.neighbours, []);
    let (plan, found) = COSINE.first_search(10, 0.95, Some(&[0b11010]));
    let mut rows: Vec<u64> = found.neighbours.iter().map(|hit| hit.row).collect();
    rows.sort_unstable();
    assert_eq!((plan, rows), (Plan::Exact, vec![1, 4]));
    assert_eq!(COSINE.first_search(10, 0.95, Some(&[u64::MAX; 400])), COSINE.first_search(10, 0.95, None));
}

#[test]
fn segments_of_any_size_rank_as_one() {
    let passes = |row: usize| if row < 5000 { !row.is_multiple_of(3) } else { row < 9000 || row.is_multiple_of(40) };
    let ranges = [0..3, 3..4, 4..4, 4..5000, 5000..5200, 5200..9000, 9000..ROWS];
    let indexes = ranges.clone().map(|range| build(Metric::Cosine, &COSINE.rows[range]));
    let bitmaps = ranges.clone().map(|range| bitmap(range.len(), |row| passes(range.start + row)));
    let segment =
        |at: usize| Segment { index: &indexes[at], first_row: ranges[at].start as u64, allowed: Some(&bitmaps[at]) };
    let recall = COSINE.recall_in(&(0..ranges.len()).map(segment).collect::<Vec<_>>(), 10, DEFAULT_RECALL, passes);
    assert!(recall >= DEFAULT_RECALL, "{recall}");
}

#[test]
fn many_small_segments_keep_the_recall() {
    let indexes: Vec<Index> = COSINE.rows.chunks(600).map(|rows| build(Metric::Cosine, rows)).collect();
    let first_rows = (0..).step_by(600);
    let segments: Vec<_> =
        indexes.iter().zip(first_rows).map(|(index, first_row)| Segment { index, first_row, allowed: None }).collect();
    let recall = COSINE.recall_in(&segments, 10, DEFAULT_RECALL, |_| true);
    assert!(recall >= DEFAULT_RECALL, "{recall}");
}

#[test]
fn data_that_suits_no_index_still_reaches_the_recall() {
    let rng = &mut Rng::with_seed(1);
    let blobs: Vec<Vec<f32>> = (0..8).map(|_| gaussian(rng, 128)).collect();
    let in_a_tight_blob = |rng: &mut Rng| {
        blobs[rng.usize(..8)].iter().zip(gaussian(rng, 128)).map(|(blob, own)| 100.0 * blob + own).collect()
    };
    let of_any_length = |rng: &mut Rng| {
        let length = (4.0 * rng.f32()).exp();
        gaussian(rng, 64).iter().map(|value| value * length).collect()
    };
    type Make<'a> = &'a dyn Fn(&mut Rng) -> Vec<f32>;
    let cases: [(&str, Metric, Make); 5] = [
        ("no clusters", Metric::Cosine, &|rng| gaussian(rng, 256)),
        ("few dimensions", Metric::L2, &|rng| gaussian(rng, 24)),
        ("far from the origin", Metric::L2, &|rng| gaussian(rng, 128).iter().map(|value| value + 1000.0).collect()),
        ("tight blobs", Metric::L2, &in_a_tight_blob),
        ("any length", Metric::Dot, &of_any_length),
    ];
    for (name, metric, make) in cases {
        let corpus =
            Corpus::new(metric, (0..ROWS).map(|_| Some(make(rng))).collect(), (0..40).map(|_| make(rng)).collect());
        let recall = corpus.recall(10, DEFAULT_RECALL);
        assert!(recall >= DEFAULT_RECALL, "{name}: {recall} from {:?}", corpus.index.describe());
    }
}

#[test]
fn equal_vectors_rank_by_row() {
    for metric in Metric::ALL {
        let corpus = Corpus::new(metric, vec![Some(vec![0.5; 256]); 2000], vec![vec![0.5; 256]]);
        let hits = corpus.first_search(5, DEFAULT_RECALL, None).1.neighbours;
        assert_eq!(hits[..5].iter().map(|hit| hit.row).collect::<Vec<_>>(), [0, 1, 2, 3, 4]);
        assert!((hits[0].score - naive_score(metric, &[0.5; 256], &[0.5; 256])).abs() < 1e-3, "{metric}: {hits:?}");
    }
}

#[test]
fn every_instruction_set_gives_the_same_hits_and_scores() {
    let resources = Resources::default();
    for vector in &COSINE.queries[..5] {
        let found = |level| {
            let query = Query::new(vector, Metric::Cosine).unwrap().with_simd(level);
            Search::new(&query, &whole(&COSINE.index), 10, &resources).unwrap().run().unwrap()
        };
        assert!(levels().into_iter().all(|level| found(level) == found(levels()[0])));
    }
}

#[test]
fn an_exact_search_matches_brute_force() {
    let mut topics = Topics::new(37);
    let (rows, vector) = (topics.rows(300), topics.vector());
    for (metric, level) in
        Metric::ALL.into_iter().flat_map(|metric| levels().into_iter().map(move |level| (metric, level)))
    {
        let query = Query::new(&vector, metric).unwrap().with_simd(level);
        let mut search = ExactSearch::new(&query, 20);
        for (vector, row) in rows.iter().zip(0..) {
            vector.iter().for_each(|vector| search.push(row, vector).unwrap());
        }
        let (hits, truth) = (search.finish(), true_ranking(metric, &vector, &rows));
        assert_eq!(hits.len(), 20);
        for (hit, wanted) in hits.iter().zip(truth) {
            assert!(hit.row == wanted.row && (hit.score - wanted.score).abs() < 1e-3, "{hit:?} for {wanted:?}");
        }
    }
}

#[test]
fn a_query_that_does_not_fit_is_refused() {
    let resources = Resources::default();
    let refusal = |vector: &[f32], metric, recall| {
        let query = Query::new(vector, metric)?;
        Search::new(&query, &whole(&COSINE.index), 10, &resources)?.with_recall(recall).map(drop)
    };
    for (refused, message) in [
        (refusal(&[1.0; 3], Metric::Cosine, 0.9), "the query has 3 dimensions, and the index has 256"),
        (refusal(&[1.0; 256], Metric::L2, 0.9), "the query is for l2, and the index for cosine"),
        (refusal(&[0.0; 256], Metric::Cosine, 0.9), "all zeros"),
        (refusal(&[f32::NAN; 256], Metric::Cosine, 0.9), "NaN"),
        (refusal(&[], Metric::Cosine, 0.9), "1 to 16384 dimensions"),
        (refusal(&[1.0; 256], Metric::Cosine, f32::NAN), "above 0 and at most 1"),
    ] {
        let error = refused.unwrap_err();
        assert!(error.kind() == tatami_runtime::ErrorKind::Usage && error.message().contains(message), "{error}");
    }
}
