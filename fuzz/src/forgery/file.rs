//! The pieces of a file: its records, shared pieces, pages and frames.

use std::ops::Range;

use tatami_storage::{Block, checksum};

use super::{Forgery, Piece, Seal};
use crate::Files;

const NAME: &str = "input.tatami";
const TRAILER_BYTES: usize = 32;

impl Forgery {
    pub fn of_file(file: Vec<u8>) -> Self {
        let mut pieces = vec![piece(&file, footer(&file), Seal::Trailer, None)];
        let mut parent = 0;
        while let Some(record) = pieces.get(parent) {
            let found = if record.is_compressed { children(&file, parent, &record.content) } else { Vec::new() };
            pieces.extend(found);
            parent += 1;
        }
        Self { files: Files::one(NAME, file), pieces }
    }
}

fn piece(file: &[u8], stored: Range<usize>, seal: Seal, parent: Option<(usize, Range<usize>)>) -> Piece {
    let inflated = zstd::decode_all(&file[stored.clone()]).ok().filter(|_| seal != Seal::Part);
    let is_compressed = inflated.is_some();
    let content = inflated.unwrap_or_else(|| file[stored.clone()].to_vec());
    Piece { file: NAME.to_owned(), stored, content, is_compressed, seal, parent }
}

/// Tries each byte of a record as the start of a `Block`, and of a `Part` at any offset that the record has led to.
fn children(file: &[u8], parent: usize, record: &[u8]) -> Vec<Piece> {
    let sealed = |start: usize, length: usize, sum| {
        let range = start..start.checked_add(length).filter(|&end| start < end)?;
        (checksum(file.get(range.clone())?) == sum).then_some(range)
    };
    let (mut found, mut offsets) = (Vec::new(), Vec::new());
    for start in 0..record.len() {
        if let Ok(((offset, length, sum), rest)) = postcard::take_from_bytes(&record[start..])
            && let Some(stored) = sealed(offset, length, sum)
        {
            found.push(piece(file, stored, Seal::Block, Some((parent, start..record.len() - rest.len()))));
        }
        if let Ok(((length, sum), rest)) = postcard::take_from_bytes(&record[start..])
            && let Some(stored) = offsets.iter().find_map(|&offset| sealed(offset, length, u32::from_le_bytes(sum)))
        {
            let end = record.len() - rest.len();
            offsets.push(stored.end);
            found.push(piece(file, stored, Seal::Part, Some((parent, end - sum.len()..end))));
        }
        offsets.extend(postcard::from_bytes::<usize>(&record[start..]));
    }
    found
}

fn footer(file: &[u8]) -> Range<usize> {
    let end = file.len() - TRAILER_BYTES;
    usize::from_le_bytes(*file[end..].first_chunk().unwrap())..end
}

pub fn insert_before_footer(file: &mut Vec<u8>, stored: &[u8]) -> Block {
    let offset = footer(file).start;
    file.splice(offset..offset, stored.iter().copied());
    let trailer = file.last_chunk_mut::<TRAILER_BYTES>().unwrap();
    trailer[..8].copy_from_slice(&(offset + stored.len()).to_le_bytes());
    Block { offset: offset as u64, length: stored.len() as u64, checksum: checksum(stored) }
}

pub fn replace_footer(file: &mut Vec<u8>, stored: &[u8]) {
    file.splice(footer(file), stored.iter().copied());
    let trailer = file.last_chunk_mut::<TRAILER_BYTES>().unwrap();
    trailer[8..12].copy_from_slice(&checksum(stored).to_le_bytes());
    let sum = checksum(&trailer[..20]);
    trailer[20..24].copy_from_slice(&sum.to_le_bytes());
}
