//! Whether what a dataset was opened from has changed since.

use std::collections::HashMap;

use tatami_runtime::{Error, ErrorKind, Result};
use tatami_storage::Entry;

use crate::open::table_files;
use crate::{Dataset, Fragment};

impl Dataset {
    /// The dataset as it is now, if a collection has a later version or was made anew, or a file was replaced, added or removed.
    /// Files that did not change stay open.
    pub fn refresh(&self) -> Result<Option<Self>> {
        match self.catalog() {
            Some(catalog) => catalog.refresh(self),
            None => self.refresh_files(),
        }
    }

    fn refresh_files(&self) -> Result<Option<Self>> {
        let mut open = HashMap::new();
        for fragment in self.fragments() {
            open.insert(fragment.location(), (fragment.main_entry()?.etag, fragment));
        }
        let unchanged = |entry: &Entry| open.get(&entry.location).filter(|(etag, _)| *etag == entry.etag);
        let location = self.location();
        let entries = match location.is_glob() {
            true => location.glob()?,
            false => match location.stat()? {
                Some(entry) => vec![entry],
                None => table_files(location, location.list()?),
            },
        };
        if entries.is_empty() {
            return Err(Error::new(ErrorKind::NotFound, "no file was found").at(location));
        }
        if entries.len() == open.len() && entries.iter().all(|entry| unchanged(entry).is_some()) {
            return Ok(None);
        }
        let fragments = self.io_resources().map(&entries, |entry| match unchanged(entry) {
            Some(&(_, fragment)) => Ok(fragment.clone()),
            None => Fragment::open(entry.open()?),
        })?;
        Self::from_files(self.location(), fragments, &self.resources).map(Some)
    }
}
