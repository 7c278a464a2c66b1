//! Copies a file without some of its sections, so that it can be given others.

use std::ops::Range;

use tatami_runtime::{Error, Resources, Result};
use tatami_storage::{Output, Paged};

use super::Reader;
use crate::layout::{Footer, HEADER_BYTES, header};
use crate::write::Tiles;
use crate::{Closing, SectionId};

/// How many bytes are read at a time: enough to hide a round trip, and little memory.
const STEP: usize = 8 << 20;

fn steps(all: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    all.clone().step_by(STEP).map(move |start| start..all.end.min(start.saturating_add(STEP as u64)))
}

impl Reader {
    /// Writes everything but the sections `replaced` to `output`; the caller has to add each of those. The rows keep
    /// their bytes, and so their checksums and the features that they use.
    pub fn copy_without(&self, replaced: &[SectionId], mut output: Output, resources: &Resources) -> Result<Closing> {
        let file = &self.0.file;
        let footer = self.footer();
        if footer.groups_end < HEADER_BYTES {
            return self.placed(Err(Error::corrupt("the footer is damaged")));
        }
        let sections = [&footer.section_ids(), replaced].concat();
        output.append(&header(&sections))?;
        for step in steps(HEADER_BYTES..footer.groups_end) {
            resources.cancel.check()?;
            output.append(&file.object.read_range(step)?)?;
        }
        let summary = file.block(footer.summary)?.into();
        let mut tiles = Tiles::new(resources);
        file.blocks(&footer.tiles)?.iter().try_for_each(|tile| tiles.push(tile))?;
        let bare = Footer { sections: Vec::new(), ..footer.clone() };
        let mut closing = Closing::new(output, bare, summary, tiles, sections);
        closing.require(self.features());
        for section in footer.sections.iter().filter(|section| !replaced.contains(&section.id)) {
            let body = Paged::new(file.object.clone(), section.body)?;
            closing.add_section(section.id, |copy| {
                steps(0..body.len()).try_for_each(|step| Ok::<_, Error>(copy.write_all(&body.read(step)?)?))?;
                Ok(section.head.clone())
            })?;
        }
        Ok(closing)
    }
}
