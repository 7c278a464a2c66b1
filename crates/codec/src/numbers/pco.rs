//! Each page as a Pcodec file: the smallest for measurements and true fractions, but slow, and read whole.
#![expect(clippy::cast_possible_truncation, reason = "a 32-bit float's bits are the low half of a number")]

use pco::ChunkConfig;
use pco::data_types::Number;
use pco::standalone::{simple_compress, simple_decompress_into};
use tatami_runtime::{Error, Result};

use super::{Decode, Numbers};
use crate::cascade::{Job, Offer, Opening, Width};
use crate::options::Compression;
use crate::wire::{Input, Put, damaged, ensure};

pub fn offer(job: Job<'_, i64>) -> Result<Option<Offer<'_>>> {
    let width = job.context.width;
    let wanted = match job.context.compression {
        Compression::Fast => false,
        Compression::Default => width != Width::Integer && job.context.depth() == 1,
        Compression::Small => job.context.depth() <= 2,
    };
    if !wanted || job.stream.values.len() < 256 * job.stream.page_count() {
        return Ok(None);
    }
    let config = ChunkConfig::default();
    job.sampled(move |stream, sink| {
        sink.shared.push(width as u8);
        for (page, out) in stream.zip(sink) {
            let file = match width {
                Width::Integer => simple_compress(page, &config),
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
    let width = [Width::Integer, Width::Float32, Width::Float64].get(usize::from(opening.input.byte()?));
    Numbers::new(Pco(*width.ok_or_else(|| damaged("there is no such kind of number"))?))
}

struct Pco(Width);

impl Decode for Pco {
    fn decode(&self, input: &mut Input, out: &mut [i64]) -> Result<()> {
        let file = input.counted()?;
        match self.0 {
            Width::Integer => fill(file, out),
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
