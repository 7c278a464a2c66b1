//! Formats with one line of text a row, rendered on all threads.

use std::io::Write;
use std::sync::Arc;

use arrow::array::RecordBatch;
use tatami_runtime::{Pipeline, Resources, Result};

use super::table::is_unsafe_to_show;
use super::{BatchWriter, OutputSink, PrintOptions};
use crate::batch;

/// A format with one line a row.
pub(super) trait LineFormat: Send + Sync {
    /// What comes before the first row.
    fn header(&self) -> &[u8] {
        &[]
    }

    fn render(&self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()>;

    /// What every rendered row starts with, and the first row is written without.
    fn separator(&self) -> &[u8] {
        &[]
    }

    /// What comes after the last row.
    fn footer(&self) -> &[u8] {
        &[]
    }

    /// Whether these rows, if they are the last, are written without their final line end.
    fn ends_bare(&self, _rows: &[u8]) -> bool {
        false
    }
}

/// Below this, handing a batch to another thread costs more than rendering it.
const INLINE_BYTES: usize = 64 << 10;

/// Lines of JSON or CSV for a terminal: characters that would act on it are spelt as JSON escapes.
pub fn escape_lines(text: &[u8]) -> Vec<u8> {
    let mut shown = Vec::with_capacity(text.len());
    for character in String::from_utf8_lossy(text).chars() {
        if is_unsafe_to_show(character) && !matches!(character, '\n' | '\t') {
            shown.extend(format!("\\u{:04x}", u32::from(character)).bytes());
        } else {
            shown.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        }
    }
    shown
}

pub(super) struct LinesWriter<'a> {
    sink: OutputSink<'a>,
    lines: Arc<dyn LineFormat>,
    on_terminal: bool,
    owes_line_end: bool,
    has_rows: bool,
    rendered: Pipeline<Vec<u8>>,
}

impl<'a> LinesWriter<'a> {
    pub fn new(
        sink: OutputSink<'a>,
        lines: impl LineFormat + 'static,
        options: &PrintOptions,
        resources: &Resources,
    ) -> Result<Self> {
        let rendered = Pipeline::new(&resources.at_bytes_per_thread(16 * batch::BATCH_BYTES));
        let lines = Arc::new(lines);
        let mut writer = Self {
            sink,
            lines: lines.clone(),
            on_terminal: options.terminal,
            owes_line_end: false,
            has_rows: false,
            rendered,
        };
        writer.emit(lines.header())?;
        Ok(writer)
    }

    fn emit(&mut self, text: &[u8]) -> Result<()> {
        if self.owes_line_end {
            self.sink.write_all(b"\n")?;
        }
        self.owes_line_end = !self.on_terminal && self.lines.ends_bare(text);
        let text = &text[..text.len() - usize::from(self.owes_line_end)];
        Ok(if self.on_terminal { self.sink.write_all(&escape_lines(text)) } else { self.sink.write_all(text) }?)
    }

    fn emit_rows(&mut self, text: &[u8]) -> Result<()> {
        let skipped = if self.has_rows { 0 } else { self.lines.separator().len() };
        self.has_rows = true;
        self.emit(&text[skipped..])
    }

    fn emit_next(&mut self) -> Result<bool> {
        let Some(text) = self.rendered.pop() else { return Ok(false) };
        self.emit_rows(&text?).map(|()| true)
    }
}

impl BatchWriter for LinesWriter<'_> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        for part in batch::split(batch) {
            let lines = self.lines.clone();
            let size = batch::size(&part);
            let task = move || {
                let mut text = Vec::with_capacity(2 * size);
                lines.render(&part, &mut text).map(|()| text)
            };
            if size < INLINE_BYTES && self.rendered.is_empty() {
                self.emit_rows(&task()?)?;
            } else {
                self.rendered.push(task);
                while self.rendered.is_full() && self.emit_next()? {}
            }
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        while self.emit_next()? {}
        self.sink.write_all(self.lines.footer())?;
        self.sink.finish()
    }
}
