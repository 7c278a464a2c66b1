//! Random numbers that depend on nothing but a seed.

/// Output number `index` of the generator SplitMix64, started at `state`. No two indices give the same word.
///
/// It is written out here because it decides the order of a shuffle and the bytes of a vector index: no update of a
/// library may change what a seed stands for.
#[inline]
pub fn random_word(state: u64, index: u64) -> u64 {
    mix(state.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15)))
}

/// Scrambles a number: the last step of SplitMix64.
#[inline]
pub const fn mix(mut word: u64) -> u64 {
    word = (word ^ (word >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ (word >> 31)
}
