//! Offsets from a page's frame, one zstd frame for each of their bytes. It finds skew and repeating patterns.
#![expect(clippy::cast_possible_truncation, reason = "offsets are cut into bytes")]

use tatami_runtime::Result;

use super::frame::Frame;
use super::{Decode, Numbers, bits};
use crate::cascade::{Job, Offer, Opening, zstd};
use crate::options::Compression;
use crate::wire::Input;

pub fn offer(job: Job<'_, i64>) -> Result<Option<Offer<'_>>> {
    let count = job.stream.values.len();
    let below_its_toll = job.to_beat * 8.0 < 0.7 * job.context.impatience() * count as f64;
    if count < 64 * job.stream.page_count() || below_its_toll {
        return Ok(None);
    }
    let level = if job.context.compression == Compression::Small { 9 } else { 1 };
    job.sampled(move |stream, sink| {
        let mut plane = Vec::new();
        for (page, out) in stream.zip(sink) {
            let frame = Frame::around(page);
            let (offsets, base) = frame.offsets(page);
            frame.write(out);
            for shift in (0..bits::width_of(frame.largest)).step_by(8) {
                plane.clear();
                plane.extend(offsets.iter().map(|offset| (offset.wrapping_sub(base) >> shift) as u8));
                zstd::compress(&plane, level, out)?;
            }
        }
        Ok(())
    })
}

pub fn open(_: &mut Opening) -> Result<Numbers> {
    Numbers::new(Planes)
}

struct Planes;

impl Decode for Planes {
    fn decode(&self, input: &mut Input, out: &mut [i64]) -> Result<()> {
        let frame = Frame::read(input)?;
        let mut planes = Vec::new();
        for _ in 0..bits::width_of(frame.largest).div_ceil(8) {
            zstd::decompress(input, out.len(), &mut planes)?;
        }
        frame.restore(out, |base, out| {
            out.fill(base);
            for (index, plane) in planes.chunks_exact(out.len()).enumerate() {
                for (value, &byte) in out.iter_mut().zip(plane) {
                    *value = value.wrapping_add(i64::from(byte) << (8 * index));
                }
            }
        });
        Ok(())
    }
}
