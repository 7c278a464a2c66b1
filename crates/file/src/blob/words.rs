//! Decides whether a chunk's text is stored as word codes, by trying both ways on a sample.

use tatami_codec::words::{CodedText, WordEncoder};
use tatami_codec::zstandard::compress;
use tatami_runtime::Result;

use super::{BlobSettings, BlobValues, FrameSettings};

/// With less text, a vocabulary costs more than it saves.
const MIN_TEXT_BYTES: usize = 512 << 10;
/// The vocabulary is learnt from pieces of this size. They are short because rare words come in bursts.
const PIECE_BYTES: usize = 1 << 10;
/// At least this much of the text is counted, if there is that much.
const MIN_LEARNT_BYTES: usize = 4 << 20;
/// The trial compresses so many stretches of the text.
const STRETCHES: usize = 8;
const STRETCH_BYTES: usize = 64 << 10;
/// Text whose tokens average more bytes than this is not made of words: it is base64, say, or a script without spaces.
const MAX_MEAN_TOKEN_BYTES: usize = 10;
/// Codes that zstd leaves at over this percentage of their size hardly repeat, and so gain little from large frames.
/// English Wikipedia is at 73 to 79, and manuals and source code at 40 to 61.
const PROSE_PERCENT: usize = 68;

/// The result of a trial.
pub(crate) struct WordTrial {
    /// Set if words won.
    pub encoder: Option<WordEncoder>,
    /// The stored form of its vocabulary.
    pub vocabulary: Vec<u8>,
    /// The settings that suit the winner.
    pub frames: FrameSettings,
    /// The sizes that the sample suggests for the chunk as text and as words, if both were tried.
    pub estimates: Option<[usize; 2]>,
}

pub(crate) fn try_words(values: &BlobValues, settings: &BlobSettings) -> Result<WordTrial> {
    let as_it_is = WordTrial { encoder: None, vocabulary: Vec::new(), frames: settings.text, estimates: None };
    let Some(words) = settings.words else { return Ok(as_it_is) };
    let level = words.prose.level;
    let mut pieces = Vec::new();
    values.visit(0..values.rows(), |value| pieces.extend(value.unwrap_or_default().chunks(PIECE_BYTES)));
    let bytes: usize = pieces.iter().map(|piece| piece.len()).sum();
    if bytes < MIN_TEXT_BYTES {
        return Ok(as_it_is);
    }
    let stretches: Vec<Vec<u8>> = pieces.chunks(pieces.len().div_ceil(STRETCHES)).map(stretch_from).collect();
    let sampled: usize = stretches.iter().map(Vec::len).sum();
    if stretches.iter().map(|stretch| WordEncoder::count_tokens(stretch)).sum::<usize>() * MAX_MEAN_TOKEN_BYTES
        < sampled
    {
        return Ok(as_it_is);
    }

    let scale = (bytes / MIN_LEARNT_BYTES).clamp(1, words.learnt_one_in);
    let encoder = WordEncoder::learn(&pieces.into_iter().step_by(scale).collect::<Vec<_>>(), scale, words.paired);
    let vocabulary = encoder.vocabulary(level)?;
    let mut as_text = 0;
    let mut as_words = 0;
    let mut coded_bytes = 0;
    for stretch in &stretches {
        let mut coded = CodedText::default();
        encoder.encode([&stretch[..]], &mut coded);
        as_text += compress(stretch, settings.text.level)?.len();
        as_words += compress(&coded.codes, level)?.len() + compress(&coded.spelled, level)?.len();
        coded_bytes += coded.codes.len() + coded.spelled.len();
    }
    let frames = if as_words * 100 > coded_bytes * PROSE_PERCENT { words.prose } else { words.repetitive };
    let as_text = as_text * bytes / sampled;
    let as_words = as_words * bytes / sampled + vocabulary.len();
    let estimates = Some([as_text, as_words]);
    if as_words * 100 > as_text * (100 - words.min_saving_percent) {
        return Ok(WordTrial { estimates, ..as_it_is });
    }
    Ok(WordTrial { encoder: Some(encoder), vocabulary, frames, estimates })
}

/// The first of `pieces`, end to end.
fn stretch_from(pieces: &[&[u8]]) -> Vec<u8> {
    let mut stretch = Vec::new();
    for piece in pieces {
        if stretch.len() >= STRETCH_BYTES {
            break;
        }
        stretch.extend_from_slice(piece);
    }
    stretch
}
