//! The pieces of a collection: its manifests, the records that they point at, and its key segments.

use std::ops::Range;

use memchr::memmem;
use tatami_storage::checksum;
use zstd::zstd_safe::find_frame_compressed_size;

use super::{Forgery, Piece, Seal};
use crate::Files;

/// It ends with the length of the log entry.
const HEADER_BYTES: usize = 24;
const SIGNATURE_BYTES: usize = 32;
const CHECKSUM_BYTES: usize = 4;

impl Forgery {
    pub fn of_collection(files: Files) -> Self {
        let (mut pieces, mut records) = (Vec::new(), Vec::new());
        // The latest manifest comes first, and so is the parent of all that it shares with the others.
        for (name, bytes) in &files.0 {
            let plain = |stored: Range<usize>, seal| {
                let content = bytes[stored.clone()].to_vec();
                Piece { file: name.clone(), stored, content, is_compressed: false, seal, parent: None }
            };
            match name.rsplit_once('.').map(|(_, suffix)| suffix) {
                None | Some("rows") => {}
                Some("keys") => pieces.push(plain(0..bytes.len() - CHECKSUM_BYTES, Seal::Paged)),
                Some("manifest") => {
                    let body = HEADER_BYTES + u32::from_le_bytes(*bytes[..HEADER_BYTES].last_chunk().unwrap()) as usize;
                    let stored = body..bytes.len() - SIGNATURE_BYTES - CHECKSUM_BYTES;
                    let content = zstd::decode_all(&bytes[stored.clone()]).unwrap();
                    pieces.push(Piece { content, is_compressed: true, ..plain(stored, Seal::Manifest) });
                    pieces.push(plain(HEADER_BYTES..body, Seal::Manifest));
                }
                Some(_) => records.extend(frames(bytes).map(|stored| (name, stored))),
            }
        }
        let mut parent = 0;
        while parent < pieces.len() {
            records.retain(|(name, stored)| {
                let frame = &files.0[*name][stored.clone()];
                let pointer = pointer(stored.start, frame);
                let Some(start) = memmem::find(&pieces[parent].content, &pointer) else { return true };
                pieces.push(Piece {
                    file: (*name).clone(),
                    stored: stored.clone(),
                    content: zstd::decode_all(frame).unwrap(),
                    is_compressed: true,
                    seal: Seal::Hash,
                    parent: Some((parent, start..start + pointer.len())),
                });
                false
            });
            parent += 1;
        }
        assert!(records.is_empty(), "nothing points at {records:?}");
        Self { files, pieces }
    }

    /// The numbers of the latest manifest's body and log entry.
    #[cfg(test)]
    pub fn latest_manifest(&self) -> Range<usize> {
        let body = self.pieces.iter().position(|piece| piece.seal == Seal::Manifest).unwrap();
        body..body + 2
    }
}

fn frames(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let from = |start| Some(start..start + find_frame_compressed_size(&bytes[start..]).ok()?);
    std::iter::successors(from(0), move |frame| from(frame.end))
}

pub fn pointer(offset: usize, stored: &[u8]) -> Vec<u8> {
    postcard::to_stdvec(&(offset, stored.len(), blake3::hash(stored).as_bytes())).unwrap()
}

pub fn replace_manifest(file: &mut Vec<u8>, place: Range<usize>, stored: &[u8]) {
    if place.start == HEADER_BYTES {
        *file[..HEADER_BYTES].last_chunk_mut().unwrap() = (stored.len() as u32).to_le_bytes();
    }
    file.splice(place, stored.iter().copied());
    let (checked, sum) = file.split_last_chunk_mut().unwrap();
    *sum = checksum(checked).to_le_bytes();
}
