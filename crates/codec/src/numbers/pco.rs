//! Each page as a Pcodec file: the smallest for measurements and true fractions, but slow, and read whole.
#![expect(clippy::cast_possible_truncation, reason = "a 32-bit float's bits are the low half of a number")]

use pco::ChunkConfig;
use pco::data_types::Number;
use pco::standalone::{simple_compress, simple_decompress_into};
use tatami_runtime::{Error, Result};

use super::delta::neighbours_are_close;
use super::{DecodeNumbers, NumberDecoder};
use crate::cascade::{NumberKind, Offer, SharedPieceReader, TrialInput};
use crate::options::Compression;
use crate::wire::{PageInput, Put, damaged, ensure};

/// It is slow to try, and seldom wins but on smooth series, so other streams must be this long. A rule of thumb.
const MIN_ROUGH_VALUES: usize = 32 << 10;

/// What a stream's numbers are to Pcodec, by the byte that says so.
const KINDS: [NumberKind; 3] = [NumberKind::Integer, NumberKind::Float32, NumberKind::Float64];

pub fn offer(trial: TrialInput<'_, i64>) -> Result<Option<Offer<'_>>> {
    let kind = if trial.context.kind == NumberKind::Float16 { NumberKind::Integer } else { trial.context.kind };
    let wanted = match trial.context.compression {
        Compression::Fast => false,
        Compression::Default => {
            let may_pay = || trial.stream.values.len() >= MIN_ROUGH_VALUES || neighbours_are_close(trial.sample);
            kind != NumberKind::Integer && trial.context.depth() == 1 && may_pay()
        }
        Compression::Small => trial.context.depth() <= 2,
    };
    if !wanted || trial.stream.values.len() < 256 * trial.stream.page_count() {
        return Ok(None);
    }
    let config = ChunkConfig::default();
    trial.sampled(move |stream, sink| {
        sink.shared.put_size(KINDS.iter().take_while(|&&other| other != kind).count());
        for (page, out) in stream.zip(sink) {
            let file = match kind {
                NumberKind::Integer | NumberKind::Float16 => simple_compress(page, &config),
                NumberKind::Float64 => simple_compress::<f64>(bytemuck::cast_slice(page), &config),
                NumberKind::Float32 => {
                    simple_compress(&page.iter().map(|&bits| f32::from_bits(bits as u32)).collect::<Vec<_>>(), &config)
                }
            };
            out.put_counted(&file.map_err(Error::internal)?);
        }
        Ok(())
    })
}

pub fn open(piece: &mut SharedPieceReader) -> Result<NumberDecoder> {
    let kind = KINDS.get(usize::from(piece.input.byte()?));
    NumberDecoder::new(Pco(*kind.ok_or_else(|| damaged("there is no such kind of number"))?))
}

struct Pco(NumberKind);

impl DecodeNumbers for Pco {
    fn decode(&self, input: &mut PageInput, out: &mut [i64]) -> Result<()> {
        let file = input.counted()?;
        match self.0 {
            NumberKind::Integer | NumberKind::Float16 => fill(file, out),
            NumberKind::Float64 => fill::<f64>(file, bytemuck::cast_slice_mut(out)),
            NumberKind::Float32 => {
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
