//! Floats as two streams: their exponents, of which measurements and embeddings have few, and their other bits, which
//! are as good as random.

use tatami_runtime::Result;

use super::{DecodeNumbers, NumberDecoder};
use crate::cascade::{NumberKind, Offer, Pick, SharedPieceReader, TrialInput, encode};
use crate::wire::{PageInput, ensure};

/// How many bits a kind of float has for its fraction, and above them for its exponent.
#[derive(Clone, Copy)]
struct FloatFields {
    fraction: u8,
    exponent: u8,
}

impl FloatFields {
    fn exponent_of(self, bits: i64) -> i64 {
        bits >> self.fraction & ((1 << self.exponent) - 1)
    }

    /// The fraction, with the sign above it.
    fn rest_of(self, bits: i64) -> i64 {
        bits & ((1 << self.fraction) - 1) | (bits >> self.exponent & 1 << self.fraction)
    }

    fn join(self, exponent: i64, rest: i64) -> i64 {
        rest & ((1 << self.fraction) - 1) | exponent << self.fraction | (rest & 1 << self.fraction) << self.exponent
    }
}

pub fn offer(trial: TrialInput<'_, i64>) -> Result<Option<Offer<'_>>> {
    let (fraction, exponent) = match trial.context.kind {
        NumberKind::Float16 => (10, 5),
        NumberKind::Float32 => (23, 8),
        NumberKind::Float64 => (52, 11),
        NumberKind::Integer => return Ok(None),
    };
    // If the best so far takes hardly more bits a value than the exponent has, the fractions are not random.
    let is_random = trial.to_beat * 8.0 > trial.stream.values.len() as f64 * f64::from(exponent + 4);
    if !trial.may_cascade() || !is_random {
        return Ok(None);
    }
    let fields = FloatFields { fraction, exponent };
    trial.sampled(move |stream, sink| {
        sink.shared.extend([fraction, exponent]);
        encode(&stream.map(|&bits| fields.exponent_of(bits)), trial.context.for_integers(), sink)?;
        encode(&stream.map(|&bits| fields.rest_of(bits)), trial.context.for_random_bits(), sink).map(drop)
    })
}

pub fn open(piece: &mut SharedPieceReader) -> Result<NumberDecoder> {
    let fields = FloatFields { fraction: piece.input.byte()?, exponent: piece.input.byte()? };
    ensure(fields.fraction <= 52 && fields.exponent <= 11, "there is no such kind of float")?;
    NumberDecoder::new(Exponents { fields, exponents: NumberDecoder::open(piece)?, rests: NumberDecoder::open(piece)? })
}

struct Exponents {
    fields: FloatFields,
    exponents: NumberDecoder,
    rests: NumberDecoder,
}

impl Exponents {
    fn read(&self, input: &mut PageInput, pick: Pick, out: &mut [i64]) -> Result<()> {
        let fields = self.fields;
        let exponents = self.exponents.to_vec(input, pick)?;
        self.rests.read(input, pick, out)?;
        out.iter_mut().zip(exponents).for_each(|(value, exponent)| *value = fields.join(exponent, *value));
        Ok(())
    }
}

impl DecodeNumbers for Exponents {
    fn decode(&self, input: &mut PageInput, out: &mut [i64]) -> Result<()> {
        self.read(input, Pick::all(out.len()), out)
    }

    fn gather(&self, input: &mut PageInput, count: usize, rows: &[u32], out: &mut [i64]) -> Result<()> {
        self.read(input, Pick::some(count, rows), out)
    }
}
