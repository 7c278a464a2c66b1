//! Rows as CSV or TSV, exactly: cells are quoted where needed, and never changed.
//!
//! `arrow-csv` refuses lists, structs and maps, and writes null and empty text alike. Here nested values are JSON, and
//! empty text is `""`, so that a table reads back as it was.

use arrow::array::{Array, AsArray, RecordBatch, StringArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Schema};
use parking_lot::Mutex;
use tatami_runtime::{Resources, Result};

use super::TextValues;
use super::lines::LineFormat;
use crate::cell::number::rounded_float;
use crate::text::without_bom;
use crate::word;

pub(super) struct Csv {
    delimiter: u8,
    header: Vec<u8>,
    /// The line of a row of nulls.
    empty_row: Vec<u8>,
    /// Who is still to be told that a spreadsheet would run a cell. No spelling stops that and keeps the value.
    to_warn: Mutex<Option<Resources>>,
}

struct CsvColumn<'a> {
    values: TextValues<'a>,
    nulls: Option<NullBuffer>,
    /// The values, if they are text as they stand.
    text: Option<&'a StringArray>,
    /// Whether no value has a character that needs quotes.
    is_plain: bool,
}

impl Csv {
    pub fn new(schema: &Schema, delimiter: u8, to_warn: Option<Resources>) -> Self {
        let mut empty_row = vec![delimiter; schema.fields().len().saturating_sub(1)];
        empty_row.push(b'\n');
        let mut csv = Self { delimiter, header: Vec::new(), empty_row, to_warn: Mutex::new(to_warn) };
        let mut header = Vec::new();
        for (place, field) in schema.fields().iter().enumerate() {
            header.extend((place > 0).then_some(delimiter));
            csv.write_cell(field.name().as_bytes(), false, &mut header);
        }
        header.push(b'\n');
        csv.header = header;
        csv
    }

    fn is_one_column(&self) -> bool {
        self.empty_row.len() == 1
    }

    #[inline]
    fn write_row(&self, columns: &[CsvColumn], row: usize, quotes_all: bool, scratch: &mut Vec<u8>, out: &mut Vec<u8>) {
        for CsvColumn { values, nulls, text, is_plain } in columns {
            if *is_plain && !quotes_all {
                values.write(row, out);
            } else if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                let cell = text.map(|text| text.value(row).as_bytes()).unwrap_or_else(|| {
                    scratch.clear();
                    values.write(row, scratch);
                    scratch
                });
                self.write_cell(cell, quotes_all, out);
            }
            out.push(self.delimiter);
        }
        out.truncate(out.len() - usize::from(!columns.is_empty()));
    }

    /// Quotes the cell if it would be misread bare.
    #[inline]
    fn write_cell(&self, mut cell: &[u8], is_quoted: bool, out: &mut Vec<u8>) {
        if matches!(cell, [b'=' | b'+' | b'-' | b'@', _, ..]) {
            self.warn_of_formula(cell);
        }
        let special = |word| word::equal(word, self.delimiter) | word::equal(word, b'"') | word::below(word, b' ');
        // With no delimiter in the header, readers would find one in the text.
        let misleads = || self.is_one_column() && memchr::memchr3(b',', b';', b'|', cell).is_some();
        if !is_quoted && word::find(cell, special) == cell.len() && !matches!(cell, [] | [b' ', ..]) && !misleads() {
            return out.extend_from_slice(cell);
        }
        out.push(b'"');
        while let Some(quote) = memchr::memchr(b'"', cell) {
            out.extend_from_slice(&cell[..=quote]);
            out.push(b'"');
            cell = &cell[quote + 1..];
        }
        out.extend_from_slice(cell);
        out.push(b'"');
    }

    #[cold]
    fn warn_of_formula(&self, cell: &[u8]) {
        if rounded_float(cell).is_none()
            && let Some(resources) = self.to_warn.lock().take()
        {
            resources
                .note("some text starts with =, +, - or @, and a spreadsheet would run it; in .xlsx it stays text");
        }
    }
}

impl LineFormat for Csv {
    fn header(&self) -> &[u8] {
        &self.header
    }

    fn render(&self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        let columns = TextValues::of_batch(batch)?.into_iter().zip(batch.columns()).map(|((values, nulls), array)| {
            let is_plain = array.data_type().is_primitive() || *array.data_type() == DataType::Boolean;
            CsvColumn { values, nulls, text: array.as_string_opt(), is_plain }
        });
        let columns: Vec<_> = columns.collect();
        let mut scratch = Vec::new();
        // Some readers skip a blank line. Text has no other way to be null, but a number has.
        let spells_null = columns.iter().all(|column| column.is_plain);
        for row in 0..batch.num_rows() {
            let line = out.len();
            self.write_row(&columns, row, false, &mut scratch, out);
            if out.len() == line && spells_null {
                out.extend_from_slice(b"\"\"");
            } else if without_bom(&out[line..]) == &self.header[..self.header.len() - 1] {
                // Readers take a repeat of the header for the start of another file.
                out.truncate(line);
                self.write_row(&columns, row, true, &mut scratch, out);
            }
            out.push(b'\n');
        }
        Ok(())
    }

    /// A last row of nulls has no line end, which tells it from the empty rows that spreadsheets save below a table.
    fn ends_bare(&self, rows: &[u8]) -> bool {
        !self.is_one_column() && matches!(rows.strip_suffix(&self.empty_row[..]), Some([] | [.., b'\n']))
    }
}
