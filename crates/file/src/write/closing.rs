//! What follows the rows: sections, the summary, the directory, the footer and the trailer.

use std::io::Write;

use tatami_runtime::{Error, Result};
use tatami_storage::{Entry, Output, PagedWriter};

use super::tiles::Tiles;
use crate::SectionKind;
use crate::layout::{Footer, Section, to_record, trailer};

/// A file whose rows are written. Dropping it leaves nothing behind.
pub struct Closing {
    output: Output,
    footer: Footer,
    summary: Vec<u8>,
    tiles: Tiles,
    has_index: bool,
    /// A section that failed left bytes that nothing accounts for.
    failure: Option<Error>,
}

impl Closing {
    pub(crate) fn new(output: Output, footer: Footer, summary: Vec<u8>, tiles: Tiles, has_index: bool) -> Self {
        Self { output, footer, summary, tiles, has_index, failure: None }
    }

    /// Appends a section. `write` writes its body and returns its head, which is small and read with the footer.
    pub fn add_section(
        &mut self,
        kind: SectionKind,
        write: impl FnOnce(&mut dyn Write) -> Result<Vec<u8>>,
    ) -> Result<()> {
        self.append_section(kind.code(), None, write)
    }

    pub(crate) fn append_section(
        &mut self,
        kind: u32,
        field: Option<u32>,
        write: impl FnOnce(&mut dyn Write) -> Result<Vec<u8>>,
    ) -> Result<()> {
        if self.footer.sections.iter().any(|section| (section.kind, section.field) == (kind, field)) {
            return Err(Error::usage("the file already has such a section"));
        }
        let mut body = PagedWriter::new(&mut self.output);
        let section = write(&mut body).and_then(|head| Ok(Section { kind, field, head, body: body.finish()? }));
        self.footer.sections.push(section.inspect_err(|error| self.failure = Some(error.clone()))?);
        Ok(())
    }

    /// Ends the file, and makes it durable and visible.
    pub fn commit(mut self) -> Result<Entry> {
        self.failure.map_or(Ok(()), Err)?;
        if self.has_index != self.footer.section(SectionKind::Search).is_some() {
            return Err(Error::usage("a file has a search section if, and only if, it was started `with_index`"));
        }
        self.footer.summary = self.output.write_block(&self.summary)?;
        self.footer.tiles = self.tiles.write_to(&mut self.output)?;
        let footer = self.output.write_block(&to_record(&self.footer)?)?;
        self.output.append(&trailer(footer))?;
        self.output.commit()
    }
}
