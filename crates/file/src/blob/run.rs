//! Compresses one run.

use tatami_runtime::{Error, Result};
use zstd::zstd_safe::{self, CCtx, CParameter};

use super::frame::pack_lengths;
use super::values::is_utf8_cut_at;
use super::{Arrangement, Settings, Values, dictionary};
use crate::layout::Part;
use crate::zstandard::{self, failure};

/// A run's dictionary and frames, back to back.
pub(crate) struct EncodedRun {
    pub bytes: Vec<u8>,
    pub dictionary: Part,
    pub frames: Vec<Part>,
}

pub(crate) fn encode_run(values: &Values, plan: &Arrangement, run: usize, settings: &Settings) -> Result<EncodedRun> {
    let (mut texts, mut heads) = (Vec::new(), Vec::new());
    for &frame in &plan.runs[run] {
        let (mut slices, mut lengths) = (Vec::new(), Vec::new());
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
    let dictionary = dictionary::choose(&texts, settings.dictionary_bytes);
    let mut bytes = if dictionary.is_empty() { Vec::new() } else { zstandard::compress(&dictionary, settings.level)? };
    let dictionary_part = Part::of(&bytes);
    let mut context = CCtx::create();
    context.set_parameter(CParameter::CompressionLevel(settings.level)).map_err(failure)?;
    if !dictionary.is_empty() {
        // With so much to match against, shorter matches save nothing and crowd out the longer ones.
        context.set_parameter(CParameter::MinMatch(6)).map_err(failure)?;
    }
    context.load_dictionary(&dictionary).map_err(failure)?;
    let mut frames = Vec::new();
    for (text, head) in texts.into_iter().zip(heads) {
        let mut compressed = Vec::with_capacity(zstd_safe::compress_bound(text.len()));
        context.compress2(&mut compressed, &text).map_err(failure)?;
        let start = bytes.len();
        bytes.extend_from_slice(&head);
        bytes.extend_from_slice(&compressed);
        frames.push(Part::of(&bytes[start..]));
    }
    Ok(EncodedRun { bytes, dictionary: dictionary_part, frames })
}
