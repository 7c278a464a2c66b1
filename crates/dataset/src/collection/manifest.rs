//! The file that is a version: its record in the log, and its table as a change to a checkpoint.
//!
//! A manifest never depends on another manifest, so a version opens in two reads, however long the history.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, BufMut};
use serde::{Deserialize, Serialize};
use tatami_runtime::{Error, Result};
use tatami_storage::checksum;

use super::data_file::DataFile;
use super::objects::{Draft, Id, Kind, Stored, decode, encode};
use super::signature::SIGNATURE_BYTES;
use super::state::State;
use super::{Collection, Commit};

const MAGIC: &[u8; 8] = b"\x89TATCOL\n";
/// Bits for what a reader must understand. None is assigned yet.
const KNOWN_FEATURES: u32 = 0;
/// A manifest lists at least this many pieces before a checkpoint is written.
const MIN_PIECES: usize = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Manifest {
    pub commit: Commit,
    /// Tells a writer's own commit from another's with the same content.
    pub nonce: u64,
    /// `DB/TABLE`, if the manifest is signed.
    pub signed_as: Option<String>,
    /// The objects that this commit condemns. No later one may point at them.
    pub condemned: Vec<Id>,
    /// The latest earlier version that condemned any, or 0.
    pub previous_vacuum: u64,
    /// `None` once the version has expired. The rest stays, so that its number is never free again.
    pub body: Option<Body>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Body {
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
pub(super) struct Checkpoint {
    pub stored: Stored,
    pub files: Vec<Arc<DataFile>>,
}

impl Manifest {
    pub fn to_bytes(&self, collection: &Collection) -> Result<Vec<u8>> {
        let mut bytes = MAGIC.to_vec();
        bytes.put_u32_le(KNOWN_FEATURES);
        bytes.extend(encode(self)?);
        bytes.extend(collection.sign(self.signed_as.is_some(), &bytes)?);
        bytes.put_u32_le(checksum(&bytes));
        Ok(bytes)
    }

    pub fn from_bytes(bytes: &[u8], version: u64, collection: &Collection) -> Result<Self> {
        let damaged = || Error::corrupt("the manifest is damaged");
        let (checked, sum) = bytes.split_last_chunk().ok_or_else(damaged)?;
        let (signed, signature) = checked.split_last_chunk::<SIGNATURE_BYTES>().ok_or_else(damaged)?;
        let mut content = signed.strip_prefix(MAGIC).ok_or_else(damaged)?;
        if checksum(checked) != u32::from_le_bytes(*sum) {
            return Err(damaged());
        }
        let unknown = content.try_get_u32_le().map_err(|_| damaged())? & !KNOWN_FEATURES;
        if unknown != 0 {
            return Err(Error::input(format_args!(
                "a newer tatami wrote this version: it needs features {unknown:#x}"
            ))
            .with_hint("upgrade tatami"));
        }
        let manifest: Self = decode(content)?;
        collection.check_signature(manifest.signed_as.as_deref(), signed, signature)?;
        if manifest.commit.version == version && manifest.previous_vacuum < version {
            Ok(manifest)
        } else {
            Err(damaged())
        }
    }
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
        Ok(files)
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
