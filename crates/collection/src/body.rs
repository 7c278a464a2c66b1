//! A version's table: its state, and its files as a change to a checkpoint.
//!
//! A manifest never depends on another manifest, so a version opens in two reads, however long the history.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tatami_runtime::{Error, Result};

use crate::data_file::DataFile;
use crate::draft::Draft;
use crate::objects::{Id, Kind, Stored};
use crate::state::State;

/// A manifest lists at least this many pieces before a checkpoint is written.
const MIN_PIECES: usize = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Body {
    pub state: State,
    pub checkpoint: Option<Stored>,
    pieces: Vec<Piece>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Piece {
    /// These files of the checkpoint.
    Kept(Range<usize>),
    File(Arc<DataFile>),
}

/// A list of files that many versions share.
#[derive(Debug)]
pub(crate) struct Checkpoint {
    pub stored: Stored,
    pub files: Vec<Arc<DataFile>>,
}

impl Body {
    /// Describes `files` by how they differ from `checkpoint`, or from a new one if that is no longer short.
    pub fn new(
        state: State,
        files: &[Arc<DataFile>],
        checkpoint: Option<Arc<Checkpoint>>,
        draft: &Draft,
    ) -> Result<(Self, Option<Arc<Checkpoint>>)> {
        // A checkpoint holds bounds, which are users' data and must not outlive their file.
        let ids: HashSet<Id> = files.iter().map(|file| file.id()).collect();
        let mut checkpoint =
            checkpoint.filter(|checkpoint| checkpoint.files.iter().all(|file| ids.contains(&file.id())));
        let mut pieces = difference(files, checkpoint.as_ref().map_or(&[], |checkpoint| &checkpoint.files));
        // At the square root, manifests and checkpoints cost the same over time.
        if pieces.len() > MIN_PIECES.max(files.len().isqrt()) {
            checkpoint =
                Some(Checkpoint { stored: draft.record(Kind::Checkpoint, &files)?, files: files.to_vec() }.into());
            pieces = vec![Piece::Kept(0..files.len())];
        }
        Ok((Self { state, checkpoint: checkpoint.as_ref().map(|checkpoint| checkpoint.stored), pieces }, checkpoint))
    }

    /// The version's files, given those of its checkpoint.
    pub fn files(&self, checkpoint: &[Arc<DataFile>]) -> Result<Vec<Arc<DataFile>>> {
        let (mut files, mut kept) = (Vec::new(), 0);
        for piece in &self.pieces {
            match piece {
                Piece::File(file) => files.push(file.clone()),
                Piece::Kept(range) => {
                    let found = checkpoint.get(range.clone()).filter(|_| range.start >= kept);
                    files.extend_from_slice(
                        found.ok_or_else(|| Error::corrupt("the manifest does not fit its checkpoint"))?,
                    );
                    kept = range.end;
                }
            }
        }
        match files.iter().all(|file| file.live_rows() > 0) {
            true => Ok(files),
            false => Err(Error::corrupt("the manifest lists a file with no rows")),
        }
    }

    /// The objects that it points at, other than through its checkpoint.
    pub fn objects(&self) -> impl Iterator<Item = Id> {
        let files =
            self.pieces.iter().filter_map(|piece| if let Piece::File(file) = piece { Some(file) } else { None });
        files.flat_map(|file| file.objects()).chain(self.state.objects()).chain(self.checkpoint.map(|stored| stored.id))
    }
}

fn difference(files: &[Arc<DataFile>], checkpoint: &[Arc<DataFile>]) -> Vec<Piece> {
    let places: HashMap<Id, usize> = checkpoint.iter().enumerate().map(|(place, file)| (file.id(), place)).collect();
    let (mut pieces, mut kept) = (Vec::new(), 0);
    for file in files {
        let Some(&place) = places.get(&file.id()).filter(|&&place| place >= kept && checkpoint[place] == *file) else {
            pieces.push(Piece::File(file.clone()));
            continue;
        };
        kept = place + 1;
        match pieces.last_mut() {
            Some(Piece::Kept(range)) if range.end == place => range.end = kept,
            _ => pieces.push(Piece::Kept(place..kept)),
        }
    }
    pieces
}
