//! Seeded rows and queries, and their indexes.

use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use tatami_runtime::{Resources, Result};
use tatami_storage::Paged;

use crate::{
    Index, IndexBuilder, IndexSpec, MatchMode, Query, Ranking, ScoredRow, Search, Segment, StoredText, TextRows,
    Tradeoff,
};

/// By row and field, the elements.
#[derive(Clone)]
pub struct Text(pub Vec<Vec<Vec<String>>>);

impl TextRows for Text {
    fn rows(&self) -> usize {
        self.0.len()
    }

    fn bytes(&self) -> usize {
        self.0.iter().flatten().flatten().map(String::len).sum()
    }

    fn visit(&self, row: usize, field: usize, element: &mut dyn FnMut(&str)) {
        self.0[row][field].iter().for_each(|text| element(text));
    }
}

/// Rows are taken to be stored five together, and backwards.
impl StoredText for Text {
    fn read(&self, _: &IndexSpec, _: usize, rows: &[u32], _: &Resources) -> Result<Box<dyn TextRows>> {
        assert!(rows.is_sorted());
        Ok(Box::new(Self(rows.iter().map(|&row| self.0[row as usize].clone()).collect())))
    }

    fn neighbours(&self, _: &IndexSpec, _: usize, rows: &[u32]) -> Result<Vec<u32>> {
        let frames = rows.chunk_by(|a, b| a / 5 == b / 5).rev().map(|same| same[0] / 5 * 5);
        Ok(frames.flat_map(|first| first..(first + 5).min(self.0.len() as u32)).collect())
    }

    fn has_elements(&self, _: &IndexSpec, field: usize) -> bool {
        self.0.iter().any(|row| row[field].len() > 1)
    }
}

/// A word whose rank follows Zipf's law, so that there are lists of every length.
pub fn word(random: &mut Rng) -> String {
    format!("w{}", 400f64.powf(random.f64()) as u32)
}

pub fn words(random: &mut Rng, count: usize) -> String {
    (0..count).map(|_| word(random)).collect::<Vec<_>>().join(" ")
}

/// Like [`words`], with a few compounds whose variants are common words too: `w-2` is also `w2`.
fn prose(random: &mut Rng, count: usize) -> String {
    let word = |_| match random.u8(..12) {
        0 => format!("w-{}", random.u8(1..4)),
        1 if random.bool() => format!("{}{}", word(random), random.choice(["++", "¹", ".5", " 🚀"]).unwrap()),
        _ => word(random),
    };
    (0..count).map(word).collect::<Vec<_>>().join(" ")
}

impl Text {
    /// One field with these values.
    pub fn of(values: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(values.into_iter().map(|value| vec![vec![value.into()]]).collect())
    }

    /// A body, a title and a list, or the first `fields` of them. Later rows are longer, and some are copies.
    pub fn random(seed: u64, rows: usize, fields: usize) -> Self {
        let random = &mut Rng::with_seed(seed);
        let mut text = Vec::<Vec<Vec<String>>>::new();
        for row in 0..rows {
            let longest = if random.u8(..60) == 0 { 500 } else { 4 + 24 * row / rows };
            let [body, title, tags] = [longest, 4, 3].map(|most| random.usize(..most));
            let mut values = vec![vec![prose(random, body)], vec![prose(random, title)]];
            values.push((0..tags).map(|tag| words(random, (row + tag) % 3)).collect());
            values.truncate(fields);
            text.push(if row > 0 && random.u8(..10) == 0 { text[random.usize(..row)].clone() } else { values });
        }
        Self(text)
    }

    /// The head and the body of the index of some rows.
    pub fn build(&self, spec: &IndexSpec, rows: Range<usize>, tradeoff: Tradeoff) -> (Vec<u8>, Vec<u8>) {
        self.build_with(spec, rows, tradeoff, &Resources::default())
    }

