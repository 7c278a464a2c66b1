//! Floats that were decimals, as integers over a power of ten, after ALP (Afroozeh, Kuffó and Boncz, 2023).
//!
//! A value that does not come back bit for bit (NaN, -0.0, a true fraction) is an exception.
#![expect(clippy::cast_possible_truncation, reason = "every conversion is checked by converting back")]

use tatami_runtime::Result;

use super::exceptions::{self, Exceptions};
use super::{DecodeNumbers, NumberDecoder};
use crate::cascade::{NumberKind, Offer, Pick, SharedPieceReader, TrialInput};
use crate::wire::{PageInput, ensure};

/// Powers of ten are exact in a float up to 22, but an `i64` has no more digits than this.
const MAX_EXPONENT: u8 = 18;

#[derive(Clone, Copy)]
struct Scale {
    divisor: f64,
    single: bool,
}

impl Scale {
    fn new(exponent: u8, single: bool) -> Self {
        Self { divisor: 10_u64.pow(exponent.into()) as f64, single }
    }

    fn to_bits(self, digits: i64) -> i64 {
        let value = digits as f64 / self.divisor;
        if self.single { (value as f32).to_bits().into() } else { value.to_bits() as i64 }
    }

    fn to_digits(self, bits: i64) -> Option<i64> {
        let value = if self.single { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits as u64) };
        let digits = (value * self.divisor + 0.5_f64.copysign(value)) as i64;
        (self.to_bits(digits) == bits).then_some(digits)
    }
}

pub fn offer(trial: TrialInput<'_, i64>) -> Result<Option<Offer<'_>>> {
    if matches!(trial.context.kind, NumberKind::Integer | NumberKind::Float16) || !trial.may_cascade() {
        return Ok(None);
    }
    let single = trial.context.kind == NumberKind::Float32;
    let Some(exponent) = best_exponent(&trial.sample.values, single) else { return Ok(None) };
    let scale = Scale::new(exponent, single);
    trial.sampled(move |stream, sink| {
        sink.shared.extend([u8::from(single), exponent]);
        exceptions::write(stream, |bits| scale.to_digits(bits), trial.context, sink)
    })
}

/// The exponent that takes the fewest bits, if any takes clearly fewer than the floats do.
fn best_exponent(sample: &[i64], single: bool) -> Option<u8> {
    // About 128 values, at an odd step so that a pattern with a period of a power of two is seen whole.
    let probes = sample.iter().step_by((sample.len() / 128) | 1);
    let plain = if single { 32 } else { 64 };
    let cost = |exponent| -> usize {
        let scale = Scale::new(exponent, single);
        let digits: Vec<i64> = probes.clone().filter_map(|&bits| scale.to_digits(bits)).collect();
        let bits = digits.iter().map(|digits| 64 - digits.unsigned_abs().leading_zeros() as usize);
        // Each decimal digit counts for about three bits even in a zero, which takes the width of its neighbours. An
        // exception costs its plain bits and about 16 for its index.
        bits.map(|bits| bits.max(3 * usize::from(exponent))).sum::<usize>()
            + (probes.len() - digits.len()) * (plain + 16)
    };
    let (cost, exponent) = (0..=MAX_EXPONENT).map(|exponent| (cost(exponent), exponent)).min()?;
    (cost < probes.len() * plain * 7 / 8).then_some(exponent)
}

pub fn open(piece: &mut SharedPieceReader) -> Result<NumberDecoder> {
    let single = piece.input.byte()?;
    let exponent = piece.input.byte()?;
    ensure(single <= 1 && exponent <= MAX_EXPONENT, "a decimal scale is out of range")?;
    let scale = Scale::new(exponent, single == 1);
    NumberDecoder::new(Alp { scale, digits: NumberDecoder::open(piece)?, exceptions: Exceptions::open(piece)? })
}

struct Alp {
    scale: Scale,
    digits: NumberDecoder,
    exceptions: Exceptions,
}

impl Alp {
    fn read(&self, input: &mut PageInput, pick: Pick, out: &mut [i64]) -> Result<()> {
        self.digits.read(input, pick, out)?;
        let scale = self.scale;
        out.iter_mut().for_each(|value| *value = scale.to_bits(*value));
        self.exceptions.patch(input, pick, out)
    }
}

impl DecodeNumbers for Alp {
    fn decode(&self, input: &mut PageInput, out: &mut [i64]) -> Result<()> {
        self.read(input, Pick::all(out.len()), out)
    }

    fn gather(&self, input: &mut PageInput, count: usize, rows: &[u32], out: &mut [i64]) -> Result<()> {
        self.read(input, Pick::some(count, rows), out)
    }
}
