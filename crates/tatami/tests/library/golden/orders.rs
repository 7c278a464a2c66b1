//! A seed gives the same order in every release, and a position that one saved resumes in the next.

use tatami::{Filter, Resources, Rows, ShuffleOptions, ShufflePosition};

use super::cases;
use crate::corpus::row_numbers;

#[derive(serde::Deserialize)]
pub struct Shuffled {
    seed: u64,
    rows: Vec<u64>,
}

#[derive(serde::Deserialize)]
pub struct SavedScan {
    filter: String,
    position: ShufflePosition,
    next: Vec<u64>,
}

#[test]
fn a_shuffle_has_the_documented_order() {
    for case in cases() {
        for expected in &case.shuffles {
            let mut rows = Rows::from(case.open().scan().columns(["_row"]).batches().unwrap());
            let shuffled = rows.shuffled(expected.seed, None, &Resources::default()).unwrap();
            assert_eq!(row_numbers(&shuffled.map(Result::unwrap).collect::<Vec<_>>()), expected.rows);
        }
    }
}

#[test]
fn a_saved_position_resumes_with_the_same_rows() {
    for case in cases() {
        for SavedScan { filter, position, next } in &case.scans {
            let options = ShuffleOptions {
                columns: Some(vec!["_row".into()]),
                seed: position.seed,
                block_rows: position.block_rows,
                epochs: 2,
                ..ShuffleOptions::new(next.len() as u64)
            };
            let scan = case.open().shuffled(Some(Filter::parse(filter).unwrap()), options).unwrap();
            let batch = scan.resume(position).unwrap().batches().next().unwrap().unwrap();
            assert_eq!(&row_numbers(&[batch]), next, "{filter}");
        }
    }
}
