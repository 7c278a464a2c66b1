//! Numbered values in a manifest, by which the format grows without a new version.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tatami_runtime::{Error, Result};

use crate::format::blocklist::Blocklist;
use crate::format::history::ColumnHistory;
use crate::format::parts::Parts;
use crate::format::tagged::Tags;
use crate::store::record::{decode, encode};

// The kinds of a table's extensions.
const BLOCKLIST_EXTENSION: u32 = 1;
const HISTORY_EXTENSION: u32 = 2;
const TAGS_EXTENSION: u32 = 3;
// The kinds of a file's.
const PARTS_EXTENSION: u32 = 1;

/// Numbered values that a later tatami may store. They are carried along unread.
pub(crate) type Extensions = Vec<(u32, Vec<u8>)>;

/// The extensions of a table.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Extensions")]
pub(crate) struct TableExtensions {
    pub blocklist: Blocklist,
    pub history: ColumnHistory,
    pub tags: Tags,
    pub unknown: Extensions,
}

/// The extensions of a file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Extensions")]
pub(crate) struct FileExtensions {
    pub parts: Parts,
    pub unknown: Extensions,
}

/// Takes the value of one kind out. One that is absent has its default.
fn extract<T: DeserializeOwned + Default>(extensions: &mut Extensions, kind: u32) -> Result<T> {
    match extensions.extract_if(.., |(other, _)| *other == kind).last() {
        Some((_, bytes)) => decode(&bytes),
        None => Ok(T::default()),
    }
}

fn insert<T: Serialize + Default + PartialEq>(extensions: &mut Extensions, kind: u32, value: &T) -> Result<()> {
    if *value != T::default() {
        extensions.push((kind, encode(value)?));
    }
    Ok(())
}

impl TryFrom<Extensions> for TableExtensions {
    type Error = Error;

    fn try_from(mut all: Extensions) -> Result<Self> {
        Ok(Self {
            blocklist: extract(&mut all, BLOCKLIST_EXTENSION)?,
            history: extract(&mut all, HISTORY_EXTENSION)?,
            tags: extract(&mut all, TAGS_EXTENSION)?,
            unknown: all,
        })
    }
}

impl Serialize for TableExtensions {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut all = self.unknown.clone();
        insert(&mut all, BLOCKLIST_EXTENSION, &self.blocklist).map_err(serde::ser::Error::custom)?;
        insert(&mut all, HISTORY_EXTENSION, &self.history).map_err(serde::ser::Error::custom)?;
        insert(&mut all, TAGS_EXTENSION, &self.tags).map_err(serde::ser::Error::custom)?;
        all.serialize(serializer)
    }
}

impl TryFrom<Extensions> for FileExtensions {
    type Error = Error;

    fn try_from(mut all: Extensions) -> Result<Self> {
        Ok(Self { parts: extract(&mut all, PARTS_EXTENSION)?, unknown: all })
    }
}

impl Serialize for FileExtensions {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut all = self.unknown.clone();
        insert(&mut all, PARTS_EXTENSION, &self.parts).map_err(serde::ser::Error::custom)?;
        all.serialize(serializer)
    }
}
