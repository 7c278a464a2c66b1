//! Compresses one run.

use tatami_codec::words::{CodedText, WordEncoder};
use tatami_codec::zstandard::{Content, choose_dictionary, compress, with_compressor};
use tatami_runtime::{Error, Result};

use super::frame::pack_lengths;
use super::{Arrangement, BlobValues, FrameSettings};
use crate::layout::NextBlock;

/// A run's dictionary and frames, back to back.
pub(crate) struct EncodedRun {
    pub bytes: Vec<u8>,
    pub dictionary: NextBlock,
    pub frames: Vec<NextBlock>,
}

pub(crate) fn encode_run(
    values: &BlobValues,
    plan: &Arrangement,
    run: usize,
    words: Option<&WordEncoder>,
    settings: &FrameSettings,
) -> Result<EncodedRun> {
    // What each frame compresses: its text, or its codes and its spelling.
    let mut contents = Vec::new();
    let mut heads = Vec::new();
    for &frame in &plan.runs[run] {
        let mut slices = Vec::new();
        let mut lengths = Vec::new();
        for &piece in &plan.frames[frame] {
            values.visit(plan.pieces[piece].clone(), |value| {
                slices.extend(value);
                lengths.push(value.map(<[u8]>::len));
            });
        }
        // Arrays from other languages arrive unchecked, and a reader would refuse the file.
        if values.is_text() && slices.iter().any(|slice| simdutf8::basic::from_utf8(slice).is_err()) {
            return Err(Error::input("a text value is not UTF-8").with_hint("give the column a binary type"));
        }
        match words {
            Some(words) => {
                let mut coded = CodedText::default();
                words.encode(slices, &mut coded);
                contents.extend([coded.codes, coded.spelled]);
            }
            None => contents.push(slices.concat()),
        }
        heads.push(pack_lengths(&lengths));
    }
    let contents: Vec<&[u8]> = contents.iter().map(Vec::as_slice).collect();
    let dictionary = choose_dictionary(&contents, settings.dictionary_bytes);
    let mut bytes = if dictionary.is_empty() { Vec::new() } else { compress(&dictionary, settings.level)? };
    let dictionary_part = NextBlock::of(&bytes);
    let content = if words.is_some() { Content::WordCodes } else { Content::Text };
    let mut frames = Vec::new();
    let longest = contents.iter().map(|content| content.len()).max().unwrap_or(0);
    with_compressor(&dictionary, settings.level, content, longest, |compress| {
        for (contents, head) in contents.chunks(if words.is_some() { 2 } else { 1 }).zip(heads) {
            let start = bytes.len();
            bytes.extend_from_slice(&head);
            for content in contents {
                bytes.extend_from_slice(&compress(content)?);
            }
            frames.push(NextBlock::of(&bytes[start..]));
        }
        Ok(())
    })?;
    Ok(EncodedRun { bytes, dictionary: dictionary_part, frames })
}
