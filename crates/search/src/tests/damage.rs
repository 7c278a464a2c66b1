//! Bytes that are wrong although their checksums are right.

use fastrand::Rng;
use tatami_runtime::{Resources, Result};
use tatami_storage::Paged;

use super::corpus::{Text, parse, query, segments};
use crate::simd::levels;
use crate::{Index, IndexSpec, Query, Ranking, Search, Segment, Tradeoff, merge};

/// Runs everything on an index, and checks that whatever comes back is well formed.
fn exercise(index: Index, text: &Text, queries: &[Query], random: &mut Rng) -> Result<()> {
    let indexes = [index];
    let resources = Resources::default();
    let segments = [Segment { text: Some(text), ..segments(&indexes)[0] }];
    let rows = u64::from(indexes[0].rows());
    indexes[0].describe();
    let mut search = |query| -> Result<()> {
        let search = Search::new(query, &segments, &resources)?.with_simd(random.choice(levels()).unwrap());
        let hits = search.top(&Ranking::default())?;
        assert!(hits.iter().all(|hit| hit.row < rows && hit.score.is_finite()), "{hits:?}");
        assert!(search.count()? <= rows);
        search.matches(0)?;
        search.explain(0, &Ranking::default()).map(drop)
    };
    let outcomes: Vec<_> = queries.iter().map(&mut search).collect();
    if random.u8(..8) == 0 {
        merge(&[(&indexes[0], None)], &mut std::io::sink(), &Resources { threads: 1, ..Resources::default() })?;
    }
    outcomes.into_iter().collect()
}

#[test]
fn damage_never_panics_and_is_often_noticed() {
    let random = &mut Rng::with_seed(1);
    let mut noticed = 0;
    let rounds = std::env::var("TATAMI_TEST_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    let cases = [("body", 1200), ("body,title^3,tags", 150)];
    for ((spec, rows), tradeoff) in cases.into_iter().flat_map(|case| [(case, Tradeoff::Speed), (case, Tradeoff::Size)])
    {
        let spec = IndexSpec::parse(spec).unwrap();
        let text = Text::random(1, rows, spec.fields.len());
        let built = text.build(&spec, 0..rows, tradeoff);
        for _ in 0..60 * rounds {
            let (mut head, mut body) = built.clone();
            let bytes = if random.u8(..4) == 0 { &mut head } else { &mut body };
            for _ in 0..1 + random.usize(..=bytes.len() / 300) {
                let start = random.usize(..bytes.len());
                let byte = random.u8(..);
                let length = random.choice([1, 1, 4]).unwrap();
                let value = random.choice([0, 0xff, byte]).unwrap();
                bytes[start..].iter_mut().take(length).for_each(|byte| *byte = value);
            }
            let queries: Vec<_> = (0..3).map(|_| parse(&query(random, &spec, 1), &spec)).collect();
            let index = Index::open(Paged::from_bytes(&body).unwrap(), &head);
            noticed += usize::from(index.and_then(|index| exercise(index, &text, &queries, random)).is_err());
        }
    }
    assert!(noticed > 30, "{noticed}");
}

#[test]
fn a_cut_head_or_body_is_refused_on_opening() {
    let spec = IndexSpec::parse("body").unwrap();
    let (head, body) = Text::of(["a b", "c"]).build(&spec, 0..2, Tradeoff::Speed);
    assert!((0..head.len()).all(|cut| Index::open(Paged::from_bytes(&body).unwrap(), &head[..cut]).is_err()));
    assert!(Index::open(Paged::from_bytes(&body[1..]).unwrap(), &head).is_err());
}

#[test]
fn a_word_cannot_be_in_more_rows_than_there_are() {
    let spec = IndexSpec::parse("body").unwrap();
    let (head, mut body) = Text::of(["word"]).build(&spec, 0..1, Tradeoff::Speed);
    let term = body.windows(4).position(|bytes| bytes == b"word").unwrap();
    body[term + 4] = 2;
    let indexes = [Index::open(Paged::from_bytes(&body).unwrap(), &head).unwrap()];
    assert!(Search::new(&parse("word", &spec), &segments(&indexes), &Resources::default()).is_err());
}
