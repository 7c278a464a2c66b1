//! Tells the inputs that are new or changed from those that a collection has.

use std::collections::HashSet;

use tatami_formats::InputFile;
use xxhash_rust::xxh3::xxh3_128;

use super::{InputRecord, Snapshot};
use crate::{Resources, Result};

/// A file is hashed in pieces of this size, on all threads.
const PIECE_BYTES: usize = 4 << 20;
const OWN_FORMAT: &str = "tatami";

/// Inputs, as the ledger sees them.
#[derive(Default)]
pub(crate) struct News {
    /// The files that are new or changed, each once.
    pub files: Vec<InputFile>,
    /// The names of the others.
    pub skipped: Vec<String>,
    /// Those of the others that have only a new time. Taking one again would undo what has happened to its rows since.
    pub touched: Vec<InputRecord>,
}

impl News {
    pub fn among(files: &[InputFile], base: &Snapshot) -> Result<Self> {
        let paths: Vec<String> = files.iter().map(|file| file.entry.location.canonical()).collect();
        let taken = base.taken(&paths.iter().map(String::as_str).collect::<Vec<_>>())?;
        let (mut news, mut seen) = (Self::default(), HashSet::new());
        for ((file, path), taken) in files.iter().zip(&paths).zip(taken) {
            let is_new = match taken {
                _ if file.is_pipe() => true,
                _ if !seen.insert(path) => false,
                None => true,
                Some(taken) if taken.etag == file.entry.etag => false,
                Some(taken) => {
                    let now = records_of(std::slice::from_ref(file), base.collection().resources())?.pop().flatten();
                    let touched =
                        now.filter(|now| now.is_like(&taken)).map(|now| InputRecord { format: taken.format, ..now });
                    touched.map(|touched| news.touched.push(touched)).is_none()
                }
            };
            if is_new {
                news.files.push(file.clone());
            } else {
                news.skipped.push(file.entry.location.to_string());
            }
        }
        Ok(news)
    }
}

/// What the ledger is to say of each file. It says nothing of a pipe.
pub(super) fn records_of(files: &[InputFile], resources: &Resources) -> Result<Vec<Option<InputRecord>>> {
    // On S3 it would take a second download, and there the ETag usually is a hash.
    let is_hashed =
        |file: &InputFile| !file.is_pipe() && file.entry.location.as_path().is_some_and(|path| path.is_file());
    let starts = |file: &InputFile| (0..file.entry.size).step_by(PIECE_BYTES);
    let hashed: Vec<bool> = files.iter().map(is_hashed).collect();
    let pieces = files.iter().zip(&hashed).filter(|(_, hashed)| **hashed);
    let pieces = pieces.flat_map(|(file, _)| starts(file).map(|start| (&file.entry, start)));
    let hashes = resources.at_bytes_per_thread(PIECE_BYTES).map(pieces, |(entry, start)| {
        Ok(xxh3_128(&entry.open()?.read_range(start..entry.size.min(start + PIECE_BYTES as u64))?).to_le_bytes())
    })?;
    let mut hashes = hashes.into_iter();
    let record = |(file, is_hashed): (&InputFile, bool)| {
        let content = is_hashed
            .then(|| xxh3_128(&hashes.by_ref().take(starts(file).count()).flatten().collect::<Vec<_>>()).to_le_bytes());
        let format = file.format.map_or(OWN_FORMAT.to_owned(), |format| format.to_string());
        (!file.is_pipe()).then(|| InputRecord { content, ..InputRecord::new(&file.entry, &format) })
    };
    Ok(files.iter().zip(hashed).map(record).collect())
}
