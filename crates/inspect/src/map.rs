//! A scan's rows in a fixed number of cells, to scale.

use crate::{Outcome, ScanReport, Stretch};

/// If no more than one cell in this many has rows that were read, they are all drawn as read.
const SLIVER: usize = 50;

/// How much of a cell met each outcome, in the order of [`Outcome::ALL`].
type Amounts = [u128; Outcome::ALL.len()];

impl ScanReport {
    /// The outcome to draw in each of `cells` equal parts of the rows. The cells that are [`Outcome::Read`] are in
    /// proportion to the rows that were, however scattered those are; and if any row was, at least one cell is.
    pub fn map(&self, cells: usize) -> Vec<Outcome> {
        let stretches: Vec<Stretch> = self.groups.iter().flat_map(|group| group.stretches.iter().copied()).collect();
        draw(&stretches, cells)
    }
}

fn draw(stretches: &[Stretch], cells: usize) -> Vec<Outcome> {
    let amounts = divide(stretches, cells);
    let read_in = |cell: &Amounts| cell[Outcome::Read as usize];
    let touched = amounts.iter().filter(|cell| read_in(cell) > 0).count();
    let is_sliver = touched <= cells / SLIVER;

    // Rounding each cell alone would lose scattered rows or inflate them, so the running total is rounded.
    let mut read_so_far = 0;
    let mut drawn = 0;
    let mut map = Vec::with_capacity(cells);
    for cell in &amounts {
        let size: u128 = cell.iter().sum();
        read_so_far += read_in(cell);
        let is_due = is_sliver || drawn == 0 || read_so_far >= drawn * size + size / 2;
        if read_in(cell) == size || read_in(cell) > 0 && is_due {
            drawn += 1;
            map.push(Outcome::Read);
        } else {
            let skips = Outcome::ALL.into_iter().filter(|&outcome| outcome != Outcome::Read);
            map.extend(skips.max_by_key(|&outcome| cell[outcome as usize]));
        }
    }
    map
}

/// A row counts as `cells` units, so that every cell has the same whole number of them.
fn divide(stretches: &[Stretch], cells: usize) -> Vec<Amounts> {
    let size: u128 = stretches.iter().map(|stretch| u128::from(stretch.rows)).sum();
    let mut amounts = Vec::with_capacity(cells);
    let mut cell = Amounts::default();
    for stretch in stretches {
        let mut left = u128::from(stretch.rows) * cells as u128;
        while left > 0 {
            let room = size - cell.iter().sum::<u128>();
            let taken = left.min(room);
            cell[stretch.outcome as usize] += taken;
            left -= taken;
            if taken == room {
                amounts.push(std::mem::take(&mut cell));
            }
        }
    }
    amounts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_read_cells_are_in_proportion_to_the_read_rows() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let per_thousand = [1, 50, 500, 990][random.usize(..4)];
            let stretch = |_| {
                let outcome = if random.u32(..1000) < per_thousand { Outcome::Read } else { Outcome::Bloom };
                Stretch { outcome, rows: random.u64(1..50), pages: 0 }
            };
            let stretches: Vec<_> = (0..[3, 130, 5000][per_thousand as usize % 3]).map(stretch).collect();
            let all: u64 = stretches.iter().map(|stretch| stretch.rows).sum();
            let read: u64 = stretches.iter().filter(|it| it.outcome == Outcome::Read).map(|it| it.rows).sum();

            let map = draw(&stretches, 300);
            let drawn = map.iter().filter(|&&outcome| outcome == Outcome::Read).count();
            assert_eq!((map.len(), drawn > 0), (300, read > 0));
            assert!((drawn as f64 / 300.0 - read as f64 / all as f64).abs() <= 0.02, "{drawn} for {read} of {all}");
        }
    }
}