    pub fn build_with(
        &self,
        spec: &IndexSpec,
        rows: Range<usize>,
        tradeoff: Tradeoff,
        resources: &Resources,
    ) -> (Vec<u8>, Vec<u8>) {
        let mut builder = IndexBuilder::new(spec.clone(), tradeoff, resources).unwrap();
        let mut body = Vec::new();
        builder.push(Arc::new(Self(self.0[rows].to_vec()))).unwrap();
        (builder.finish(&mut body).unwrap(), body)
    }

    /// The indexes of the rows from each of `cuts` to the next.
    pub fn indexes(&self, spec: &IndexSpec, cuts: &[usize]) -> Vec<Index> {
        cuts.windows(2).map(|cut| self.index(spec, cut[0]..cut[1], Tradeoff::Speed)).collect()
    }

    pub fn index(&self, spec: &IndexSpec, rows: Range<usize>, tradeoff: Tradeoff) -> Index {
        let (head, body) = self.build(spec, rows, tradeoff);
        Index::open(Paged::from_bytes(&body).unwrap(), &head).unwrap()
    }
}

/// Indexes one after another, with every row allowed.
pub fn segments(indexes: &[Index]) -> Vec<Segment<'_>> {
    let first_rows =
        indexes.iter().scan(0, |next, index| Some(std::mem::replace(next, *next + u64::from(index.rows()))));
    indexes
        .iter()
        .zip(first_rows)
        .map(|(index, first_row)| Segment { index, first_row, allowed: None, text: None })
        .collect()
}

pub fn parse(text: &str, spec: &IndexSpec) -> Query {
    Query::parse(text, spec, MatchMode::Syntax).unwrap()
}

pub fn top(text: &str, segments: &[Segment], k: usize) -> Vec<ScoredRow> {
    let query = parse(text, segments[0].index.spec());
    Search::new(&query, segments, &Resources::default()).unwrap().top(&Ranking { k, ..Ranking::default() }).unwrap()
}

/// A query of any shape.
pub fn query(random: &mut Rng, spec: &IndexSpec, depth: usize) -> String {
    let field =
        if random.u8(..6) == 0 { format!("{}:", random.choice(&spec.fields).unwrap().name) } else { String::new() };
    let count = random.usize(2..5);
    match random.u8(..if depth == 0 { 8 } else { 24 }) {
        0 => field + &uncommon_clause(random),
        1..5 => field + &word(random),
        5 => format!("{field}{}*", word(random)),
        6 => format!("{field}\"{}\"", words(random, 2)),
        7 => format!("{field}\"{}\"", (0..count).map(|_| format!("w{} ", random.u8(1..7))).collect::<String>()),
        8 if depth > 1 => format!("({})", words(random, 10 * count)),
        shape => {
            let signs: &[&str] = [&[""][..], &["+"], &["", "", "+", "-"], &["", "", "-"]][usize::from(shape % 4)];
            let clause = |_| {
                let depth = if random.u8(..4) == 0 { depth - 1 } else { 0 };
                format!("{}{} ", random.choice(signs).unwrap(), query(random, spec, depth))
            };
            let clauses: String = (0..count).map(clause).collect();
            format!("({clauses}){}", random.choice(["", "", "", "^3"]).unwrap())
        }
    }
}

/// A clause with a suffix, or one that has variants.
pub fn uncommon_clause(random: &mut Rng) -> String {
    let count = random.usize(2..4);
    let common: String = (0..count).map(|_| format!("w{} ", random.u8(1..7))).collect();
    let slop = random.choice([1, 2, 5, 300]).unwrap();
    match random.u8(..9) {
        0 => format!("{}~", word(random)),
        1 => format!("{}~2", word(random)),
        2 | 3 => format!("\"{common}\"~{slop}"),
        4 => format!("\"{common}\"*"),
        5 => format!("\"{common}\"*~{slop}^2"),
        6 => format!("{}^{}", word(random), random.choice(["0.01", "2", "50"]).unwrap()),
        7 => format!("\"w w{} {}\"", random.u8(1..4), word(random)),
        _ => random.choice(["w-1", "w1++", "w1.5", "🚀", "\"w1 🚀\""]).unwrap().into(),
    }
}
