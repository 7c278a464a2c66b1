//! Bytes that passed their checksums, and are wrong all the same.

use tatami_runtime::{ErrorKind, Result};

use super::*;
use crate::Verifier;

pub(super) fn verify(index: &Index, rows: &[Option<Vec<f32>>]) -> Result<()> {
    let resources = Resources::default();
    let mut verifier = Verifier::new(index, &resources);
    rows.iter().try_for_each(|row| verifier.push(row.as_deref()))?;
    verifier.finish()
}

fn open(head: &[u8], body: &[u8]) -> Result<Index> {
    Index::open(Paged::from_bytes(body)?, head)
}

#[test]
fn verifying_notices_other_rows() {
    let rows = Topics::new(70).rows(600);
    let index = build(Metric::Cosine, &rows);
    verify(&index, &rows).unwrap();
    let changes: [fn(&mut Rows); 5] = [
        |rows| rows.swap(100, 101),
        |rows| rows[5] = None,
        |rows| rows[3] = rows[4].clone(),
        |rows| rows.truncate(599),
        |rows| rows.push(None),
    ];
    for change in changes {
        let mut changed = rows.clone();
        change(&mut changed);
        assert_eq!(verify(&index, &changed).unwrap_err().kind(), ErrorKind::Corrupt);
    }
}

#[test]
fn verifying_notices_a_changed_bit_in_any_code_or_table() {
    let rng = &mut Rng::with_seed(1);
    // There are 320 vectors, so no batch has a lane to spare.
    let rows = Topics::new(64).rows(352);
    let (head, body) = write(builder(Metric::L2), &rows);
    let codes = open(&head, &body).unwrap().regions.directory.end as usize..body.len();
    for _ in 0..100 {
        let mut damaged = body.clone();
        damaged[rng.usize(codes.clone())] ^= 1 << rng.u8(..8);
        assert_eq!(verify(&open(&head, &damaged).unwrap(), &rows).unwrap_err().kind(), ErrorKind::Corrupt);
    }
}

#[test]
fn damage_gives_an_error_or_possible_hits() {
    let rng = &mut Rng::with_seed(2);
    let resources = Resources::default();
    let mut topics = Topics::new(64);
    let rows = topics.rows(400);
    let query = Query::new(&topics.vector(), Metric::Dot).unwrap();
    let sound = write(builder(Metric::Dot), &rows);
    let bitmaps = [bitmap(400, |row| row % 2 == 0), bitmap(400, |row| row % 30 == 0)];
    let mut errors = 0;
    for round in 0..1500 {
        let (mut head, mut body) = sound.clone();
        let bytes = if round % 3 == 0 { &mut head } else { &mut body };
        for _ in 0..rng.usize(1..=bytes.len() / 100) {
            let at = rng.usize(..bytes.len() / 4) * 4;
            let word =
                [rng.u32(..), rng.u32(..500), u32::MAX, f32::INFINITY.to_bits(), f32::MAX.to_bits()][rng.usize(..5)];
            bytes[at..at + 4].copy_from_slice(&word.to_le_bytes());
        }
        let read = open(&head, &body).and_then(|index| {
            index.describe();
            let allowed = bitmaps.get(rng.usize(..3)).map(Vec::as_slice);
            let found = Search::new(&query, &[Segment { index: &index, first_row: 0, allowed }], 10, &resources)?.run();
            assert!(found.iter().flat_map(|found| &found.neighbours).all(|hit| hit.row < 400 && hit.score.is_finite()));
            verify(&index, &rows).and(found)
        });
        errors += usize::from(read.is_err());
    }
    assert!(errors > 1200, "{errors}");
}

#[test]
fn a_cut_or_newer_index_is_refused() {
    let (mut head, body) = write(builder(Metric::L2), &Topics::new(8).rows(30));
    assert!((0..head.len()).all(|length| open(&head[..length], &body).is_err()));
    assert!(open(&head, &body[..body.len() - 4]).is_err());
    head[0] = 2;
    assert!(open(&head, &body).err().unwrap().hint().unwrap().contains("a newer tatami"));
}
