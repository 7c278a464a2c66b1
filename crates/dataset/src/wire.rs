//! The messages that the machines of one job send each other. They are never stored.
//!
//! A message is [`MAGIC`], the version, its kind, and then its body in Postcard. Postcard does not describe itself, so
//! without the version a body of another release could be read as other numbers.

use serde::Serialize;
use serde::de::DeserializeOwned;
use tatami_runtime::{Error, Result};

const MAGIC: [u8; 4] = *b"TTMW";
/// Raise it when the body of any message changes, or when scores would no longer compare with the last version's.
const VERSION: u8 = 1;

/// What a message holds.
#[derive(Clone, Copy, Debug)]
#[repr(u8)]
pub enum MessageKind {
    /// A search request and its queries.
    Search = 1,
    /// The statistics of each query.
    Statistics = 2,
    /// The hits of each query.
    Hits = 3,
    /// An input that a worker is to add to a collection.
    PendingInput = 4,
    /// Rows that a worker is to read for a search for duplicates.
    DedupeTask = 5,
    /// A shuffled scan, for a worker that fetches its batches.
    ShuffledScan = 16,
}

impl MessageKind {
    /// A message of this kind.
    pub fn encode(self, body: &impl Serialize) -> Result<Vec<u8>> {
        let mut header = MAGIC.to_vec();
        header.extend([VERSION, self as u8]);
        postcard::to_extend(body, header).map_err(Error::internal)
    }

    /// The body of `message`, which must be of this kind and this version.
    pub fn decode<T: DeserializeOwned>(self, message: &[u8]) -> Result<T> {
        let Some([version, kind, body @ ..]) = message.strip_prefix(&MAGIC) else {
            return Err(unreadable("it has no version"));
        };
        if *version != VERSION {
            return Err(unreadable(format_args!("it has version {version}, and this tatami reads version {VERSION}")));
        }
        if *kind != self as u8 {
            return Err(unreadable("it is meant for another step"));
        }
        postcard::from_bytes(body).map_err(unreadable)
    }
}

pub(crate) fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::input(format_args!("a message from another machine cannot be read: {cause}"))
        .with_hint("every machine needs the same tatami")
}
