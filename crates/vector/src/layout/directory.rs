//! The first region of the body, which a search reads whole to choose its lists.

use std::io::Write;
use std::ops::Range;

use bytemuck::cast_slice;
use tatami_runtime::{Error, Result};

use super::{Shape, damaged};
use crate::centroids::Centroids;
use crate::simd::WIDTH;

#[derive(Clone, Copy)]
pub(crate) struct Directory<'a> {
    /// About the mean of the rotated vectors. Centroids are relative to it.
    pub centre: &'a [f32],
    pub centroids: Centroids<'a>,
    /// The first position of each list, and then the number of vectors.
    pub starts: &'a [u32],
}

impl<'a> Directory<'a> {
    /// Its size, without padding.
    pub fn bytes(shape: &Shape) -> usize {
        4 * shape.padded() + shape.centroids() * (16 + shape.padded()) + 4 * (shape.lists + 1)
    }

    /// Views the region's bytes, which are aligned to a page.
    pub fn read(bytes: &'a [u8], shape: &Shape) -> Result<Self> {
        let mut words: &[f32] =
            bytemuck::try_cast_slice(bytes).map_err(|_| Error::internal("an index is misaligned"))?;
        let mut take = |count: usize| words.split_off(..count).ok_or_else(|| damaged("its directory is cut short"));
        let count = shape.centroids();
        let centre = take(shape.padded())?;
        let centroids = Centroids {
            steps: take(count)?,
            squared_lengths: take(count)?,
            stretches: take(count)?,
            own_terms: take(count)?,
            blocks: cast_slice(take(count * shape.padded() / 4)?),
        };
        let starts: &[u32] = cast_slice(take(shape.lists + 1)?);
        if starts[0] != 0 || starts[shape.lists] != shape.vectors || !starts.is_sorted() {
            return Err(damaged("its lists are out of order"));
        }
        Ok(Self { centre, centroids, starts })
    }

    pub fn write(&self, out: &mut dyn Write) -> Result<()> {
        let Centroids { steps, squared_lengths, stretches, own_terms, blocks } = self.centroids;
        for floats in [self.centre, steps, squared_lengths, stretches, own_terms] {
            out.write_all(cast_slice(floats))?;
        }
        out.write_all(blocks)?;
        // All before the starts is whole cache lines.
        let mut starts = cast_slice::<u32, u8>(self.starts).to_vec();
        starts.resize(starts.len().next_multiple_of(WIDTH), 0);
        Ok(out.write_all(&starts)?)
    }

    pub fn lists(&self) -> usize {
        self.starts.len() - 1
    }

    /// The positions of a list's vectors.
    #[inline]
    pub fn positions(&self, list: usize) -> Range<usize> {
        self.starts[list] as usize..self.starts[list + 1] as usize
    }

    /// The list that holds a position, which is less than the number of vectors.
    pub fn list_of(&self, position: u32) -> usize {
        self.starts.partition_point(|&start| start <= position) - 1
    }
}
