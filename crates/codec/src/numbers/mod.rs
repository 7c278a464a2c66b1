//! Streams of 64-bit numbers: integers, the bits of floats, lengths, codes and validity.

mod alp;
mod bitpack;
pub mod bits;
mod constant;
mod delta;
mod dictionary;
mod exceptions;
mod exponents;
mod frame;
mod patched;
mod pco;
mod plain;
mod radix;
mod runs;
mod zstd;

use arrow::buffer::{BooleanBuffer, Buffer};
use fearless_simd::{Level, dispatch};
use tatami_runtime::Result;

use crate::cascade::{Encoding, Job, Opening, Pick, Value, stretches};
use crate::wire::{Input, ensure};

const ENCODINGS: &[Encoding<i64>] = &[
    Encoding { id: 0, name: "constant", toll: (0.0, 0.0), offer: constant::offer, open: constant::open },
    Encoding { id: 1, name: "plain", toll: (0.0, 0.0), offer: plain::offer, open: plain::open },
    Encoding { id: 2, name: "bitpack", toll: (0.0, 0.0), offer: bitpack::offer, open: bitpack::open },
    Encoding { id: 3, name: "radix", toll: (0.3, 0.01), offer: radix::offer, open: radix::open },
    Encoding { id: 4, name: "runs", toll: (0.02, 0.15), offer: runs::offer, open: runs::open },
    Encoding { id: 5, name: "delta", toll: (0.1, 0.05), offer: delta::offer, open: delta::open },
    Encoding { id: 6, name: "patched", toll: (0.02, 0.08), offer: patched::offer, open: patched::open },
    Encoding { id: 7, name: "alp", toll: (0.1, 0.02), offer: alp::offer, open: alp::open },
    Encoding { id: 8, name: "dictionary", toll: (0.1, 0.03), offer: dictionary::offer, open: dictionary::open },
    Encoding { id: 9, name: "zstd", toll: (0.0, 0.25), offer: zstd::offer, open: zstd::open },
    Encoding { id: 11, name: "exponents", toll: (0.1, 0.01), offer: exponents::offer, open: exponents::open },
    Encoding { id: 10, name: "pco", toll: (1.0, 0.2), offer: pco::offer, open: pco::open },
];

impl Value for i64 {
    type Reader = Numbers;

    fn encodings() -> impl Iterator<Item = Encoding<Self>> {
        ENCODINGS.iter().map(|line| Encoding { ..*line })
    }

    fn bytes(self) -> usize {
        size_of::<Self>()
    }

    fn words(self) -> Option<[u64; 2]> {
        Some([self.cast_unsigned(), 0])
    }
}

impl Job<'_, i64> {
    /// Whether an encoding that makes further streams may still be stacked here.
    fn may_cascade(&self) -> bool {
        self.context.depth() <= 3 && self.stream.values.len() >= 16
    }
}

/// An encoding of numbers, opened. It is never asked for a page without values.
trait Decode: Send + Sync {
    /// Reads a page's values, as many as `out` holds.
    fn decode(&self, input: &mut Input, out: &mut [i64]) -> Result<()>;

    /// Reads only `rows` of a page's `count` values, and steps over the rest.
    fn gather(&self, input: &mut Input, count: usize, rows: &[u32], out: &mut [i64]) -> Result<()> {
        self.sift(input, count, rows, out)
    }

    /// Does what [`gather`](Self::gather) does by decoding every value, which is quicker if many are wanted.
    fn sift(&self, input: &mut Input, count: usize, rows: &[u32], out: &mut [i64]) -> Result<()> {
        let mut all = vec![0; count];
        self.decode(input, &mut all)?;
        if rows.len() < count - count / 16 {
            out.iter_mut().zip(rows).for_each(|(value, &row)| *value = all[row as usize]);
            return Ok(());
        }
        let mut filled = 0;
        for stretch in stretches(rows) {
            out[filled..][..stretch.len()].copy_from_slice(&all[stretch.clone()]);
            filled += stretch.len();
        }
        Ok(())
    }

    /// Reads the lowest bit of each of a page's `count` values, eight to a byte.
    fn bits(&self, input: &mut Input, count: usize) -> Result<Vec<u8>> {
        let mut all = vec![0; count];
        self.decode(input, &mut all)?;
        Ok(bits::lowest(&all))
    }
}

/// Reads a stream of numbers, page by page.
pub struct Numbers(Box<dyn Decode>);

impl Numbers {
    fn new(decoder: impl Decode + 'static) -> Result<Self> {
        Ok(Self(Box::new(decoder)))
    }

    pub fn open(opening: &mut Opening) -> Result<Self> {
        opening.node::<i64>()
    }

    /// Fills `out`, which has room for exactly the picked values.
    pub fn read(&self, input: &mut Input, pick: Pick, out: &mut [i64]) -> Result<()> {
        match pick.rows {
            _ if pick.count == 0 => Ok(()),
            None => self.0.decode(input, out),
            Some(rows) if rows.len() > pick.count / 3 => self.0.sift(input, pick.count, rows, out),
            Some(rows) => self.0.gather(input, pick.count, rows, out),
        }
    }

    pub fn to_vec(&self, input: &mut Input, pick: Pick) -> Result<Vec<i64>> {
        let mut values = vec![0; pick.len()];
        self.read(input, pick, &mut values)?;
        Ok(values)
    }

    /// Reads all of a page's values as booleans.
    pub fn booleans(&self, input: &mut Input, count: usize) -> Result<BooleanBuffer> {
        let bytes = if count == 0 { Vec::new() } else { self.0.bits(input, count)? };
        Ok(BooleanBuffer::new(Buffer::from_vec(bytes), 0, count))
    }

    /// Reads all of a page's values as lengths, and gives their sum too. None is negative, and the sum is in the limit.
    pub fn lengths(&self, input: &mut Input, count: usize) -> Result<(Vec<i64>, usize)> {
        let lengths = self.to_vec(input, Pick::all(count))?;
        let (sum, any) = dispatch!(Level::new(), _simd => sum_and_union(&lengths));
        ensure(any >> 31 == 0, "a length is out of range")?;
        let total = usize::try_from(sum).unwrap_or(usize::MAX);
        input.allow(total)?;
        Ok((lengths, total))
    }
}

#[inline(always)]
fn sum_and_union(values: &[i64]) -> (i64, i64) {
    let (mut sum, mut union) = (0_i64, 0);
    for &value in values {
        (sum, union) = (sum.wrapping_add(value), union | value);
    }
    (sum, union)
}

/// Where the picked values start and end, if all lie end to end. The lengths are from [`Numbers::lengths`].
#[expect(clippy::cast_possible_truncation, reason = "the lengths add up to under 2^31")]
pub fn spans(lengths: &[i64], rows: &[u32]) -> impl Iterator<Item = std::ops::Range<usize>> {
    let (mut next, mut end) = (0, 0);
    rows.iter().map(move |&row| {
        let start = end + lengths[next..row as usize].iter().sum::<i64>() as usize;
        (next, end) = (row as usize + 1, start + lengths[row as usize] as usize);
        start..end
    })
}
