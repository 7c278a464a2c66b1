//! Rows as JSON with their long values cut, for a listing that shows only the start of each.

use std::io;

use tatami::Result;
use tatami::arrow::array::RecordBatch;
use tatami::internal::{JsonRows, TextValues};

/// One column of some rows.
pub struct ShortenedColumn<'a> {
    name: &'a str,
    whole: JsonRows<'a>,
    /// `None` if its values are never cut.
    text: Option<TextValues<'a>>,
}

impl<'a> ShortenedColumn<'a> {
    /// `batch` holds just the column. One that `keeps_whole` names is not cut, nor are numbers and times.
    pub fn new(batch: &'a RecordBatch, keeps_whole: impl Fn(&str) -> bool) -> Result<Self> {
        let field = batch.schema_ref().field(0);
        let may_cut = !keeps_whole(field.name()) && !field.data_type().is_primitive();
        let text = may_cut.then(|| TextValues::of_field(field, batch.column(0))).transpose()?;
        Ok(Self { name: field.name(), whole: JsonRows::new(batch)?, text })
    }

    /// Appends `"name":value`. A value of more than `max_chars` becomes a string: the start of its text, and `…`.
    fn write(&self, row: usize, max_chars: usize, out: &mut Vec<u8>) -> io::Result<()> {
        let mut text = Vec::new();
        if let Some(values) = &self.text {
            values.write(row, &mut text);
        }
        let text = String::from_utf8_lossy(&text);
        let Some((end, _)) = text.char_indices().nth(max_chars) else {
            self.whole.write_fields(row, out);
            return Ok(());
        };
        serde_json::to_writer(&mut *out, self.name)?;
        out.push(b':');
        Ok(serde_json::to_writer(out, &format!("{}…", &text[..end]))?)
    }
}

/// Appends one row as an object.
pub fn write_row(columns: &[ShortenedColumn<'_>], row: usize, max_chars: usize, out: &mut Vec<u8>) -> io::Result<()> {
    out.push(b'{');
    for (place, column) in columns.iter().enumerate() {
        if place > 0 {
            out.push(b',');
        }
        column.write(row, max_chars, out)?;
    }
    out.push(b'}');
    Ok(())
}
