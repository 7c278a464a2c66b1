//! Floats as their exponents, of which measurements and embeddings have few, and their other bits, which are noise.

use tatami_runtime::Result;

use super::{Decode, Numbers};
use crate::cascade::{Job, Offer, Opening, Pick, Width, encode};
use crate::wire::{Input, ensure};

/// How many bits a kind of float has for its fraction, and above them for its exponent.
#[derive(Clone, Copy)]
struct Fields {
    fraction: u8,
    exponent: u8,
}

impl Fields {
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

pub fn offer(job: Job<'_, i64>) -> Result<Option<Offer<'_>>> {
    let (fraction, exponent) = match job.context.width {
        Width::Float16 => (10, 5),
        Width::Float32 => (23, 8),
        Width::Float64 => (52, 11),
        Width::Integer => return Ok(None),
    };
    let is_noisy = job.to_beat * 8.0 > job.stream.values.len() as f64 * f64::from(exponent + 4);
    if !job.may_cascade() || !is_noisy {
        return Ok(None);
    }
    let fields = Fields { fraction, exponent };
    job.sampled(move |stream, sink| {
        sink.shared.extend([fraction, exponent]);
        encode(&stream.map(|&bits| fields.exponent_of(bits)), job.context.integers(), sink)?;
        encode(&stream.map(|&bits| fields.rest_of(bits)), job.context.noise(), sink).map(drop)
    })
}

pub fn open(opening: &mut Opening) -> Result<Numbers> {
    let fields = Fields { fraction: opening.input.byte()?, exponent: opening.input.byte()? };
    ensure(fields.fraction <= 52 && fields.exponent <= 11, "there is no such kind of float")?;
    Numbers::new(Exponents { fields, exponents: Numbers::open(opening)?, rests: Numbers::open(opening)? })
}

struct Exponents {
    fields: Fields,
    exponents: Numbers,
    rests: Numbers,
}

impl Exponents {
    fn read(&self, input: &mut Input, pick: Pick, out: &mut [i64]) -> Result<()> {
        let (fields, exponents) = (self.fields, self.exponents.to_vec(input, pick)?);
        self.rests.read(input, pick, out)?;
        out.iter_mut().zip(exponents).for_each(|(value, exponent)| *value = fields.join(exponent, *value));
        Ok(())
    }
}

impl Decode for Exponents {
    fn decode(&self, input: &mut Input, out: &mut [i64]) -> Result<()> {
        self.read(input, Pick::all(out.len()), out)
    }

    fn gather(&self, input: &mut Input, count: usize, rows: &[u32], out: &mut [i64]) -> Result<()> {
        self.read(input, Pick::some(count, rows), out)
    }
}
