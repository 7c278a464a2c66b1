//! Rows as CSV or TSV, exactly: cells are quoted where needed, and never changed.

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::Schema;
use tatami_runtime::Result;

use super::TextValues;
use crate::word;

pub(super) fn header<const DELIMITER: u8>(schema: &Schema) -> Vec<u8> {
    let mut out = Vec::new();
    for (place, field) in schema.fields().iter().enumerate() {
        out.extend((place > 0).then_some(DELIMITER));
        let start = out.len();
        out.extend_from_slice(field.name().as_bytes());
        quote::<DELIMITER>(start, &mut out);
    }
    out.push(b'\n');
    out
}

pub(super) fn render<const DELIMITER: u8>(batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
    let columns = TextValues::of_batch(batch)?;
    let may_need_quotes: Vec<bool> = batch.columns().iter().map(|column| !column.data_type().is_primitive()).collect();
    for row in 0..batch.num_rows() {
        let line = out.len();
        for (place, (values, nulls)) in columns.iter().enumerate() {
            out.extend((place > 0).then_some(DELIMITER));
            let start = out.len();
            values.write(row, out);
            if may_need_quotes[place] && nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                quote::<DELIMITER>(start, out);
            }
        }
        // Readers skip a blank line.
        out.extend_from_slice(if out.len() == line { b"\"\"\n" } else { b"\n" });
    }
    Ok(())
}

/// Quotes the cell that runs from `start` to the end, if it would be misread bare.
fn quote<const DELIMITER: u8>(start: usize, out: &mut Vec<u8>) {
    let cell = &out[start..];
    let special = |word| word::equal(word, DELIMITER) | word::equal(word, b'"') | word::below(word, b' ');
    if word::find(cell, special) == cell.len() && cell.first().is_some_and(|&first| first != b' ') {
        return;
    }
    let cell = out.split_off(start);
    out.push(b'"');
    let mut copied = 0;
    for quote in memchr::memchr_iter(b'"', &cell) {
        out.extend_from_slice(&cell[copied..=quote]);
        copied = quote;
    }
    out.extend_from_slice(&cell[copied..]);
    out.push(b'"');
}
