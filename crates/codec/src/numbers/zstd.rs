//! Offsets from a page's frame, one zstd frame for each of their bytes. It finds skew and repeating patterns.
#![expect(clippy::cast_possible_truncation, reason = "offsets are cut into bytes")]

use tatami_runtime::Result;

use super::bits::{self, Packed};
use super::frame::FrameOfReference;
use super::{DecodeNumbers, NumberDecoder};
use crate::cascade::{Offer, SharedPieceReader, TrialInput};
use crate::options::Compression;
use crate::wire::PageInput;
use crate::zstandard;

/// The read cost of decompressing one byte, in bytes. A rule of thumb.
const READ_COST_PER_BYTE: f64 = 0.075;

/// The width at which narrow offsets share a byte. zstd spends a bit or more on each byte, however common it is.
fn shared_width(frame: FrameOfReference) -> Option<u32> {
    Some(bits::width_of(frame.largest)).filter(|width| (1..=4).contains(width)).map(u32::next_power_of_two)
}

pub fn offer(trial: TrialInput<'_, i64>) -> Result<Option<Offer<'_>>> {
    let count = trial.stream.values.len();
    let read_cost = READ_COST_PER_BYTE * trial.context.read_cost_weight();
    if count < 64 * trial.stream.page_count() || trial.to_beat < read_cost * count as f64 {
        return Ok(None);
    }
    let level = if trial.context.compression == Compression::Small { 9 } else { 1 };
    trial.sampled(move |stream, sink| {
        let mut plane = Vec::new();
        let mut bytes = 0;
        for (page, out) in stream.zip(sink) {
            let frame = FrameOfReference::around(page);
            let (offsets, base) = frame.offsets(page);
            frame.write(out);
            for shift in (0..bits::width_of(frame.largest)).step_by(8) {
                plane.clear();
                match shared_width(frame) {
                    Some(width) => bits::pack(&offsets, base, width, &mut plane),
                    None => plane.extend(offsets.iter().map(|offset| (offset.wrapping_sub(base) >> shift) as u8)),
                }
                bytes += if shift == 0 { plane.len() } else { 0 };
                zstandard::put(&plane, level, out)?;
            }
        }
        sink.read_cost += read_cost * bytes as f64;
        Ok(())
    })
}

pub fn open(_: &mut SharedPieceReader) -> Result<NumberDecoder> {
    NumberDecoder::new(Planes)
}

struct Planes;

/// A page, decompressed.
struct PlanesPage {
    frame: FrameOfReference,
    count: usize,
    planes: Vec<u8>,
}

impl PlanesPage {
    fn take(input: &mut PageInput, count: usize) -> Result<Self> {
        let frame = FrameOfReference::read(input)?;
        let length = shared_width(frame).map_or(count, |width| (count * width as usize).div_ceil(8));
        let mut planes = Vec::new();
        for _ in 0..bits::width_of(frame.largest).div_ceil(8) {
            zstandard::take(input, length, None, &mut planes)?;
        }
        Ok(Self { frame, count, planes })
    }

    fn packed(&self) -> Result<Option<Packed<'_>>> {
        shared_width(self.frame)
            .map(|width| Packed::take(&mut PageInput::new(&self.planes), self.count, width))
            .transpose()
    }

    fn unpack(&self, out: &mut [i64]) -> Result<()> {
        let packed = self.packed()?;
        self.frame.restore(out, |base, out| {
            if let Some(packed) = packed {
                return packed.unpack(base, out);
            }
            out.fill(base);
            for (index, plane) in self.planes.chunks_exact(self.count).enumerate() {
                for (value, &byte) in out.iter_mut().zip(plane) {
                    *value = value.wrapping_add(i64::from(byte) << (8 * index));
                }
            }
        });
        Ok(())
    }
}

impl DecodeNumbers for Planes {
    fn decode(&self, input: &mut PageInput, out: &mut [i64]) -> Result<()> {
        PlanesPage::take(input, out.len())?.unpack(out)
    }

    fn gather(&self, input: &mut PageInput, count: usize, rows: &[u32], out: &mut [i64]) -> Result<()> {
        let page = PlanesPage::take(input, count)?;
        let packed = page.packed()?;
        let joined =
            |row: usize| page.planes.rchunks(count).fold(0, |offset, plane| offset << 8 | i64::from(plane[row]));
        for (value, &row) in out.iter_mut().zip(rows) {
            *value = page.frame.value(packed.map_or_else(|| joined(row as usize), |packed| packed.get(row as usize)));
        }
        Ok(())
    }

    fn bits(&self, input: &mut PageInput, count: usize) -> Result<Vec<u8>> {
        let page = PlanesPage::take(input, count)?;
        if page.frame.is_bits() {
            return Ok(page.planes);
        }
        let mut all = vec![0; count];
        page.unpack(&mut all)?;
        Ok(bits::lowest(&all))
    }
}
