//! The search index, added up over the files.

use serde::Serialize;
use tatami_search::{IndexDescription, PositionChoice};

use crate::Report;
use crate::figures::counted;

/// A search index.
#[derive(Clone, Debug, Default, Serialize)]
pub struct IndexReport {
    /// How many files have one.
    pub files: usize,
    /// The indexed columns. One that files index differently is listed for each way.
    pub fields: Vec<IndexField>,
    /// The language that words are stemmed in.
    pub stem: Option<String>,
    /// The version of the analyser that reads queries: the oldest that a file has.
    pub analyser: u32,
    /// Distinct words, counted in each file.
    pub terms: u64,
    /// The sum over the terms of the rows that have each.
    pub postings: u64,
    /// Where its bytes go.
    pub parts: Vec<IndexPart>,
}

/// An indexed column.
#[derive(Clone, Debug, Serialize)]
pub struct IndexField {
    /// Its name.
    pub name: String,
    /// How many times a word in it counts.
    pub weight: f32,
    /// How many words it has in all.
    pub tokens: u64,
    /// How many rows have a word in it.
    pub rows: u64,
    /// Whether the index has its positions, and why.
    pub positions: PositionChoice,
}

/// One structure of an index.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct IndexPart {
    /// Its name.
    pub name: &'static str,
    /// Its size, without checksums.
    pub bytes: u64,
}

impl IndexReport {
    /// Its counts and settings, in words.
    pub fn summary(&self, report: &Report) -> String {
        let files = report.files.len();
        let terms = counted(self.terms, "term");
        let mut facts = vec![if files > 1 { format!("{terms} (counted in each file)") } else { terms }];
        facts.push(counted(self.postings, "posting"));
        facts.push(format!("analyser {}", self.analyser));
        facts.extend(self.stem.iter().map(|language| format!("stemmed as {language}")));
        facts.extend((self.files < files).then(|| format!("in {} of {files} files", self.files)));
        facts.join(", ")
    }

    pub(super) fn add(&mut self, file: IndexDescription) {
        self.analyser = if self.files == 0 { file.analyser } else { self.analyser.min(file.analyser) };
        self.files += 1;
        self.stem = self.stem.take().or(file.stem);
        self.terms = self.terms.saturating_add(file.terms);
        self.postings = self.postings.saturating_add(file.postings);
        for field in file.fields {
            let name = field.name;
            let weight = field.weight;
            let tokens = field.tokens;
            let rows = u64::from(field.rows);
            let positions = field.positions;
            let is_same =
                |total: &&mut IndexField| total.name == name && total.weight == weight && total.positions == positions;
            match self.fields.iter_mut().find(is_same) {
                Some(total) => {
                    total.tokens = total.tokens.saturating_add(tokens);
                    total.rows += rows;
                }
                None => self.fields.push(IndexField { name, weight, tokens, rows, positions }),
            }
        }
        let parts = [
            ("dictionary", file.dictionary_bytes),
            ("postings", file.posting_bytes),
            ("positions", file.position_bytes),
            ("word pairs", file.pair_bytes),
            ("field lengths", file.length_bytes),
        ];
        let so_far = |place: usize| self.parts.get(place).map_or(0, |part| part.bytes);
        let add = |(place, (name, bytes))| IndexPart { name, bytes: so_far(place).saturating_add(bytes) };
        self.parts = parts.into_iter().enumerate().map(add).collect();
    }
}

impl IndexField {
    /// The words in a row that has any.
    pub fn average_length(&self) -> f64 {
        self.tokens as f64 / self.rows.max(1) as f64
    }
}
