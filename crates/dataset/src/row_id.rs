//! Names for rows that, unlike `_row`, never come to mean another row when the dataset changes.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::str::FromStr;

use tatami_runtime::{Error, Result};

use crate::{Dataset, FilePosition, Fragment, RowNumber};

/// A row's file and its position there. Files never change, so in any later version of a dataset it names the same
/// row or none: none once the row is deleted, or its file is replaced or merged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RowId {
    file: u64,
    position: FilePosition,
}

impl fmt::Display for RowId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}-{}", self.file, self.position.0)
    }
}

impl FromStr for RowId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let wrong = || Error::usage(format_args!("{text:.40} is not the id of a row"));
        let (file, position) = text.split_once('-').ok_or_else(wrong)?;
        let file = u64::from_str_radix(file, 16).map_err(|_| wrong())?;
        Ok(Self { file, position: position.parse().map(FilePosition).map_err(|_| wrong())? })
    }
}

impl Dataset {
    /// The id of the row with this `_row`.
    #[doc(hidden)]
    pub fn row_id(&self, row: u64) -> Result<RowId> {
        let (fragment, position) = self.locate(RowNumber(row))?;
        Ok(RowId { file: self.file_id(&self.fragments()[fragment])?, position })
    }

    /// The `_row` of the row with this id, if the dataset has it.
    #[doc(hidden)]
    pub fn find_row_id(&self, id: RowId) -> Result<Option<u64>> {
        for (index, fragment) in self.fragments().iter().enumerate() {
            if id.position.0 >= fragment.stored_rows() || self.file_id(fragment)? != id.file {
                continue;
            }
            let is_deleted = fragment.live()?.is_some_and(|live| !live.set.bits().value(id.position.bit()));
            return if is_deleted { Ok(None) } else { self.row_number(index, id.position).map(|row| Some(row.0)) };
        }
        Ok(None)
    }

    /// A number that differs between two datasets unless they have the same files and version.
    #[doc(hidden)]
    pub fn fingerprint(&self) -> Result<u64> {
        let mut parts = self.version().unwrap_or(0).to_le_bytes().to_vec();
        for fragment in self.fragments() {
            parts.extend(self.file_id(fragment)?.to_le_bytes());
        }
        Ok(hash(&parts))
    }

    /// A number that differs between two openings of one name and version if their rows may differ. Unlike
    /// [`Dataset::fingerprint`], it is the same on every machine that mounts the files.
    #[doc(hidden)]
    pub fn portable_fingerprint(&self) -> Result<u64> {
        let mut hasher = DefaultHasher::new();
        for fragment in self.fragments() {
            (fragment.location().name(), fragment.live_rows()).hash(&mut hasher);
            // A collection never uses a name twice. Sizes and times, unlike inodes, agree between machines.
            if self.version().is_none() {
                let entry = fragment.main_entry()?;
                let etag = entry.location.is_remote().then_some(&entry.etag);
                (entry.size, entry.modified, etag).hash(&mut hasher);
            }
        }
        Ok(hasher.finish())
    }

    fn file_id(&self, fragment: &Fragment) -> Result<u64> {
        // A collection gives each file a random name, and never uses it again.
        if self.catalog().is_some() {
            return Ok(hash(fragment.location().name().as_bytes()));
        }
        let etag = fragment.main_entry()?.etag;
        Ok(hash(format!("{}\0{etag}", fragment.location()).as_bytes()))
    }
}

fn hash(bytes: &[u8]) -> u64 {
    let mut first = [0; 8];
    first.copy_from_slice(&blake3::hash(bytes).as_bytes()[..8]);
    u64::from_le_bytes(first)
}
