//! Rows and values as JSON.
//!
//! `arrow-json` writes NaN and the infinities as null and binary as hex, and takes only text as the keys of a map.
//! Here every value survives, and is spelled by `value` as in the other text formats, so that tatami reads it back.

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::datatypes::{Field, Fields};
use tatami_runtime::Result;

use super::lines::LineFormat;
use super::value::{Encode, Style, encoder, field_encoder, hex};
use crate::word;

/// A batch's rows as JSON objects.
///
/// Dates and times are ISO 8601 text, binary is base64, floats that are not finite are `"NaN"`, `"Infinity"` and
/// `"-Infinity"`, nulls are written, and no integer or decimal loses a digit.
pub struct JsonRows<'a> {
    /// Each value, and what goes before it: a comma, the key and a colon.
    fields: Vec<(Vec<u8>, Encode<'a>)>,
}

impl<'a> JsonRows<'a> {
    /// Prepares to write the rows of `batch`.
    pub fn new(batch: &'a RecordBatch) -> Result<Self> {
        Self::of_columns(batch.schema_ref().fields(), batch.columns())
    }

    pub(super) fn of_columns(fields: &Fields, columns: &'a [ArrayRef]) -> Result<Self> {
        let fields = fields.iter().zip(columns).enumerate().map(|(place, (field, column))| {
            let mut key = Vec::with_capacity(field.name().len() + 4);
            key.extend((place > 0).then_some(b','));
            write_string(field.name().as_bytes(), &mut key);
            key.push(b':');
            Ok((key, field_encoder(field, column, Style::Json)?))
        });
        Ok(Self { fields: fields.collect::<Result<_>>()? })
    }

    /// Appends `"a":1,"b":2`, with no braces.
    pub fn write_fields(&self, row: usize, out: &mut Vec<u8>) {
        for (key, value) in &self.fields {
            out.extend_from_slice(key);
            value(row, out);
        }
    }

    /// Appends `{"a":1,"b":2}`, with no line end.
    pub fn write_row(&self, row: usize, out: &mut Vec<u8>) {
        out.push(b'{');
        self.write_fields(row, out);
        out.push(b'}');
    }
}

/// An array's values as JSON, spelled as in [`JsonRows`].
pub struct JsonValues<'a>(Encode<'a>);

impl<'a> JsonValues<'a> {
    /// Prepares to write the values of `array`.
    pub fn new(array: &'a dyn Array) -> Result<Self> {
        encoder(array, Style::Json).map(Self)
    }

    /// The same for a column of a table, whose `field` may say that its bytes are UUIDs or its text is JSON.
    pub fn of_field(field: &Field, array: &'a dyn Array) -> Result<Self> {
        field_encoder(field, array, Style::Json).map(Self)
    }

    /// Appends the value in `row`.
    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        self.0(row, out);
    }
}

pub(super) struct JsonLines;

impl LineFormat for JsonLines {
    fn render(&self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        let rows = JsonRows::new(batch)?;
        for row in 0..batch.num_rows() {
            rows.write_row(row, out);
            out.push(b'\n');
        }
        Ok(())
    }
}

/// One array, with a row on each line.
pub(super) struct JsonArray;

impl LineFormat for JsonArray {
    fn header(&self) -> &[u8] {
        b"["
    }

    fn render(&self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        let rows = JsonRows::new(batch)?;
        for row in 0..batch.num_rows() {
            out.extend_from_slice(b",\n");
            rows.write_row(row, out);
        }
        Ok(())
    }

    fn separator(&self) -> &[u8] {
        b","
    }

    fn footer(&self) -> &[u8] {
        b"\n]\n"
    }
}

/// Appends UTF-8 `text` as a JSON string.
pub(crate) fn write_string(mut text: &[u8], out: &mut Vec<u8>) {
    out.reserve(text.len() + 2);
    out.push(b'"');
    loop {
        let plain = word::find(text, word::json_specials);
        out.extend_from_slice(&text[..plain]);
        let Some(&special) = text.get(plain) else { return out.push(b'"') };
        match special {
            b'"' | b'\\' => out.extend_from_slice(&[b'\\', special]),
            b'\n' => out.extend_from_slice(b"\\n"),
            b'\r' => out.extend_from_slice(b"\\r"),
            b'\t' => out.extend_from_slice(b"\\t"),
            _ => out.extend(b"\\u00".iter().chain(&hex(special))),
        }
        text = &text[plain + 1..];
    }
}
