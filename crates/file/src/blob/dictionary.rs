//! Chooses a run's dictionary: the passages that the most frames have in common.

use std::collections::BinaryHeap;
use std::ops::Range;

use super::sketch::marks;
use crate::layout::narrow;

const WINDOW: usize = 16;
const SEGMENT_BYTES: usize = 1024;
const MARGIN: usize = 8;
const TABLE_BITS: u32 = 20;
const ZSTD_DICTIONARY_MAGIC: [u8; 4] = 0xEC30_A437_u32.to_le_bytes();

struct Segment {
    frame: usize,
    marks: Range<usize>,
}

pub(super) fn choose(frames: &[Vec<u8>], capacity: usize) -> Vec<u8> {
    if capacity == 0 || frames.len() < 3 {
        return Vec::new();
    }
    // For each fingerprint, how many frames have it, and the last that did.
    let mut spread = vec![(0u16, u16::MAX); 1 << TABLE_BITS];
    let mut found: Vec<(u32, u32)> = Vec::new();
    let mut segments: Vec<Segment> = Vec::new();
    for ((frame, text), stamp) in frames.iter().enumerate().zip(0..u16::MAX) {
        let mut segment_end = 0;
        marks::<WINDOW, 16>(text, |place, print| {
            let slot = print >> (32 - TABLE_BITS);
            let (count, last) = &mut spread[slot as usize];
            if std::mem::replace(last, stamp) != stamp {
                *count += 1;
                match segments.last_mut() {
                    Some(segment) if place < segment_end => segment.marks.end += 1,
                    _ => {
                        segments.push(Segment { frame, marks: found.len()..found.len() + 1 });
                        segment_end = place + SEGMENT_BYTES;
                    }
                }
                found.push((slot, narrow(place)));
            }
        });
    }
    let appraise = |segment: &Segment, spread: &[(u16, u16)]| {
        let (mut gain, mut start, mut end) = (0, usize::MAX, 0);
        for &(slot, place) in &found[segment.marks.clone()] {
            let others = usize::from(spread[slot as usize].0.saturating_sub(1));
            if others > 0 {
                (gain, start, end) = (gain + others, start.min(place as usize), place as usize);
            }
        }
        let bytes = start.saturating_sub(MARGIN)..frames[segment.frame].len().min(end + WINDOW + MARGIN);
        ((gain << 16) / (bytes.len() + 64), bytes)
    };
    let mut best: BinaryHeap<_> =
        segments.iter().enumerate().map(|(at, segment)| (appraise(segment, &spread).0, at)).collect();
    let (mut chosen, mut size) = (Vec::new(), 0);
    while let Some((_, at)) = best.pop() {
        // Worth only falls as others are chosen, so a segment that is still ahead when appraised anew is the best.
        let (worth, bytes) = appraise(&segments[at], &spread);
        if best.peek().is_some_and(|next| next.0 > worth) {
            best.push((worth, at));
            continue;
        }
        size += bytes.len();
        if worth == 0 || size > capacity {
            break;
        }
        found[segments[at].marks.clone()].iter().for_each(|&(slot, _)| spread[slot as usize].0 = 0);
        chosen.push((segments[at].frame, bytes.start, bytes.end));
    }
    chosen.sort_unstable();
    let (mut dictionary, mut last) = (Vec::new(), (0, 0));
    for (frame, start, end) in chosen {
        let start = if last.0 == frame { start.max(last.1).min(end) } else { start };
        dictionary.extend_from_slice(&frames[frame][start..end]);
        last = (frame, end);
    }
    if dictionary.starts_with(&ZSTD_DICTIONARY_MAGIC) {
        dictionary.remove(0);
    }
    dictionary
}
