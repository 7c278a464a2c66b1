//! An archive's records, in groups that threads read side by side.

use std::mem;

use tatami_runtime::Result;

use super::framing::{Record, WarcFramer};
use super::headers::field;
use super::segments::Segments;
use super::window::{ArchiveWindow, STEP_BYTES};
use crate::read::{InputSource, ReadContext};

/// A capture's `metadata` record comes within this many records after it. A rule of thumb.
const RELATED_RECORDS: usize = 2;

/// The files that come after an archive among the inputs.
pub(crate) type LaterFiles = Box<dyn Iterator<Item = Result<InputSource>> + Send>;

pub(super) struct Groups {
    /// `None` once the file has ended.
    framer: Option<WarcFramer>,
    later_files: LaterFiles,
    segments: Segments,
    /// The start of the next group.
    carried: Vec<Record>,
    context: ReadContext,
}

fn is_kind(record: &Record, kind: &str) -> bool {
    field(&record.head, "WARC-Type").is_some_and(|own| own.eq_ignore_ascii_case(kind.as_bytes()))
}

impl Groups {
    pub fn new(source: InputSource, later_files: LaterFiles, context: &ReadContext) -> Result<Self> {
        let framer = Some(WarcFramer::open(source, context)?);
        Ok(Self { framer, later_files, segments: Segments::default(), carried: Vec::new(), context: context.clone() })
    }

    fn next_group(&mut self) -> Result<Vec<Record>> {
        let mut group = mem::take(&mut self.carried);
        let mut bytes = 0;
        while let Some(framer) = &mut self.framer {
            self.context.resources.cancel.check()?;
            let Some(record) = framer.next()? else {
                self.framer = None;
                self.finish_segments(&mut group);
                break;
            };
            bytes += record.head.len() + record.content.len();
            group.extend(self.segments.push(record, &self.context));
            if bytes >= STEP_BYTES {
                // The last response waits for its metadata, which names its language.
                let tail = group.len().saturating_sub(RELATED_RECORDS);
                let last = (tail..group.len()).rfind(|&place| is_kind(&group[place], "response"));
                let cut = last.unwrap_or(group.len());
                if cut > 0 {
                    self.carried = group.split_off(cut);
                    break;
                }
            }
        }
        Ok(group)
    }

    /// Crawlers split a capture when their file is full, so its other segments start the files after this one.
    fn finish_segments(&mut self, group: &mut Vec<Record>) {
        // A file that cannot be read fails when its own turn comes.
        while self.segments.is_waiting()
            && let Some(Ok(source)) = self.later_files.next()
            && self.take_segments(source, group).unwrap_or(false)
        {}
        while let Some(record) = self.segments.give_up(&self.context) {
            group.push(record);
        }
    }

    /// Takes the segments that a later file starts with. `false` if it has none.
    fn take_segments(&mut self, source: InputSource, group: &mut Vec<Record>) -> Result<bool> {
        let mut framer = WarcFramer::new(ArchiveWindow::open(source, None)?, &self.context);
        let mut has_segments = false;
        while self.segments.is_waiting()
            && let Some(record) = framer.next()?
        {
            if let Some(place) = self.segments.continued_by(&record) {
                has_segments = true;
                group.extend(self.segments.append(place, &record));
            } else if !is_kind(&record, "warcinfo") {
                break;
            }
        }
        Ok(has_segments)
    }
}

impl Iterator for Groups {
    type Item = Result<Vec<Record>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_group().map(|group| (!group.is_empty()).then_some(group)).transpose()
    }
}
