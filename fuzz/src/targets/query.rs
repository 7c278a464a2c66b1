//! Queries, the analyser and snippets. An input is a byte each for the stemmer and the mode, a query and a text.

use std::sync::LazyLock;

use tatami_runtime::{Resources, Result};
use tatami_search::analyser::{MAX_TERM_BYTES, terms};
use tatami_search::{Analyser, Highlighter, Index, IndexSpec, MatchMode, Query, Ranking, Search, Segment, Tradeoff};
use tatami_storage::Paged;

use super::Target;
use super::index::{QUERIES, build};
use crate::parts::{join, pick, split};

pub const TARGET: Target = Target { name: "query", seeds, run, files: None };

const ROWS: usize = 300;
const TEXT: &str = "The Café’s running w1 w2.\n升级Zephyr固件 ｶﾞ 도서 ข้าว नमस्ते می\u{200c}روم ΟΔΌΣ ЙОД ﬁ½ data\u{ad}base e\u{301} 😀 C++ v3.11 O'Day x²";
const STEMMERS: [&str; 8] = ["", "english", "german", "russian", "arabic", "turkish", "greek", "hindi"];

static INDEX: LazyLock<Index> = LazyLock::new(|| {
    let (head, body) = build(IndexSpec::parse("body,title^3").unwrap(), Tradeoff::Speed, ROWS as u32);
    Index::open(Paged::from_bytes(&body).unwrap(), &head).unwrap()
});

fn seeds() -> Vec<Vec<u8>> {
    let others = [
        TEXT,
        "cafe AND (running* OR NOT \"固件\")",
        "title:(a -b) +body:\"c d\" e-mail x:y",
        "w1~ w22~2^3 \"w1 w2\"~2 \"w1 w\"* C++ v3.11 .net 1,000 机器学习",
    ];
    let seed = |(query, number): (&str, u8)| [vec![number, 200], join(&[query.as_bytes(), TEXT.as_bytes()])].concat();
    QUERIES.into_iter().chain(others).zip(0..).map(seed).collect()
}

fn run(input: &[u8]) -> Result<()> {
    let &[stemmer, width, ref rest @ ..] = input else { return Ok(()) };
    let [typed, text] = split(rest).map(String::from_utf8_lossy);
    let spec = IndexSpec { stem: pick(&STEMMERS, stemmer).parse().ok(), ..INDEX.spec().clone() };
    assert!(spec.analyser.terms(&text, spec.stem).iter().all(|(term, _)| (1..=MAX_TERM_BYTES).contains(&term.len())));

    let mode = *pick(&[MatchMode::Syntax, MatchMode::Any, MatchMode::All, MatchMode::Phrase], width);
    let query = Query::parse(&typed, &spec, mode)?;
    // A stem need not be its own stem, and a combining mark that is a term of its own is lost after a space.
    // The second analyser adds other spellings each time that it reads a query.
    if spec.stem.is_none() && terms(&typed, None).into_iter().all(|term| terms(&term, None) == [term]) {
        let first = IndexSpec { analyser: Analyser::V1, ..spec.clone() };
        let read = |text: &str, mode| Query::parse(text, &first, mode).map(Query::without_preferences);
        let query = read(&typed, mode)?;
        assert_eq!(read(&query.to_string(), MatchMode::Syntax)?.root(), query.root(), "{query}");
    }
    check_ranking(&query.clone().preferring_title(&typed, &spec))?;

    let snippet = Highlighter::new(&query, &spec).snippet(&[(0, &text), (1, &typed)], width.into());
    assert!(snippet.text.chars().count() <= width.into(), "{snippet:?}");
    assert!(snippet.marks.iter().all(|mark| snippet.text.get(mark.clone()).is_some()), "{snippet:?}");
    assert!(snippet.marks.is_sorted_by(|before, after| before.end <= after.start), "{snippet:?}");
    Ok(())
}

/// Counting, matching, ranking with pruning and ranking without it are four programs that must agree.
fn check_ranking(query: &Query) -> Result<()> {
    let (segments, resources) =
        ([Segment { index: &INDEX, first_row: 0, allowed: None, text: None }], Resources::default());
    let search = Search::new(query, &segments, &resources)?;
    let [few, all] = [3, ROWS].map(|k| search.top(&Ranking { k, ..Ranking::default() }).unwrap());
    assert_eq!(few, all[..all.len().min(3)]);
    assert_eq!(search.count().unwrap(), all.len() as u64);
    let matches = search.matches(0).unwrap();
    assert_eq!(matches.iter().map(|word| word.count_ones() as usize).sum::<usize>(), all.len());
    assert!(all.iter().all(|hit| matches[hit.row as usize / 64] >> (hit.row % 64) & 1 == 1));
    Ok(())
}
