//! What follows the rows: sections, the summary, the directory, the footer and the trailer.

use std::collections::BTreeSet;
use std::io::Write;

use tatami_runtime::{Error, Result};
use tatami_storage::{Entry, Output, PagedWriter};

use super::tiles::Tiles;
use crate::layout::{Footer, Section, to_record, trailer};
use crate::{RequiredFeatures, SectionId};

/// A file whose rows are written. Dropping it leaves nothing behind.
pub struct Closing {
    output: Output,
    footer: Footer,
    summary: Vec<u8>,
    tiles: Tiles,
    /// The sections that the header was written for.
    announced: Vec<SectionId>,
    used: RequiredFeatures,
    /// A section that failed left bytes that nothing accounts for.
    failure: Option<Error>,
}

impl Closing {
    pub(crate) fn new(
        output: Output,
        footer: Footer,
        summary: Vec<u8>,
        tiles: Tiles,
        announced: Vec<SectionId>,
    ) -> Self {
        Self { output, footer, summary, tiles, announced, used: RequiredFeatures::NONE, failure: None }
    }

    /// Notes that the file uses `features`, so that a reader that lacks one refuses it.
    pub fn require(&mut self, features: RequiredFeatures) {
        self.used = self.used | features;
    }

    /// Appends a section. `write` writes its body and returns its head, which is small and read with the footer.
    pub fn add_section(&mut self, id: SectionId, write: impl FnOnce(&mut dyn Write) -> Result<Vec<u8>>) -> Result<()> {
        if self.footer.section(id).is_some() {
            return Err(Error::usage("the file already has such a section"));
        }
        let mut body = PagedWriter::new(&mut self.output);
        let section = write(&mut body).and_then(|head| Ok(Section { id, head, body: body.finish()? }));
        self.footer.sections.push(section.inspect_err(|error| self.failure = Some(error.clone()))?);
        Ok(())
    }

    /// Ends the file, and makes it durable and visible.
    pub fn commit(mut self) -> Result<Entry> {
        if let Some(failure) = self.failure {
            return Err(failure);
        }
        if BTreeSet::from_iter(self.announced) != BTreeSet::from_iter(self.footer.section_ids()) {
            return Err(Error::usage("a file must have just the sections that `with_sections` announced"));
        }
        self.footer.summary = self.output.write_block(&self.summary)?;
        self.footer.tiles = self.tiles.write_to(&mut self.output)?;
        let footer = self.output.write_block(&to_record(&self.footer)?)?;
        self.output.append(&trailer(footer, self.used))?;
        self.output.commit()
    }
}
