//! Each page as a Pcodec file: the smallest for measurements and true fractions, but slow, and read whole.
#![expect(clippy::cast_possible_truncation, reason = "a 32-bit float's bits are the low half of a number")]

use pco::ChunkConfig;
use pco::data_types::Number;
use pco::standalone::{simple_compress, simple_decompress_into};
use tatami_runtime::{Error, Result};

use super::delta::neighbours_are_close;
use super::{Decode, Numbers};
use crate::cascade::{Job, Offer, Opening, Width};
use crate::options::Compression;
use crate::wire::{Input, Put, damaged, ensure};

/// It is slow to try, and seldom wins but on smooth series, so other streams must be this long.
const MIN_ROUGH_VALUES: usize = 32 << 10;

/// What a stream's numbers are to Pcodec, by the byte that says so.
const KINDS: [Width; 3] = [Width::Integer, Width::Float32, Width::Float64];

pub fn offer(job: Job<'_, i64>) -> Result<Option<Offer<'_>>> {
    let width = if job.context.width == Width::Float16 { Width::Integer } else { job.context.width };
    let wanted = match job.context.compression {
        Compression::Fast => false,
        Compression::Default => {
            let may_pay = || job.stream.values.len() >= MIN_ROUGH_VALUES || neighbours_are_close(job.sample);
            width != Width::Integer && job.context.depth() == 1 && may_pay()
        }
        Compression::Small => job.context.depth() <= 2,
    };
    if !wanted || job.stream.values.len() < 256 * job.stream.page_count() {
        return Ok(None);
    }
    let config = ChunkConfig::default();
    job.sampled(move |stream, sink| {
        sink.shared.put_size(KINDS.iter().take_while(|&&kind| kind != width).count());
        for (page, out) in stream.zip(sink) {
            let file = match width {
                Width::Integer | Width::Float16 => simple_compress(page, &config),
                Width::Float64 => simple_compress::<f64>(bytemuck::cast_slice(page), &config),
                Width::Float32 => {
                    simple_compress(&page.iter().map(|&bits| f32::from_bits(bits as u32)).collect::<Vec<_>>(), &config)
                }
            };
            out.put_counted(&file.map_err(Error::internal)?);
        }
        Ok(())
    })
}

pub fn open(opening: &mut Opening) -> Result<Numbers> {
    let width = KINDS.get(usize::from(opening.input.byte()?));
    Numbers::new(Pco(*width.ok_or_else(|| damaged("there is no such kind of number"))?))
}

struct Pco(Width);

impl Decode for Pco {
    fn decode(&self, input: &mut Input, out: &mut [i64]) -> Result<()> {
        let file = input.counted()?;
        match self.0 {
            Width::Integer | Width::Float16 => fill(file, out),
            Width::Float64 => fill::<f64>(file, bytemuck::cast_slice_mut(out)),
            Width::Float32 => {
                let mut floats = vec![0_f32; out.len()];
                fill(file, &mut floats)?;
                out.iter_mut().zip(floats).for_each(|(bits, float)| *bits = float.to_bits().into());
                Ok(())
            }
        }
    }
}

fn fill<T: Number>(file: &[u8], out: &mut [T]) -> Result<()> {
    let progress = simple_decompress_into(file, out).map_err(damaged)?;
    ensure(progress.finished && progress.n_processed == out.len(), "a page has the wrong number of values")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A later release of the library may write a format that earlier releases of tatami cannot read.
    #[test]
    fn the_library_writes_the_version_that_the_format_names() {
        let file = simple_compress(&[1_i64], &ChunkConfig::default()).unwrap();
        let (decompressor, _) = pco::standalone::FileDecompressor::new(file.as_slice()).unwrap();
        let version = decompressor.format_version();
        assert_eq!((&file[..5], version.major, version.minor), (&b"pco!\x03"[..], 4, 1));
    }
}
