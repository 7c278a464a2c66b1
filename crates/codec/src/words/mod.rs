//! Text as codes for its words, which zstd then compresses well even in small frames.
//!
//! Any bytes are cut into *tokens*: words, and the separators between them. A single space between two words is left
//! out. A chunk's *vocabulary* gives its common tokens, and common pairs of them, codes of one or two bytes. Every other
//! token is *spelled* out, apart from the codes, since letters and codes compress best each by themselves.
//!
//! `docs/encodings.md` has the bytes.

mod decode;
mod encode;
#[cfg(test)]
mod tests;
mod token;
mod vocabulary;

pub use decode::{DecodeBuffers, WordDecoder};
pub use encode::WordEncoder;

/// Stands for the next spelled text.
const SPELLED_CODE: u16 = 0;
/// Stands for no text.
const EMPTY_CODE: u16 = 1;
/// The vocabulary lists the tokens from this code on.
const FIRST_FREE_CODE: usize = 2;
const MAX_CODES: usize = 1 << 16;

/// Some text, coded.
#[derive(Default)]
pub struct CodedText {
    /// A code for each token.
    pub codes: Vec<u8>,
    /// The tokens that are not in the vocabulary, each after a byte of its length.
    pub spelled: Vec<u8>,
}
