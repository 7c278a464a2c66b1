//! A text's set of word 5-grams, and the similarity of two sets.
//!
//! A set is stored as its sorted hashes and a *parity map*, in which each shingle flips one bit. Shingles that two sets
//! share cancel out, so the bits in which their maps differ are never more than the shingles in which the sets do. That
//! rules out most dissimilar pairs from a few percent of the bytes, and never a similar one.

use std::cmp::Ordering;

pub(super) const SHINGLE_WORDS: usize = 5;
/// A parity map has at least this many bits for each shingle, so that few differences hide each other.
const BITS_PER_SHINGLE: usize = 8;

/// The hash of each run of five words, given the hash of each word.
#[inline(always)]
pub(super) fn shingles(words: &[u64]) -> impl Iterator<Item = u64> {
    words
        .array_windows::<SHINGLE_WORDS>()
        .map(|[a, b, c, d, e]| a ^ b.rotate_left(13) ^ c.rotate_left(26) ^ d.rotate_left(39) ^ e.rotate_left(52))
}

/// Appends the size of the set, its parity map and its shingles. `set` is room to work in.
pub(super) fn write_set(words: &[u64], set: &mut Vec<u64>, out: &mut Vec<u64>) {
    set.clear();
    set.extend(shingles(words));
    set.sort_unstable();
    set.dedup();
    out.push(set.len() as u64);
    let start = out.len();
    let limbs = parity_limbs(set.len());
    out.resize(start + limbs, 0);
    for shingle in set.iter() {
        out[start + ((shingle / 64) as usize & (limbs - 1))] ^= 1 << (shingle % 64);
    }
    out.extend_from_slice(set);
}

/// The length of a set's parity map. It is a power of two, so that a longer map can be folded onto a shorter one.
pub(super) fn parity_limbs(size: usize) -> usize {
    (size * BITS_PER_SHINGLE).div_ceil(64).next_power_of_two()
}

/// A lower bound on the number of shingles that only one of two sets has.
#[inline(always)]
pub(super) fn least_difference(left: &[u64], right: &[u64]) -> usize {
    if left.len() == right.len() {
        return left.iter().zip(right).map(|(left, right)| (left ^ right).count_ones() as usize).sum();
    }
    let (short, long) = if left.len() < right.len() { (left, right) } else { (right, left) };
    let mut difference = 0;
    for (index, &limb) in short.iter().enumerate() {
        let folded = long[index..].iter().step_by(short.len()).fold(limb, |bits, other| bits ^ other);
        difference += folded.count_ones() as usize;
    }
    difference
}

/// How many values two sorted sets share.
pub(super) fn intersection(left: &[u64], right: &[u64]) -> usize {
    let mut shared = 0;
    let mut in_left = 0;
    let mut in_right = 0;
    while in_left < left.len() && in_right < right.len() {
        match left[in_left].cmp(&right[in_right]) {
            Ordering::Less => in_left += 1,
            Ordering::Greater => in_right += 1,
            Ordering::Equal => {
                shared += 1;
                in_left += 1;
                in_right += 1;
            }
        }
    }
    shared
}

/// The Jaccard similarity of two sets whose sizes add up to `sizes`.
#[inline(always)]
pub(super) fn jaccard(shared: usize, sizes: usize) -> f64 {
    shared as f64 / (sizes - shared) as f64
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn parity_maps_never_overstate_the_difference() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let words: Vec<u64> = (0..300).map(|_| random.u64(..)).collect();
            let texts = [&words[random.usize(..99)..random.usize(104..300)], &words[random.usize(..99)..]];
            let [left, right] = texts.map(|words| {
                let mut out = Vec::new();
                write_set(words, &mut Vec::new(), &mut out);
                let (parity, set) = out[1..].split_at(parity_limbs(out[0] as usize));
                (parity.to_vec(), set.to_vec())
            });
            let [ours, theirs] = texts.map(|words| words.windows(SHINGLE_WORDS).collect::<HashSet<_>>());
            assert_eq!(intersection(&left.1, &right.1), ours.intersection(&theirs).count());
            assert!(least_difference(&left.0, &right.0) <= ours.symmetric_difference(&theirs).count());
        }
    }
}
