//! A search index. An input is a byte for the action, a query, the head and the body.

use std::sync::Arc;

use fearless_simd::Level;
use tatami_runtime::{Resources, Result};
use tatami_search::{
    Index, IndexBuilder, IndexSpec, MatchMode, Query, Ranking, Search, Segment, StoredText, TextRows, Tradeoff, merge,
};
use tatami_storage::Paged;

use super::Target;
use crate::parts::{join, split};
use crate::samples::one_thread;

pub const TARGET: Target = Target { name: "index", seeds, run, files: None };

const MERGE: u8 = 255;
pub const QUERIES: [&str; 10] = [
    "w1",
    "w3 w17 w1",
    "+w2 +w3",
    "+w1 +w2 +w5 w30",
    "\"w1 w2\"",
    "\"w2 w3 w5\" w9",
    "w1*",
    "title:w2 -w7",
    "+(w4 w30) -(+w1 +w6)",
    "w1 w2 w3 w4 w5 w6 w7 w8 w9 w10 w11 w12 w13 w14 w15 w16 w17 w18",
];

/// Row `r` has the word `wN` if `N` divides `r`, which gives lists of every length.
struct Divisors {
    rows: Vec<u32>,
}

impl TextRows for Divisors {
    fn rows(&self) -> usize {
        self.rows.len()
    }

    fn bytes(&self) -> usize {
        self.rows.len() * 40
    }

    fn visit(&self, row: usize, field: usize, element: &mut dyn FnMut(&str)) {
        let row = self.rows[row] as usize;
        // The second field is short, and so has lists of its own.
        if field > 0 && !row.is_multiple_of(3) {
            return;
        }
        let words =
            (1..32 >> (2 * field.min(2))).filter(|&word| row.is_multiple_of(word)).map(|word| format!("w{word} "));
        element(&words.collect::<String>().repeat(1 + row % 5 / 4));
        element(&"w1 w2 ".repeat(if (row, field) == (9, 0) { 1100 } else { 0 }));
    }
}

/// The text of any index.
struct AllDivisors;

impl StoredText for AllDivisors {
    fn has_elements(&self, _: &IndexSpec, _: usize) -> bool {
        true
    }

    fn read(&self, _: &IndexSpec, _: usize, rows: &[u32], _: &Resources) -> Result<Box<dyn TextRows>> {
        Ok(Box::new(Divisors { rows: rows.into() }))
    }

    fn neighbours(&self, _: &IndexSpec, _: usize, rows: &[u32]) -> Result<Vec<u32>> {
        Ok(rows.into())
    }
}

/// The head and the body of an index.
pub fn build(spec: IndexSpec, tradeoff: Tradeoff, rows: u32) -> (Vec<u8>, Vec<u8>) {
    let mut builder = IndexBuilder::new(spec, tradeoff, &one_thread()).unwrap();
    let mut body = Vec::new();
    builder.push(Arc::new(Divisors { rows: (0..rows).collect() })).unwrap();
    (builder.finish(&mut body).unwrap(), body)
}

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    let cases = [("body", 8), ("body,title^3", 220), ("body", 1200), ("body,title,a,b,c,d", 60)];
    for ((fields, rows), tradeoff) in
        cases.into_iter().flat_map(|case| [(case, Tradeoff::Speed), (case, Tradeoff::Size)])
    {
        let (head, body) = build(IndexSpec::parse(fields).unwrap(), tradeoff, rows);
        let tried = QUERIES.into_iter().zip(0..).chain([("", MERGE)]);
        seeds.extend(tried.map(|(query, action)| [vec![action], join(&[query.as_bytes(), &head, &body])].concat()));
    }
    seeds
}

fn run(input: &[u8]) -> Result<()> {
    let Some((&action, rest)) = input.split_first() else { return Ok(()) };
    let [query, head, body] = split(rest);
    let index = Index::open(Paged::from_bytes(body)?, head)?;
    let rows = u64::from(index.describe().rows);
    let some = vec![0xf0f3_3fff_0000_ffff; rows.div_ceil(64) as usize];
    if action == MERGE {
        return merge(&[(&index, None), (&index, Some(&some))], &mut std::io::sink(), &one_thread()).map(drop);
    }
    let query = Query::parse(&String::from_utf8_lossy(query), index.spec(), MatchMode::Syntax)?;
    let allowed = (action & 2 != 0).then_some(&some[..]);
    let segments = [Segment { index: &index, first_row: 0, allowed, text: Some(&AllDivisors) }];
    let (resources, level) = (Resources::default(), if action & 4 == 0 { Level::new() } else { Level::baseline() });
    let search = Search::new(&query, &segments, &resources)?.with_simd(level);
    let ranking = Ranking { k: usize::from(action | 7), ..Ranking::default() };
    let top = search.top(&ranking).map(|hits| assert!(hits.iter().all(|hit| hit.row < rows && hit.score.is_finite())));
    let count = search.count().map(|count| assert!(count <= rows));
    top.and(count).and(search.matches(0)).and(search.explain(0, &ranking)).map(drop)
}
