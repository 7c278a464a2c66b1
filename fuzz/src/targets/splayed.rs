//! A splayed table. An input is the symbol file, the list of names, and two columns.

use tatami_formats::splayed::SplayedTable;
use tatami_runtime::Result;

use super::Target;
use super::dataset::check;
use crate::Files;
use crate::parts::{join, split};

pub const TARGET: Target = Target { name: "splayed", seeds, run, files: Some(files) };

const NAMES: [&str; 4] = ["sym", "t/.d", "t/a", "t/b"];
/// The code, the flags and the width of each type.
const TYPES: [(u8, u8, usize); 13] = [
    (1, 0, 1),
    (2, 0, 1),
    (3, 0, 1),
    (4, 0, 2),
    (5, 0, 4),
    (6, 0, 8),
    (7, 0, 8),
    (9, 0, 4),
    (10, 0, 4),
    (11, 0, 8),
    (12, 0, 16),
    (20, 0, 1),
    (20, 2, 4),
];
const HAS_NULLS: u8 = 0x40;
const NULLS_TRAIL: u8 = 0x20;

/// A column of the values 0 and 1, of which the first is null if `flags` say so.
fn column(code: u8, flags: u8, width: usize) -> Vec<u8> {
    let head = [&1_u128.to_le_bytes()[..], &[0, 0, code, flags, 0, 0, 0, 0], &2_u64.to_le_bytes()].concat();
    let trailing = vec![1; usize::from(flags & NULLS_TRAIL != 0)];
    [head, vec![0; width], 1_u128.to_le_bytes()[..width].into(), trailing].concat()
}

fn seeds() -> Vec<Vec<u8>> {
    let (symbols, old_symbols) =
        (b"STRL\x02\0\0\0\0\0\0\0\x01\0\0\0a\x01\0\0\0b", b"TSYM\x02\0\0\0\x01\0\0\0a\x01\0\0\0b");
    let of_type = |(code, flags, width)| {
        let [plain, inline, trailing] =
            [0, HAS_NULLS, HAS_NULLS | NULLS_TRAIL].map(|nulls| column(code, flags | nulls, width));
        [
            join(&[symbols, &column(6, 0, 8), &inline, symbols]),
            join(&[old_symbols, &column(6, 0, 8), &plain, &trailing]),
        ]
    };
    TYPES.into_iter().flat_map(of_type).collect()
}

fn files(input: &[u8]) -> Files {
    Files(NAMES.into_iter().zip(split::<4>(input)).map(|(name, part)| (name.to_owned(), part.to_vec())).collect())
}

fn run(input: &[u8]) -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    files(input).save(folder.path());
    SplayedTable::splayed(&folder.path().join("t"), None)?
        .read(None)
        .try_for_each(|batch| batch.map(|batch| check(&batch)))
}
