//! Formats with one line of text a row, rendered on all threads.

use std::io::Write;

use arrow::array::RecordBatch;
use tatami_runtime::{Pipeline, Resources, Result};

use super::table::is_unsafe_to_show;
use super::{BatchWriter, Sink, WriterOptions};
use crate::batch;

type Render = fn(&RecordBatch, &mut Vec<u8>) -> Result<()>;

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
    sink: Sink<'a>,
    render: Render,
    on_terminal: bool,
    rendered: Pipeline<Vec<u8>>,
}

impl<'a> LinesWriter<'a> {
    pub fn new(
        sink: Sink<'a>,
        header: Vec<u8>,
        render: Render,
        options: &WriterOptions,
        resources: &Resources,
    ) -> Result<Self> {
        let rendered = Pipeline::new(&resources.at_bytes_per_thread(16 * batch::BATCH_BYTES));
        let mut writer = Self { sink, render, on_terminal: options.terminal, rendered };
        writer.emit(&header)?;
        Ok(writer)
    }

    fn emit(&mut self, text: &[u8]) -> Result<()> {
        Ok(if self.on_terminal { self.sink.write_all(&escape_lines(text)) } else { self.sink.write_all(text) }?)
    }

    fn emit_next(&mut self) -> Result<bool> {
        let Some(text) = self.rendered.pop() else { return Ok(false) };
        self.emit(&text?).map(|()| true)
    }
}

impl BatchWriter for LinesWriter<'_> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        for part in batch::split(batch) {
            let (render, size) = (self.render, batch::size(&part));
            let task = move || {
                let mut text = Vec::with_capacity(size + size / 2);
                render(&part, &mut text).map(|()| text)
            };
            if size < INLINE_BYTES && self.rendered.is_empty() {
                self.emit(&task()?)?;
            } else {
                self.rendered.push(task);
                while self.rendered.is_full() && self.emit_next()? {}
            }
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        while self.emit_next()? {}
        self.sink.finish()
    }
}
