//! Joining a capture that the crawler wrote as a first segment and `continuation` records.

use bytes::Bytes;

use super::framing::{KEPT_BYTES, Record, RecordState};
use super::headers::field;
use crate::read::ReadContext;
use crate::read::chunks::MAX_RECORD_BYTES;

/// How many captures may wait for segments at once. Past it, the oldest is taken as it is. A rule of thumb.
const MAX_WAITING: usize = 256;

/// A capture that lacks segments.
struct PartialCapture {
    id: Vec<u8>,
    number: u64,
    head: Bytes,
    content: Vec<u8>,
    next_segment: u64,
    is_too_long: bool,
}

impl PartialCapture {
    fn into_record(self) -> Record {
        let state = if self.is_too_long { RecordState::TooLong } else { RecordState::Whole };
        Record { number: self.number, head: self.head, content: self.content.into(), state }
    }
}

#[derive(Default)]
pub(super) struct Segments {
    waiting: Vec<PartialCapture>,
}

fn segment_number(record: &Record) -> Option<u64> {
    str::from_utf8(field(&record.head, "WARC-Segment-Number")?).ok()?.parse().ok()
}

impl Segments {
    pub fn is_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Takes a record, and gives one if it is whole.
    pub fn push(&mut self, record: Record, context: &ReadContext) -> Option<Record> {
        let Some(number) = segment_number(&record) else { return Some(record) };
        if number > 1 {
            let Some(place) = self.continued_by(&record) else {
                context.count("continuation records, read with their capture only if its file comes just before", 1);
                return None;
            };
            return self.append(place, &record);
        }
        let evicted = if self.waiting.len() == MAX_WAITING { self.give_up(context) } else { None };
        self.waiting.push(PartialCapture {
            id: field(&record.head, "WARC-Record-ID").unwrap_or_default().to_vec(),
            number: record.number,
            // A copy, so that the buffer around it is freed.
            head: Bytes::copy_from_slice(&record.head),
            content: Vec::new(),
            next_segment: 1,
            is_too_long: false,
        });
        self.grow(self.waiting.len() - 1, &record);
        evicted
    }

    /// The place of the capture whose next segment this is.
    pub fn continued_by(&self, record: &Record) -> Option<usize> {
        let origin = field(&record.head, "WARC-Segment-Origin-ID")?;
        let number = segment_number(record)?;
        self.waiting.iter().position(|partial| partial.id == origin && partial.next_segment == number)
    }

    /// Adds a segment, and gives the capture if that was its last.
    pub fn append(&mut self, place: usize, segment: &Record) -> Option<Record> {
        self.grow(place, segment);
        field(&segment.head, "WARC-Segment-Total-Length")?;
        Some(self.waiting.remove(place).into_record())
    }

    /// The oldest capture that still waits, as far as it goes.
    pub fn give_up(&mut self, context: &ReadContext) -> Option<Record> {
        if !self.is_waiting() {
            return None;
        }
        context.count("captures whose later segments are missing, read as far as they go", 1);
        Some(self.waiting.remove(0).into_record())
    }

    fn grow(&mut self, place: usize, segment: &Record) {
        let held: usize = self.waiting.iter().map(|partial| partial.content.len()).sum();
        let partial = &mut self.waiting[place];
        partial.next_segment += 1;
        partial.is_too_long |=
            matches!(segment.state, RecordState::TooLong) || held + segment.content.len() > MAX_RECORD_BYTES;
        if partial.is_too_long {
            partial.content.truncate(KEPT_BYTES);
            partial.content.extend(segment.content.iter().take(KEPT_BYTES - partial.content.len()));
            partial.content.shrink_to_fit();
        } else {
            partial.content.extend_from_slice(&segment.content);
        }
    }
}
