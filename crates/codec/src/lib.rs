//! Arrow arrays to bytes and back, as pure functions.
//!
//! The rows of one column in one row group are a *chunk*. [`encode_chunk`] cuts a chunk into *pages* at row
//! boundaries, and sets apart a *shared piece* that names the encodings and holds what the pages have in common
//! (dictionaries, symbol tables). A [`ChunkDecoder`] is made from the shared piece alone, and then reads any of the
//! pages, whole or only chosen rows. A page holds every leaf of its rows, so a nested column looks like any other. A
//! dictionary too large for the shared piece lies in an *annex*, of which the decoder asks for what it needs.
//!
//! ```
//! use std::sync::Arc;
//! use arrow::array::{ArrayRef, StringArray};
//! use tatami_codec::{ChunkDecoder, EncodeOptions, StoredPage, encode_chunk};
//!
//! let column: ArrayRef = Arc::new(StringArray::from(vec!["en", "de", "en"]));
//! let chunk = encode_chunk(&[column.clone()], &EncodeOptions::default())?;
//! let decoder = ChunkDecoder::new(column.data_type(), &chunk.shared, chunk.pages[0].raw_bytes)?;
//! let page = StoredPage { bytes: &chunk.pages[0].bytes, rows: 3, selection: Some(&[1]) };
//! assert_eq!(&decoder.decode(&[page], &|bytes| Ok(chunk.annex[bytes].to_vec()))?, &column.slice(1, 1));
//! # Ok::<(), tatami_runtime::Error>(())
//! ```
//!
//! `docs/encodings.md` gives the byte layouts, and `docs/glossary.md` the terms. Each module uses only those listed
//! after it:
//!
//! - `fit`: when a row group must end for its columns to fit their types.
//! - `chunk`: arrays of any type to streams of numbers and strings, and back.
//! - `strings`, then `numbers`: the encodings of those streams, one to a file.
//! - `cascade`: the trial that chooses among encodings, and what those of both kinds share.
//! - `words`: large text as codes for its words. The `file` crate calls it, for values that it stores in frames.
//! - `size`, `nesting`, `types`: what Arrow's arrays hold. `zstandard`, `wire`, `options`, `report`: the basics.

mod cascade;
mod chunk;
mod fit;
mod nesting;
mod numbers;
mod options;
mod report;
mod size;
mod strings;
mod types;
mod wire;
pub mod words;
pub mod zstandard;

pub use chunk::combine::{MergedDictionaries, concat, interleave};
pub use chunk::{ChunkBytes, ChunkDecoder, EncodedPage, StoredPage, encode_chunk};
pub use fit::ChunkFit;
pub use options::{Compression, EncodeOptions, MAX_PAGE_BYTES, MAX_PAGE_ROWS};
pub use report::{Candidate, Trial};
pub use size::{list_items, raw_bytes};
pub use types::{MAX_NESTING, check_type};
pub use wire::ReadAnnex;
