//! Copies a file without its search section, so that it can be given another.

use std::ops::Range;

use tatami_runtime::{Error, Resources, Result};
use tatami_storage::{Output, Paged};

use super::Reader;
use crate::layout::{Footer, HEADER_BYTES, header};
use crate::write::Tiles;
use crate::{Closing, SectionKind};

const STEP: usize = 8 << 20;

fn steps(all: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    all.clone().step_by(STEP).map(move |start| start..all.end.min(start.saturating_add(STEP as u64)))
}

impl Reader {
    /// Writes everything but the search section to `output`. The rows keep their bytes, and so their checksums.
    pub fn copy_columns(&self, mut output: Output, with_index: bool, resources: &Resources) -> Result<Closing> {
        let (file, footer) = (&self.0.file, self.footer());
        if footer.groups_end < HEADER_BYTES {
            return self.placed(Err(Error::corrupt("the footer is damaged")));
        }
        output.append(&header(with_index))?;
        for step in steps(HEADER_BYTES..footer.groups_end) {
            resources.cancel.check()?;
            output.append(&file.object.read_range(step)?)?;
        }
        let summary = file.block(footer.summary)?.into();
        let mut tiles = Tiles::new(resources);
        file.blocks(&footer.tiles)?.iter().try_for_each(|tile| tiles.push(tile))?;
        let bare = Footer { sections: Vec::new(), ..footer.clone() };
        let mut closing = Closing::new(output, bare, summary, tiles, with_index);
        for section in footer.sections.iter().filter(|section| section.kind != SectionKind::Search.code()) {
            let body = Paged::new(file.object.clone(), section.body)?;
            closing.append_section(section.kind, section.field, |copy| {
                steps(0..body.len()).try_for_each(|step| Ok::<_, Error>(copy.write_all(&body.read(step)?)?))?;
                Ok(section.head.clone())
            })?;
        }
        Ok(closing)
    }
}
