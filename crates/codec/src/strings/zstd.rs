//! Lengths, then a page's bytes in zstd frames. Reading one value costs as much as reading its frames.
//!
//! Short frames keep that cheap, and a dictionary in the shared piece wins back what they lose.

use std::ops::Range;
use std::sync::Arc;

use tatami_runtime::Result;

use super::plain::write_lengths;
use super::{DecodeStrings, StringBuffer, StringDecoder};
use crate::cascade::blocks::QUICK_BYTES;
use crate::cascade::{Offer, Pick, SharedPieceReader, TrialInput};
use crate::numbers::{NumberDecoder, spans};
use crate::options::{Compression, MAX_PAGE_BYTES};
use crate::wire::{PageInput, Put, ensure};
use crate::zstandard::{self, Content, choose_dictionary, with_compressor};

// But for the limit of a dictionary, which is in the format, these are rules of thumb.

/// Strings shorter than this are names and labels, which are fetched a few at a time and must come quickly.
const SHORT: usize = 96;
/// The read cost of decompressing a whole frame to reach one such string, in bytes for each row.
const SHORT_READ_COST: f64 = 2.0;
/// The text in a frame that has a dictionary.
const FRAME_BYTES: usize = 32 << 10;

const MAX_DICTIONARY_BYTES: usize = 1 << 20;
const DICTIONARY_BYTES: usize = 256 << 10;
/// Strings shorter than this count as short columns, whose shared piece must be quick to fetch.
const LONG: usize = 200;
/// A dictionary pays from about this much text on.
const MIN_TEXT_FOR_DICTIONARY: usize = 512 << 10;
/// It is chosen from about this much text.
const SURVEYED_BYTES: usize = 4 << 20;
/// A dictionary seldom leaves less than this share of the size, so it is not tried where that would still lose.
const BEST_FRACTION: f64 = 0.8;

pub fn offer<'a>(trial: TrialInput<'a, &[u8]>) -> Result<Option<Offer<'a>>> {
    // At a few bits a value a dictionary has won, and zstd has had its turn on the codes.
    if trial.bytes < 256 * trial.stream.page_count() || trial.to_beat < trial.stream.values.len() as f64 / 2.0 {
        return Ok(None);
    }
    let Some(whole_pages) = in_frames(trial, MAX_PAGE_BYTES, Vec::new())? else { return Ok(None) };
    let wants_whole_pages = trial.context.compression != Compression::Default || trial.context.read_once;
    let could_win = whole_pages.price() * BEST_FRACTION < trial.to_beat && !trial.is_mostly_prefixes();
    if wants_whole_pages || trial.bytes < MIN_TEXT_FOR_DICTIONARY || !could_win {
        return Ok(Some(whole_pages));
    }
    let step = trial.bytes.div_ceil(SURVEYED_BYTES);
    let surveyed: Vec<Vec<u8>> = trial.stream.pages().step_by(step).map(<[_]>::concat).collect();
    let frames: Vec<&[u8]> = surveyed.iter().flat_map(|page| page.chunks(FRAME_BYTES)).collect();
    let mut dictionary = choose_dictionary(&frames, DICTIONARY_BYTES);
    let stored = zstandard::compress(&dictionary, 1)?.len();
    if stored > QUICK_BYTES && trial.mean_length() < LONG {
        dictionary = choose_dictionary(&frames, dictionary.len() * QUICK_BYTES / stored);
    }
    in_frames(trial, FRAME_BYTES, dictionary)
}

fn in_frames<'a>(trial: TrialInput<'a, &[u8]>, frame_bytes: usize, dictionary: Vec<u8>) -> Result<Option<Offer<'a>>> {
    let (level, read_cost) = match trial.context.compression {
        Compression::Fast => (1, 0.0),
        Compression::Default => (5, SHORT_READ_COST),
        Compression::Small => (13, SHORT_READ_COST),
    };
    let read_cost = if trial.mean_length() < SHORT {
        read_cost * trial.context.read_cost_weight() * trial.context.single_value_weight
    } else {
        0.0
    };
    let mut stored_dictionary = Vec::new();
    zstandard::put(&dictionary, level, &mut stored_dictionary)?;
    trial.sampled(move |stream, sink| {
        sink.shared.put_size(frame_bytes);
        sink.shared.put_size(dictionary.len());
        sink.shared.extend_from_slice(&stored_dictionary);
        write_lengths(stream, trial.context, sink)?;
        sink.read_cost += read_cost * stream.values.len() as f64;
        with_compressor(&dictionary, level, Content::Text, frame_bytes, |compress| {
            for (page, out) in stream.zip(sink) {
                let mut write = |text: &[u8]| {
                    let mut frames = text.chunks(frame_bytes);
                    frames.try_for_each(|plain| compress(plain).map(|frame| zstandard::put_smaller(plain, &frame, out)))
                };
                match page {
                    [value] => write(value)?,
                    _ => write(&page.concat())?,
                }
            }
            Ok(())
        })
    })
}

pub fn open(piece: &mut SharedPieceReader) -> Result<StringDecoder> {
    let frame_bytes = piece.input.size(MAX_PAGE_BYTES)?;
    let length = piece.input.size(MAX_DICTIONARY_BYTES)?;
    ensure(frame_bytes > 0, "a frame holds nothing")?;
    let mut dictionary = Vec::new();
    zstandard::take(&mut piece.input, length, None, &mut dictionary)?;
    piece.memory += length;
    let dictionary = (length > 0).then(|| Arc::new(dictionary));
    StringDecoder::new(Zstd { frame_bytes, dictionary, lengths: NumberDecoder::open(piece)? })
}

struct Zstd {
    frame_bytes: usize,
    dictionary: Option<Arc<Vec<u8>>>,
    lengths: NumberDecoder,
}

impl DecodeStrings for Zstd {
    fn read(&self, input: &mut PageInput, pick: Pick, out: &mut StringBuffer) -> Result<()> {
        let (lengths, total) = self.lengths.lengths(input, pick.count)?;
        let mut frames = (0..total).step_by(self.frame_bytes).map(|start| start..total.min(start + self.frame_bytes));
        let dictionary = self.dictionary.as_ref();
        let Some(rows) = pick.rows else {
            out.end_values(out.data.len(), &lengths);
            return frames.try_for_each(|frame| zstandard::take(input, frame.len(), dictionary, &mut out.data));
        };
        // The frame that was decompressed last, and the range of the page's text that it is.
        let mut text = Vec::new();
        let mut held = 0..0;
        for Range { mut start, end } in spans(&lengths, rows) {
            while start < end {
                while held.end <= start
                    && let Some(frame) = frames.next()
                {
                    text.clear();
                    if frame.contains(&start) {
                        zstandard::take(input, frame.len(), dictionary, &mut text)?;
                    } else {
                        input.counted()?;
                    }
                    held = frame;
                }
                out.data.extend_from_slice(&text[start - held.start..end.min(held.end) - held.start]);
                start = held.end;
            }
            out.end_value();
        }
        frames.try_for_each(|_| input.counted().map(drop))
    }
}
