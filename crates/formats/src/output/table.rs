//! Rows as a table for people.

use std::borrow::Cow;
use std::io::Write;
use std::mem;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use tatami_runtime::Result;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{BatchWriter, OutputSink, PrintOptions, TextValues};
use crate::batch;

/// Column widths are chosen from this many rows; the rest are streamed.
const MEASURED_ROWS: usize = 1000;
/// A column cut to less than this says nothing.
const MIN_WIDTH: usize = 12;
/// With no terminal to fit, longer cells push their row out of line rather than pad all others.
const MAX_PADDED_WIDTH: usize = 200;
const GAP: &str = "  ";
const BOLD: &str = "\x1b[1m";
const DIM: &str = "\x1b[2m";
const RESET: &str = "\x1b[0m";

/// Control characters drive a terminal, and direction overrides reorder what it shows.
pub(super) fn is_unsafe_to_show(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells out the characters that would act on a terminal, as `\n` or `\u{1b}`.
pub fn escape_controls(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe_to_show) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for character in text.chars() {
        if is_unsafe_to_show(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown.into()
}

struct DisplayColumn {
    name: String,
    is_number: bool,
    /// Part of a number or a date would be read as another one.
    may_be_cut: bool,
    width: usize,
}

/// `None` is null.
type DisplayRow = Vec<Option<String>>;

enum DisplayMode {
    Measuring(Vec<DisplayRow>),
    Grid,
    /// One line a value, for rows too wide to show side by side.
    Records {
        written: usize,
    },
}

pub(super) struct TableWriter<'a> {
    sink: OutputSink<'a>,
    options: PrintOptions,
    columns: Vec<DisplayColumn>,
    layout: DisplayMode,
    text: String,
}

impl<'a> TableWriter<'a> {
    pub fn new(sink: OutputSink<'a>, schema: &Schema, options: &PrintOptions) -> Self {
        let columns = schema.fields().iter().map(|field| {
            let name = escape_controls(field.name()).into_owned();
            let is_number = field.data_type().is_numeric();
            let may_be_cut = !field.data_type().is_primitive();
            DisplayColumn { width: name.width(), name, is_number, may_be_cut }
        });
        let layout = DisplayMode::Measuring(Vec::new());
        Self { sink, options: *options, columns: columns.collect(), layout, text: String::new() }
    }

    fn push(&mut self, row: DisplayRow) {
        match &mut self.layout {
            DisplayMode::Measuring(rows) => {
                rows.push(row);
                if rows.len() == MEASURED_ROWS {
                    self.end_measuring();
                }
            }
            DisplayMode::Grid => self.push_line(&row, ""),
            DisplayMode::Records { written } => {
                self.text.extend((mem::replace(written, *written + 1) > 0).then_some('\n'));
                self.push_record(&row);
            }
        }
    }

    fn end_measuring(&mut self) {
        let DisplayMode::Measuring(rows) = &mut self.layout else { return };
        let rows = mem::take(rows);
        for (place, column) in self.columns.iter_mut().enumerate() {
            let widths = rows.iter().map(|row| row[place].as_deref().unwrap_or("null").width());
            column.width = widths.fold(column.width, usize::max);
        }
        let has_lines = rows.iter().flatten().flatten().any(|cell| cell.contains('\n'));
        let cap = match self.options.width {
            Some(_) if has_lines => None,
            Some(width) if self.options.whole_values => {
                self.widest_cap(width).filter(|&cap| self.columns.iter().all(|column| column.width <= cap))
            }
            Some(width) => self.widest_cap(width),
            None => Some(MAX_PADDED_WIDTH),
        };
        if let Some(cap) = cap.or(rows.is_empty().then_some(MIN_WIDTH)) {
            self.columns.iter_mut().for_each(|column| column.width = column.capped(cap));
            self.layout = DisplayMode::Grid;
            self.push_line(&self.columns.iter().map(|column| Some(column.name.clone())).collect::<DisplayRow>(), BOLD);
            self.push_line(
                &self.columns.iter().map(|column| Some("─".repeat(column.width))).collect::<DisplayRow>(),
                DIM,
            );
        } else {
            self.layout = DisplayMode::Records { written: 0 };
        }
        rows.into_iter().for_each(|row| self.push(row));
    }

    /// The most that a column may take for the table to fit, so that the widest columns give way first.
    fn widest_cap(&self, width: usize) -> Option<usize> {
        let total = |cap| self.columns.iter().map(|column| column.capped(cap) + GAP.len()).sum::<usize>();
        (MIN_WIDTH..=width).rev().find(|&cap| total(cap) <= width + GAP.len())
    }

    fn push_line(&mut self, row: &[Option<String>], style: &str) {
        for (place, cell) in row.iter().enumerate() {
            let DisplayColumn { is_number, may_be_cut, width, .. } = self.columns[place];
            let shown = self.fit(cell.as_deref().unwrap_or("null"), may_be_cut.then_some(width));
            let padding = width.saturating_sub(shown.width());
            self.push_spaces(usize::from(place > 0) * GAP.len() + if is_number { padding } else { 0 });
            self.push_styled(&shown, if cell.is_some() { style } else { DIM });
            self.push_spaces(if is_number || place + 1 == row.len() { 0 } else { padding });
        }
        self.text.push('\n');
    }

    fn push_record(&mut self, row: &[Option<String>]) {
        let width = self.options.width.unwrap_or(usize::MAX);
        let label_width = self.columns.iter().map(|column| column.name.width()).max().unwrap_or(0).min(width / 2);
        let room = width.saturating_sub(label_width + GAP.len());
        for (place, cell) in row.iter().enumerate() {
            let label = self.fit(&self.columns[place].name, Some(label_width)).into_owned();
            self.push_styled(&label, BOLD);
            self.push_spaces(label_width.saturating_sub(label.width()) + GAP.len());
            let shown = self.fit(cell.as_deref().unwrap_or("null"), self.columns[place].may_be_cut.then_some(room));
            // Later lines are indented, so that none passes for a label.
            let shown = shown.replace('\n', &format!("\n{}", " ".repeat(label_width + GAP.len())));
            self.push_styled(&shown, if cell.is_some() { "" } else { DIM });
            self.text.push('\n');
        }
    }

    /// Cuts text that is too wide for a terminal, and shows that it did.
    fn fit<'t>(&self, text: &'t str, width: Option<usize>) -> Cow<'t, str> {
        let may_cut = self.options.width.is_some() && !self.options.whole_values;
        let Some(width) = width.filter(|&width| may_cut && text.width() > width) else {
            return text.into();
        };
        let mut used = 0;
        let kept = text.chars().take_while(|character| {
            used += character.width().unwrap_or(0);
            used < width
        });
        kept.chain(['…']).collect()
    }

    fn push_spaces(&mut self, count: usize) {
        self.text.extend(std::iter::repeat_n(' ', count));
    }

    fn push_styled(&mut self, text: &str, style: &str) {
        let (start, end) = if self.options.colour && !style.is_empty() { (style, RESET) } else { ("", "") };
        self.text.extend([start, text, end]);
    }

    fn cell(&self, values: &TextValues<'_>, row: usize) -> String {
        let text = values.get(row);
        if self.options.whole_values && self.options.width.is_some() {
            return text.split('\n').map(escape_controls).collect::<Vec<_>>().join("\n");
        }
        // Far more than a line can show, even of combining marks.
        let end = self.options.width.map_or(text.len(), |width| text.ceil_char_boundary(width.saturating_mul(16) + 64));
        escape_controls(&text[..end]).into_owned()
    }
}

impl DisplayColumn {
    fn capped(&self, cap: usize) -> usize {
        if self.may_be_cut { self.width.min(cap) } else { self.width }
    }
}

impl BatchWriter for TableWriter<'_> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        for part in batch::split(batch) {
            let columns = TextValues::of_batch(&part)?;
            for row in 0..part.num_rows() {
                let cells = columns.iter().map(|(values, nulls)| {
                    nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then(|| self.cell(values, row))
                });
                self.push(cells.collect());
            }
            self.sink.write_all(mem::take(&mut self.text).as_bytes())?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.end_measuring();
        self.sink.write_all(self.text.as_bytes())?;
        self.sink.finish()
    }
}
