//! Merges sorted runs.

use tatami_expr::compare_keys;
use tatami_runtime::Result;

use super::run::SortedRun;
use super::sizes::Room;
use super::{KeyedBatch, Picks};

pub(super) struct RunMerge {
    /// The runs that have rows left, as a binary heap with the next row on top.
    #[expect(clippy::vec_box, reason = "the heap swaps its items for every row")]
    heap: Vec<Box<RunCursor>>,
    key: usize,
    batch_bytes: usize,
}

struct RunCursor {
    run: SortedRun,
    /// Earlier runs win ties.
    arrival: usize,
    piece: KeyedBatch,
    row: usize,
    /// The piece's place among the sources of the batch that is being picked.
    source: Option<usize>,
}

impl RunCursor {
    fn comes_before(&self, other: &Self) -> bool {
        let by_key = compare_keys(self.piece.keys.get(self.row), other.piece.keys.get(other.row));
        by_key.then(self.arrival.cmp(&other.arrival)).is_lt()
    }
}

impl RunMerge {
    pub fn new(runs: Vec<SortedRun>, key: usize, batch_bytes: usize) -> Result<Self> {
        let mut merge = Self { heap: Vec::new(), key, batch_bytes };
        for (arrival, mut run) in runs.into_iter().enumerate() {
            if let Some(batch) = run.next_batch()? {
                merge.heap.push(Box::new(RunCursor {
                    run,
                    arrival,
                    piece: KeyedBatch::new(batch, key)?,
                    row: 0,
                    source: None,
                }));
            }
        }
        (0..merge.heap.len()).rev().for_each(|place| merge.sift_down(place));
        Ok(merge)
    }

    fn pick(&mut self) -> Result<Picks> {
        let mut sources = Vec::new();
        let mut rows = Vec::new();
        let mut room = Room::new(self.batch_bytes);
        self.heap.iter_mut().for_each(|cursor| cursor.source = None);
        while let Some(top) = self.heap.first_mut()
            && room.take(top.piece.row_bytes[top.row])
        {
            let source = *top.source.get_or_insert_with(|| {
                sources.push(top.piece.batch.clone());
                sources.len() - 1
            });
            rows.push((source, top.row));
            top.row += 1;
            if top.row == top.piece.row_bytes.len() {
                match top.run.next_batch()? {
                    Some(batch) => {
                        top.piece = KeyedBatch::new(batch, self.key)?;
                        top.row = 0;
                        top.source = None;
                    }
                    None => drop(self.heap.swap_remove(0)),
                }
            }
            self.sift_down(0);
        }
        Ok(Picks { sources: sources.into(), rows })
    }

    fn sift_down(&mut self, mut place: usize) {
        loop {
            let mut first = place;
            for child in (2 * place + 1..self.heap.len()).take(2) {
                if self.heap[child].comes_before(&self.heap[first]) {
                    first = child;
                }
            }
            if first == place {
                return;
            }
            self.heap.swap(place, first);
            place = first;
        }
    }
}

impl Iterator for RunMerge {
    type Item = Result<Picks>;

    fn next(&mut self) -> Option<Result<Picks>> {
        (!self.heap.is_empty()).then(|| self.pick())
    }
}
