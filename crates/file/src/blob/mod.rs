//! Large text and binary values: small enough to beat pages of a megabyte, yet read one at a time.
//!
//! A group's rows are cut into *pieces* (one large value, or a few small ones). Pieces that share text are compressed
//! together in a *frame*, and frames that share text form a *run* with a dictionary of its own. The rows keep their
//! order: a table says which frame holds each piece.

mod arrange;
mod assemble;
mod frame;
mod gather;
mod locate;
mod run;
mod topics;
mod values;

pub(crate) use arrange::{Arrangement, arrange};
pub(crate) use assemble::{TextReader, assemble, too_large_for_an_array};
pub(crate) use frame::FrameLengths;
pub(crate) use locate::{BlobMap, FrameEntry, FrameSpan};
pub(crate) use run::{EncodedRun, encode_run};
use tatami_codec::Compression;
pub(crate) use values::{BlobValues, can_be_blob, is_text};

/// How large the units are, and how hard the writer tries.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BlobSettings {
    pub frame_bytes: usize,
    pub run_bytes: usize,
    pub dictionary_bytes: usize,
    pub level: i32,
    /// Whether the text itself is searched for likenesses, and not only the addresses.
    pub sketches: bool,
}

impl BlobSettings {
    pub fn new(compression: Compression, run_bytes: Option<usize>) -> Self {
        let (frame_bytes, usual_run_bytes, dictionary_bytes, level, sketches) = match compression {
            Compression::Fast => (512 << 10, 4 << 20, 0, 1, false),
            Compression::Default => (64 << 10, 4 << 20, 256 << 10, 5, true),
            Compression::Small => (8 << 20, 8 << 20, 0, 9, true),
        };
        let run_bytes = run_bytes.unwrap_or(usual_run_bytes);
        Self { frame_bytes: run_bytes.min(frame_bytes), run_bytes, dictionary_bytes, level, sketches }
    }
}
