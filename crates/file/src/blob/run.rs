//! Compresses one run.

use tatami_codec::zstandard::{choose_dictionary, compress, with_compressor};
use tatami_runtime::{Error, Result};

use super::frame::pack_lengths;
use super::values::is_utf8_cut_at;
use super::{Arrangement, BlobSettings, BlobValues};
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
    settings: &BlobSettings,
) -> Result<EncodedRun> {
    let mut texts = Vec::new();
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
        let text = slices.concat();
        // Arrays from other languages arrive unchecked, and a reader would refuse the file.
        let ends = slices.iter().scan(0, |end, slice| {
            *end += slice.len();
            Some(*end)
        });
        if values.is_text() && !is_utf8_cut_at(&text, ends) {
            return Err(Error::input("a text value is not UTF-8").with_hint("give the column a binary type"));
        }
        texts.push(text);
        heads.push(pack_lengths(&lengths));
    }
    let texts: Vec<&[u8]> = texts.iter().map(Vec::as_slice).collect();
    let dictionary = choose_dictionary(&texts, settings.dictionary_bytes);
    let mut bytes = if dictionary.is_empty() { Vec::new() } else { compress(&dictionary, settings.level)? };
    let dictionary_part = NextBlock::of(&bytes);
    let mut frames = Vec::new();
    let longest = texts.iter().map(|text| text.len()).max().unwrap_or(0);
    with_compressor(&dictionary, settings.level, longest, |compress| {
        for (text, head) in texts.iter().zip(heads) {
            let start = bytes.len();
            bytes.extend_from_slice(&head);
            bytes.extend_from_slice(&compress(text)?);
            frames.push(NextBlock::of(&bytes[start..]));
        }
        Ok(())
    })?;
    Ok(EncodedRun { bytes, dictionary: dictionary_part, frames })
}
