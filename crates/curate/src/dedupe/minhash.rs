//! MinHash signatures, cut into bands for locality-sensitive hashing.
//!
//! Each of the hash functions is one multiplication, so a vector instruction does 8 or 16 of them and the signature stays
//! in registers. Unlike those of one-permutation hashing, its values are independent however short the text is.

use fearless_simd::{Level, dispatch, prelude::*, u32x16};
use serde::{Deserialize, Serialize};
use tatami_runtime::mix;

use super::shingles::{SHINGLE_WORDS, shingles};

const HASHES: usize = 128;
/// How many hash functions are applied in one pass. Their factors and minima about fill the registers of AVX2.
const PASS_HASHES: usize = 64;
const LANES: usize = 16;
/// How many shingles are hashed at a time.
const BLOCK: usize = 256;

/// The greatest chance that a pair right at the threshold agrees in no band. Longer bands give fewer false candidates.
const MAX_MISS: f64 = 0.005;
/// No more bands are used than bring that chance down to this.
const ENOUGH_MISS: f64 = 0.001;

/// Multiplying by an odd number permutes the numbers of 32 bits.
static FACTORS: [u32; HASHES] = {
    let mut factors = [0; HASHES];
    let mut index = 0;
    while index < HASHES {
        factors[index] = mix(index as u64 + 1) as u32 | 1;
        index += 1;
    }
    factors
};

/// How a signature is cut. Two rows are candidates if they agree in all the values of any one band.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Bands {
    count: usize,
    length: usize,
}

impl Bands {
    pub fn for_threshold(threshold: f64) -> Self {
        let all_of = |length| Self { count: HASHES / length, length };
        let longest = (1..=HASHES).rev().map(all_of).find(|bands| bands.miss(threshold) <= MAX_MISS);
        let all = longest.unwrap_or(all_of(1));
        let mut fewer = (1..all.count).map(|count| Self { count, ..all });
        fewer.find(|bands| bands.miss(threshold) <= ENOUGH_MISS).unwrap_or(all)
    }

    pub fn fit_a_signature(self) -> bool {
        (1..=HASHES).contains(&self.count.saturating_mul(self.length))
    }

    /// The chance that two rows of this similarity agree in no band. `powi` may round differently on other machines.
    fn miss(self, similarity: f64) -> f64 {
        let power = |base: f64, exponent| std::iter::repeat_n(base, exponent).product::<f64>();
        power(1.0 - power(similarity, self.length), self.count)
    }

    /// Appends a hash of each band, which is unlike that of any other band.
    pub fn write_hashes(self, words: &[u64], out: &mut Vec<u64>) {
        let signature = signature(Level::new(), words);
        let hash = |(values, band): (&[u32], u64)| {
            let add =
                |hash: u64, &value: &u32| (hash.rotate_left(32) ^ u64::from(value)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            mix(values.iter().fold(band, add))
        };
        out.extend(signature.chunks_exact(self.length).zip(0..self.count as u64).map(hash));
    }
}

fn signature(level: Level, words: &[u64]) -> [u32; HASHES] {
    dispatch!(level, simd => signature_with(simd, words))
}

#[inline(always)]
fn signature_with<S: Simd>(simd: S, words: &[u64]) -> [u32; HASHES] {
    let mut signature = [u32::MAX; HASHES];
    let mut block = [0; BLOCK];
    let count = (words.len() + 1).saturating_sub(SHINGLE_WORDS);
    for start in (0..count).step_by(BLOCK) {
        let block = &mut block[..BLOCK.min(count - start)];
        for (short, shingle) in block.iter_mut().zip(shingles(&words[start..])) {
            *short = shorten(shingle);
        }
        for (minima, factors) in signature.chunks_exact_mut(PASS_HASHES).zip(FACTORS.chunks_exact(PASS_HASHES)) {
            lower(simd, minima, factors, block);
        }
    }
    signature
}

/// Zero would be the least under every function.
#[inline(always)]
fn shorten(shingle: u64) -> u32 {
    shingle as u32 | 1
}

#[inline(always)]
fn lower<S: Simd>(simd: S, minima: &mut [u32], factors: &[u32], shingles: &[u32]) {
    const VECTORS: usize = PASS_HASHES / LANES;
    let mut least = [u32x16::splat(simd, 0); VECTORS];
    let mut by = least;
    for vector in 0..VECTORS {
        least[vector] = u32x16::from_slice(simd, &minima[vector * LANES..][..LANES]);
        by[vector] = u32x16::from_slice(simd, &factors[vector * LANES..][..LANES]);
    }
    for &shingle in shingles {
        let shingle = u32x16::splat(simd, shingle);
        for vector in 0..VECTORS {
            least[vector] = least[vector].min(by[vector] * shingle);
        }
    }
    for vector in 0..VECTORS {
        least[vector].store_slice(&mut minima[vector * LANES..][..LANES]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_level_agrees_with_one_function_at_a_time() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in [5, 6, 259, 260, 261, 700] {
            let words: Vec<u64> = (0..length).map(|_| random.u64(..)).collect();
            let least =
                |factor: u32| shingles(&words).map(|shingle| shorten(shingle).wrapping_mul(factor)).min().unwrap();
            for level in [Level::new(), Level::baseline()] {
                assert_eq!(signature(level, &words), FACTORS.map(least));
            }
        }
    }

    #[test]
    fn every_threshold_has_bands_that_seldom_miss() {
        for percent in 10..=100 {
            let threshold = f64::from(percent) / 100.0;
            assert!(Bands::for_threshold(threshold).miss(threshold) <= MAX_MISS, "{threshold}");
        }
        assert_eq!(Bands::for_threshold(0.8), Bands { count: 21, length: 6 });
    }

    #[test]
    fn bands_agree_as_often_as_independent_functions_would() {
        let mut random = fastrand::Rng::with_seed(2);
        let bands = Bands::for_threshold(0.8);
        let mut agreed = 0;
        for _ in 0..1000 {
            // They have 18 shingles each, and share 16 of 20.
            let words: Vec<u64> = (0..24).map(|_| random.u64(..)).collect();
            let mut hashes = Vec::new();
            bands.write_hashes(&words[..22], &mut hashes);
            bands.write_hashes(&words[2..], &mut hashes);
            agreed += (0..21).filter(|&band| hashes[band] == hashes[21 + band]).count();
        }
        assert!((agreed as f64 / 21_000.0 - 0.8_f64.powi(6)).abs() < 0.015, "{agreed}");
    }
}
