//! Reads an index back term by term, as its writer was given it.
#![expect(clippy::cast_possible_truncation, reason = "offsets are within a buffer")]

use std::collections::VecDeque;

use tatami_runtime::Result;
use tatami_storage::{Paged, View};

use super::list_reader::ListReader;
use super::pairs::MARK;
use super::{BodyRegion, IndexHead, PADDING, PostingList, Postings, TermDictionary, TermInfo, damaged};

/// How many bytes of lists are read at a time. A rule of thumb: a merge holds this much for each index and thread.
const READ_AHEAD: u64 = 1 << 20;

pub(crate) struct TermStream<'a> {
    head: &'a IndexHead,
    paged: &'a Paged,
    view: View,
    next_block: u64,
    /// The rest of the block that was read last.
    waiting: VecDeque<(Vec<u8>, TermInfo)>,
    /// Where to start, until the first term has been reached.
    from: Option<Vec<u8>>,
    term: Vec<u8>,
    info: TermInfo,
    /// Lists are read past the cache, since they are needed once.
    lists: Vec<u8>,
    lists_offset: u64,
    /// No list that will be asked for lies past this.
    lists_end: u64,
    reader: ListReader,
}

impl<'a> TermStream<'a> {
    /// Stands before the first term that is `from` or later. Terms up to `to` are read ahead.
    pub(crate) fn new(head: &'a IndexHead, paged: &'a Paged, from: &[u8], to: &[u8]) -> Result<Self> {
        let view = paged.view();
        let dictionary = TermDictionary::new(head, &view);
        let next_block = dictionary.first_block(from)?;
        let all = head.range(BodyRegion::Lists).end;
        let lists_end = dictionary.lists_after(to)?.map_or(all, |end| end.min(all));
        Ok(Self {
            head,
            paged,
            view,
            next_block,
            waiting: VecDeque::new(),
            from: Some(from.into()),
            term: Vec::new(),
            info: TermInfo::default(),
            lists: Vec::new(),
            lists_offset: 0,
            lists_end,
            reader: ListReader::default(),
        })
    }

    /// Moves to the next term, if there is one.
    pub(crate) fn advance(&mut self) -> Result<bool> {
        let dictionary = TermDictionary::new(self.head, &self.view);
        while self.waiting.is_empty() && self.next_block < dictionary.blocks() {
            dictionary.read_ahead(self.next_block)?;
            dictionary.visit_block(self.next_block, |term, info| {
                if self.from.as_deref().is_none_or(|from| term >= from) {
                    self.waiting.push_back((term.into(), info));
                }
            })?;
            self.next_block += 1;
        }
        let Some((term, info)) = self.waiting.pop_front_if(|(term, _)| term.first() != Some(&MARK)) else {
            return Ok(false);
        };
        if self.from.take().is_none() && (term <= self.term || info.offset != self.info.end()) {
            return Err(damaged("the dictionary"));
        }
        self.term = term;
        self.info = info;
        Ok(true)
    }

    pub(crate) fn term(&self) -> &[u8] {
        &self.term
    }

    /// Shows the term's postings to `visit`, a piece at a time.
    pub(crate) fn read(&mut self, visit: &mut dyn FnMut(Postings)) -> Result<()> {
        let info = self.info;
        let end = info.positions_range().end;
        if info.offset < self.lists_offset || end > self.lists_offset + self.lists.len() as u64 {
            let ahead = info.offset.saturating_add(READ_AHEAD).min(self.lists_end + PADDING as u64);
            self.lists = self.paged.read(info.offset..end.max(ahead))?;
            self.lists_offset = info.offset;
        }
        let bytes = &self.lists[(info.offset - self.lists_offset) as usize..(end - self.lists_offset) as usize];
        let list = PostingList::read(bytes, info, self.head.shape)?;
        self.reader.read(&list, Some(&bytes[info.postings_bytes as usize..]), visit)
    }
}
