//! Gathers the codes in the order of their rows, and writes them in the order of their lists.

use std::io::Write;

use tatami_runtime::{Resources, Result};

use super::sorter::ListSorter;
use super::spool::Spool;
use crate::codes::signs::{BATCH, batch_bytes, write_lane};
use crate::codes::{Code, Factors};
use crate::layout::{NO_POSITION, Shape};

/// The percentages of the memory for the signs, the refinements, and each of the two tables of rows.
const SIGNS_SHARE: usize = 16;
const REFINEMENTS_SHARE: usize = 76;
const TABLE_SHARE: usize = 4;

pub(super) struct ListWriter {
    shape: Shape,
    resources: Resources,
    sizes: Vec<u32>,
    /// Each record is a row, the factors of its signs, and those signs.
    signs: ListSorter,
    refinements: ListSorter,
    /// The list of each row so far, or [`NO_POSITION`].
    list_of_row: Spool,
}

impl ListWriter {
    pub fn new(shape: Shape, resources: Resources) -> Self {
        Self {
            shape,
            sizes: vec![0; shape.lists],
            signs: ListSorter::new(4 + Factors::BYTES + shape.padded() / 8, resources.share(SIGNS_SHARE)),
            refinements: ListSorter::new(shape.regions().refinements.item_bytes, resources.share(REFINEMENTS_SHARE)),
            list_of_row: Spool::new(resources.share(TABLE_SHARE)),
            resources,
        }
    }

    /// Takes the next row that is not null.
    pub fn push(&mut self, row: u32, list: u32, code: &Code) -> Result<()> {
        self.add_nulls_before(row)?;
        self.list_of_row.append(&list.to_le_bytes())?;
        self.sizes[list as usize] += 1;
        self.signs.push(list, &[&row.to_le_bytes(), &code.sign_factors.to_bytes(), &code.signs])?;
        self.refinements.push(list, &[&code.refinement])
    }

    fn add_nulls_before(&mut self, row: u32) -> Result<()> {
        (self.list_of_row.len() / 4..row as usize).try_for_each(|_| self.list_of_row.append(&NO_POSITION.to_le_bytes()))
    }

    /// The first position of each list, and then the number of vectors.
    pub fn starts(&self) -> Vec<u32> {
        let mut starts = vec![0];
        for (list, size) in self.sizes.iter().enumerate() {
            starts.push(starts[list] + size);
        }
        starts
    }

    /// Writes all the regions that follow the directory.
    pub fn finish(mut self, out: &mut dyn Write) -> Result<()> {
        self.add_nulls_before(self.shape.rows)?;
        let mut next_positions = self.starts();

        let mut rows = Spool::new(self.resources.share(TABLE_SHARE));
        let mut batch = vec![0; batch_bytes(self.shape.padded())];
        let mut lane = 0;
        self.signs.drain(self.shape.lists, |record| {
            let (row, code) = record.split_at(4);
            write_lane(&mut batch, lane, &code[Factors::BYTES..], Factors::from_bytes(code));
            lane = (lane + 1) % BATCH;
            if lane == 0 {
                out.write_all(&batch)?;
                batch.fill(0);
            }
            rows.append(row)
        })?;
        if lane > 0 {
            out.write_all(&batch)?;
        }
        rows.for_each_block(|block| Ok(out.write_all(block)?))?;
        self.refinements.drain(self.shape.lists, |record| Ok(out.write_all(record)?))?;

        self.list_of_row.for_each_block(|lists| {
            let mut positions = Vec::with_capacity(lists.len() / 4);
            for list in lists.as_chunks().0.iter().copied().map(u32::from_le_bytes) {
                if list == NO_POSITION {
                    positions.push(NO_POSITION);
                } else {
                    positions.push(next_positions[list as usize]);
                    next_positions[list as usize] += 1;
                }
            }
            Ok(out.write_all(bytemuck::cast_slice(&positions))?)
        })
    }
}
