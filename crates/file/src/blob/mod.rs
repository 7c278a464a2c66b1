//! Large text and binary values: small enough to beat pages of a megabyte, yet read one at a time.
//!
//! A group's rows are cut into *pieces* (one large value, or a few small ones). Pieces that share text are compressed
//! together in a *frame*, and frames that share text form a *run* with a dictionary of its own. The rows keep their
//! order: a table says which frame holds each piece. Where it pays, frames hold codes for words in place of the text.

mod arrange;
mod assemble;
mod frame;
mod gather;
mod locate;
mod run;
mod settings;
mod topics;
mod values;
mod words;

pub(crate) use arrange::{Arrangement, arrange};
pub(crate) use assemble::{TextReader, assemble, too_large_for_an_array};
pub(crate) use frame::{FrameLengths, with_text};
pub(crate) use locate::{BlobMap, FrameEntry, FrameSpan};
pub(crate) use run::{EncodedRun, encode_run};
pub(crate) use settings::{BlobSettings, FrameSettings};
pub(crate) use values::{BlobValues, can_be_blob, is_text};
pub(crate) use words::{WordTrial, try_words};
