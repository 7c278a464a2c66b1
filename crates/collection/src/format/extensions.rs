//! Numbered values in a manifest, by which the format grows without a new version.

use serde::{Deserialize, Serialize};
use tatami_runtime::{Error, Result};

use crate::format::blocklist::Blocklist;
use crate::store::record::{decode, encode};

const BLOCKLIST_EXTENSION: u32 = 1;

/// Numbered values that a later tatami may store. They are carried along unread.
pub(crate) type Extensions = Vec<(u32, Vec<u8>)>;

/// The extensions of a table.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Extensions")]
pub(crate) struct TableExtensions {
    pub blocklist: Blocklist,
    pub unknown: Extensions,
}

impl TryFrom<Extensions> for TableExtensions {
    type Error = Error;

    fn try_from(mut unknown: Extensions) -> Result<Self> {
        let stored = unknown.extract_if(.., |(kind, _)| *kind == BLOCKLIST_EXTENSION).last();
        let blocklist = match stored {
            Some((_, bytes)) => decode(&bytes)?,
            None => Blocklist::default(),
        };
        Ok(Self { blocklist, unknown })
    }
}

impl Serialize for TableExtensions {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut all = self.unknown.clone();
        if !self.blocklist.is_empty() {
            all.push((BLOCKLIST_EXTENSION, encode(&self.blocklist).map_err(serde::ser::Error::custom)?));
        }
        all.serialize(serializer)
    }
}
