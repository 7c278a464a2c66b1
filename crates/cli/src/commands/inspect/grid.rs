//! The report's tables and bars, as text.

use std::sync::Arc;

use anstyle::Style;
use tatami::arrow::array::{ArrayRef, RecordBatch, StringArray};
use tatami::formats::{Codec, OutputFormat, PrintOptions};
use tatami::{Error, Resources, Result};

/// Lays `rows` out as `tatami cat` would, which also makes their text harmless. A heading starts with `<` or
/// `>`, the side that its column is aligned to.
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>, width: usize) -> Result<String> {
    let rows: Vec<_> = rows.into_iter().collect();
    let column = |(place, heading): (usize, &&str)| {
        let cells = rows.iter().map(|row| row[place].as_str());
        let (name, pad) = match heading.split_at(1) {
            (">", name) => (name, cells.clone().chain([name]).map(|cell| cell.chars().count()).max().unwrap_or(0)),
            _ => (&heading[1..], 0),
        };
        let cells = StringArray::from_iter_values(cells.map(|cell| format!("{cell:>pad$}")));
        (format!("{name:>pad$}"), Arc::new(cells) as ArrayRef)
    };
    let batch = RecordBatch::try_from_iter(headings.iter().enumerate().map(column))?;
    let mut text = Vec::new();
    let options = PrintOptions { width: Some(width), colour: true, terminal: true, whole_values: false };
    let sink = Box::new(&mut text);
    let resources = Resources { threads: 1, ..Resources::default() };
    let mut writer =
        tatami::internal::writer(OutputFormat::Table, Codec::None, sink, batch.schema(), &options, &resources)?;
    writer.write(&batch)?;
    writer.finish()?;
    String::from_utf8(text).map_err(Error::internal)
}

/// A glyph and a colour, either of which is enough to tell pieces apart.
#[derive(Clone, Copy, PartialEq)]
pub struct Ink(pub char, pub Style);

impl Ink {
    pub fn cells(self, count: usize) -> String {
        format!("{0}{1}{0:#}", self.1, self.0.to_string().repeat(count))
    }
}

/// `pieces` to scale in `width` cells. Each cell shows the piece under its middle.
pub fn strip(pieces: impl Iterator<Item = (Ink, u64)> + Clone, width: usize) -> Vec<Ink> {
    let total: u128 = pieces.clone().map(|(_, size)| u128::from(size)).sum();
    let mut cells = Vec::with_capacity(width);
    let mut end = 0;
    for (ink, size) in pieces {
        end += u128::from(size);
        while cells.len() < width && (2 * cells.len() as u128 + 1) * total < 2 * end * width as u128 {
            cells.push(ink);
        }
    }
    cells
}

pub fn painted(cells: &[Ink]) -> String {
    cells.chunk_by(|a, b| a == b).map(|run| run[0].cells(run.len())).collect()
}
