//! Replaces one piece of a file or a collection, and repairs every checksum, hash and compressed record above it.
//!
//! Pieces are found by their checksums and not by parsing, so a record can gain fields with no change here.

mod collection;
mod file;

use std::ops::Range;

use tatami_storage::{Block, checksum};

use crate::Files;
use crate::parts::pick;

/// That of a file's records, so that one that has not changed keeps its length.
const LEVEL: i32 = 3;

/// Sound files, taken apart.
pub struct Forgery {
    files: Files,
    pieces: Vec<Piece>,
}

struct Piece {
    file: String,
    stored: Range<usize>,
    /// Decompressed.
    content: Vec<u8>,
    is_compressed: bool,
    seal: Seal,
    /// The piece that holds the seal, and where.
    parent: Option<(usize, Range<usize>)>,
}

/// What vouches for a piece.
#[derive(Clone, Copy, PartialEq)]
enum Seal {
    Trailer,
    Block,
    /// A page or a frame, which can neither move nor change its length.
    Part,
    Manifest,
    Hash,
    /// A section of one chunk.
    Paged,
}

/// Every piece as it is, after a byte each for its sample, its number and an action. The first sample's go with every
/// action, and the others' with one.
pub fn seeds(samples: &[Forgery], actions: usize) -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for (sample, forgery) in samples.iter().enumerate() {
        for (number, piece) in forgery.pieces.iter().enumerate() {
            let tried = (0..actions).filter(|&action| sample == 0 || action == number % actions);
            seeds
                .extend(tried.map(|action| [&[sample as u8, number as u8, action as u8], &piece.content[..]].concat()));
        }
    }
    seeds
}

/// The files that an input stands for.
pub fn files(samples: &[Forgery], input: &[u8]) -> Files {
    let &[sample, piece, _, ref content @ ..] = input else { return Files::default() };
    pick(samples, sample).with(piece.into(), content)
}

impl Forgery {
    /// The files, with `content` in place of one piece.
    fn with(&self, number: usize, content: &[u8]) -> Files {
        let (mut files, mut content) = (self.files.clone(), content.to_vec());
        let mut piece = &self.pieces[number % self.pieces.len()];
        loop {
            let stored = if piece.is_compressed { zstd::bulk::compress(&content, LEVEL).unwrap() } else { content };
            let seal = piece.store(stored, files.0.get_mut(&piece.file).unwrap());
            let Some((parent, place)) = &piece.parent else { return files };
            piece = &self.pieces[*parent];
            content = [&piece.content[..place.start], &seal, &piece.content[place.end..]].concat();
        }
    }
}

impl Piece {
    /// Puts `stored` in the piece's file, and gives the bytes by which its parent points at it.
    fn store(&self, mut stored: Vec<u8>, file: &mut Vec<u8>) -> Vec<u8> {
        let appended = Block { offset: file.len() as u64, length: stored.len() as u64, checksum: checksum(&stored) };
        match self.seal {
            Seal::Trailer => file::replace_footer(file, &stored),
            Seal::Manifest => collection::replace_manifest(file, self.stored.clone(), &stored),
            Seal::Paged => *file = [stored, appended.checksum.to_le_bytes().into()].concat(),
            Seal::Part => {
                stored.resize(self.stored.len(), 0);
                file[self.stored.clone()].copy_from_slice(&stored);
                return checksum(&stored).to_le_bytes().into();
            }
            // Where it fits, it stays, since `verify` stops at a gap.
            Seal::Block if stored.len() == self.stored.len() => {
                file[self.stored.clone()].copy_from_slice(&stored);
                return postcard::to_stdvec(&Block { offset: self.stored.start as u64, ..appended }).unwrap();
            }
            Seal::Block => return postcard::to_stdvec(&file::insert_before_footer(file, &stored)).unwrap(),
            Seal::Hash => {
                // A pointer inside an extension must keep its length, so the last record stays where it is.
                if file.len() == self.stored.end {
                    file.truncate(self.stored.start);
                }
                let offset = file.len();
                file.extend(&stored);
                return collection::pointer(offset, &stored);
            }
        }
        Vec::new()
    }
}
