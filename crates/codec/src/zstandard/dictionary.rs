//! Chooses a dictionary: the passages that the most frames have in common.
//!
//! A *mark* is a fingerprint at some offset of a frame. A passage is worth as much as its marks occur in other frames.
//! The best is taken, its marks then count for nothing, and so on. The sizes below are rules of thumb.

use std::collections::BinaryHeap;
use std::ops::Range;

use super::sketch::fingerprints;

/// How many bytes a fingerprint covers.
const WINDOW: usize = 16;
const BYTES_PER_MARK: usize = 32;
/// Passages are chosen this much at a time. Shorter ones break up long matches.
const PASSAGE_BYTES: usize = 4096;
/// What is kept around the shared marks of a candidate.
const MARGIN: usize = 8;
/// Counted on top of a passage's length, so that a scrap with one mark does not win.
const PASSAGE_COST: usize = 64;
/// A dictionary is at most one in this many bytes of its text, since it must be stored too.
const TEXT_PER_DICTIONARY_BYTE: usize = 8;
/// zstd would take a dictionary that starts so for one of its own making.
const ZSTD_DICTIONARY_MAGIC: [u8; 4] = 0xEC30_A437_u32.to_le_bytes();

/// A fingerprint, as its slot in the table of [`Spread`]s, and its offset in its frame.
#[derive(Clone, Copy)]
struct Mark {
    slot: u32,
    offset: u32,
}

/// How many frames have a fingerprint, and the last that did.
#[derive(Clone, Copy)]
struct Spread {
    frames: u16,
    last: u16,
}

/// The marks of some frames, each once a frame, cut into candidates.
struct MarkSurvey {
    spreads: Vec<Spread>,
    marks: Vec<Mark>,
    /// Each one's frame and marks.
    candidates: Vec<(usize, Range<usize>)>,
}

impl MarkSurvey {
    fn of(frames: &[&[u8]], bytes: usize) -> Self {
        let slot_bits = (2 * bytes / BYTES_PER_MARK).next_power_of_two().ilog2().clamp(8, 22);
        let mut spreads = vec![Spread { frames: 0, last: u16::MAX }; 1 << slot_bits];
        let mut found = Vec::with_capacity(bytes / BYTES_PER_MARK);
        let mut candidates = Vec::new();
        for ((frame, text), stamp) in frames.iter().enumerate().zip(0..u16::MAX) {
            let first = found.len();
            fingerprints::<WINDOW, BYTES_PER_MARK>(text, |offset, print| {
                found.push(Mark { slot: print >> (32 - slot_bits), offset })
            });
            // Without a branch, so that the table's cache misses overlap.
            let mut kept = first;
            for at in first..found.len() {
                let spread = &mut spreads[found[at].slot as usize];
                let is_new = std::mem::replace(&mut spread.last, stamp) != stamp;
                spread.frames += u16::from(is_new);
                found[kept] = found[at];
                kept += usize::from(is_new);
            }
            found.truncate(kept);
            let mut start = first;
            while start < kept {
                let limit = found[start].offset as usize + PASSAGE_BYTES;
                let end = start + found[start..].partition_point(|mark| (mark.offset as usize) < limit);
                candidates.push((frame, start..end));
                start = end;
            }
        }
        Self { spreads, marks: found, candidates }
    }

    /// What a candidate would save for each byte, and the bytes of its frame that do it.
    fn appraise(&self, candidate: usize) -> (usize, Range<usize>) {
        let marks = &self.marks[self.candidates[candidate].1.clone()];
        let others = |mark: &Mark| usize::from(self.spreads[mark.slot as usize].frames.saturating_sub(1));
        let mut shared = marks.iter().filter(|mark| others(mark) > 0).map(|mark| mark.offset as usize);
        let Some(first) = shared.next() else { return (0, 0..0) };
        let bytes = first.saturating_sub(MARGIN)..shared.next_back().unwrap_or(first) + WINDOW + MARGIN;
        ((marks.iter().map(others).sum::<usize>() << 16) / (bytes.len() + PASSAGE_COST), bytes)
    }

    /// Makes a candidate's marks worthless to the others.
    fn cover(&mut self, candidate: usize) {
        for mark in &self.marks[self.candidates[candidate].1.clone()] {
            self.spreads[mark.slot as usize].frames = 0;
        }
    }
}

/// At most `capacity` bytes to compress each of `frames` against; none if that would not pay.
pub fn choose_dictionary(frames: &[&[u8]], capacity: usize) -> Vec<u8> {
    let bytes = frames.iter().map(|frame| frame.len()).sum();
    let capacity = capacity.min(bytes / TEXT_PER_DICTIONARY_BYTE);
    if capacity == 0 || frames.len() < 3 {
        return Vec::new();
    }
    let mut survey = MarkSurvey::of(frames, bytes);
    let mut best: BinaryHeap<_> = (0..survey.candidates.len()).map(|at| (survey.appraise(at).0, at)).collect();
    let mut chosen = Vec::new();
    let mut size = 0;
    while let Some((_, candidate)) = best.pop() {
        // Worth falls as others are chosen, so a candidate that is still ahead when appraised anew is the best.
        let (worth, bytes) = survey.appraise(candidate);
        if best.peek().is_some_and(|next| next.0 > worth) {
            best.push((worth, candidate));
            continue;
        }
        size += bytes.len();
        if worth == 0 || size > capacity {
            break;
        }
        survey.cover(candidate);
        chosen.push((survey.candidates[candidate].0, bytes.start, bytes.end));
    }
    chosen.sort_unstable();
    let mut dictionary = Vec::new();
    let mut last = (0, 0);
    for (frame, start, end) in chosen {
        let end = end.min(frames[frame].len());
        let start = if last.0 == frame { start.max(last.1).min(end) } else { start };
        dictionary.extend_from_slice(&frames[frame][start..end]);
        last = (frame, end);
    }
    if dictionary.starts_with(&ZSTD_DICTIONARY_MAGIC) {
        dictionary.remove(0);
    }
    dictionary
}
