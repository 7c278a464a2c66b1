//! One input as several parts, and the files that it stands for.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use tatami_storage::Location;

/// Parts are divided by a marker and not by lengths, so that the fuzzer can grow one and leave the others alone.
const MARKER: &[u8] = b"\xfe|\xfd|";

pub fn join(parts: &[&[u8]]) -> Vec<u8> {
    parts.join(MARKER)
}

/// Missing parts are empty.
pub fn split<const N: usize>(mut input: &[u8]) -> [&[u8]; N] {
    std::array::from_fn(|_| {
        let end = memchr::memmem::find(input, MARKER).unwrap_or(input.len());
        let part = &input[..end];
        input = input.get(end + MARKER.len()..).unwrap_or_default();
        part
    })
}

/// The item that a byte of the input chooses.
pub fn pick<T>(items: &[T], byte: u8) -> &T {
    &items[usize::from(byte) % items.len()]
}

/// A seed that starts with the byte that chooses what is done with it.
pub fn chosen(choice: usize, rest: impl AsRef<[u8]>) -> Vec<u8> {
    [&[choice as u8], rest.as_ref()].concat()
}

/// The content of a folder, by path.
#[derive(Clone, Default)]
pub struct Files(pub(crate) BTreeMap<String, Vec<u8>>);

impl Files {
    pub(crate) fn one(name: &str, bytes: Vec<u8>) -> Self {
        Self([(name.to_owned(), bytes)].into())
    }

    pub(crate) fn read(folder: &Location) -> Self {
        let file = |location: Location| {
            (location.names_beneath(folder).collect::<Vec<_>>().join("/"), location.read().unwrap().to_vec())
        };
        Self(folder.list().unwrap().into_iter().map(|entry| file(entry.location)).collect())
    }

    pub(crate) fn in_memory(&self) -> Location {
        let folder = Location::in_memory("input");
        self.0.iter().for_each(|(name, bytes)| drop(folder.join(name).write(bytes, false).unwrap()));
        folder
    }

    /// Writes the files under `folder`.
    pub fn save(&self, folder: &Path) {
        for (name, bytes) in &self.0 {
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, bytes).unwrap();
        }
    }
}
