//! The loops that test values against constants.

use std::sync::Arc;

use arrow::buffer::{BooleanBuffer, Buffer};
use arrow::datatypes::{ArrowNativeType, i256};
use fearless_simd::{Level, dispatch};

use super::test::{ByteRange, SortedSet};
use crate::value::{ByteValues, Native};

/// Up to this many members, a pass for each is quicker than hashing every row.
const FEW_MEMBERS: usize = 8;

/// Tests 64 values at a time, in a loop that the compiler vectorises for the processor at hand.
#[inline]
fn test_each<T: Copy>(values: &[T], passes: impl Fn(T) -> bool) -> BooleanBuffer {
    #[inline(always)]
    fn fill<T: Copy>(words: &mut [u64], values: &[T], passes: impl Fn(T) -> bool) {
        let (whole, rest) = values.as_chunks::<64>();
        for (word, chunk) in words.iter_mut().zip(whole) {
            *word = pack(chunk, &passes);
        }
        words[whole.len()] = pack(rest, &passes);
    }

    #[inline(always)]
    fn pack<T: Copy>(values: &[T], passes: &impl Fn(T) -> bool) -> u64 {
        let mut flags = [0_u8; 64];
        for (flag, &value) in flags.iter_mut().zip(values) {
            *flag = passes(value).into();
        }
        // The product gathers the low bit of each of eight bytes in its top byte.
        let gather = |bytes: [u8; 8]| u64::from_le_bytes(bytes).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        flags.as_chunks().0.iter().enumerate().fold(0, |word, (i, &bytes)| word | gather(bytes) << (8 * i)).to_le()
    }

    let mut words = vec![0; values.len() / 64 + 1];
    dispatch!(Level::new(), _simd => fill(&mut words, values, passes));
    BooleanBuffer::new(Buffer::from_vec(words), 0, values.len())
}

pub(super) fn numbers_in_range<T: Native>(values: &[T], low: i256, high: i256) -> BooleanBuffer {
    let low = low.max(T::ordinal_of_rank(T::LEAST));
    let high = high.min(T::ordinal_of_rank(T::GREATEST));
    match T::rank_of_ordinal(low).zip(T::rank_of_ordinal(high)) {
        Some((low, high)) if low <= high => test_each(values, |value| (low <= value.rank()) & (value.rank() <= high)),
        _ => BooleanBuffer::new_unset(values.len()),
    }
}

pub(super) fn numbers_in_set<T: Native>(values: &[T], members: &SortedSet<i256>) -> BooleanBuffer {
    if members.sorted.len() > FEW_MEMBERS {
        if let (Some(words), Some(least), ..=8) = (members.bitmap(), members.sorted[0].to_i128(), size_of::<T>()) {
            return test_each(values, |value| {
                let place = usize::try_from(value.ordinal().as_i128().wrapping_sub(least)).unwrap_or(usize::MAX);
                words[(place / 64).min(words.len() - 1)] >> (place % 64) & 1 != 0
            });
        }
        let lookup = members.lookup();
        return BooleanBuffer::collect_bool(values.len(), |row| lookup.contains(&values[row].ordinal()));
    }
    let each = members.sorted.iter().map(|&member| numbers_in_range(values, member, member));
    each.reduce(|a, b| &a | &b).unwrap_or_else(|| BooleanBuffer::new_unset(values.len()))
}

pub(super) fn bytes_in_range(values: &ByteValues, range: &ByteRange) -> BooleanBuffer {
    // The first byte settles most comparisons without a call.
    let is_below = |value: &[u8], edge: &[u8]| match value.first().cmp(&edge.first()) {
        std::cmp::Ordering::Equal => value < edge,
        order => order.is_lt(),
    };
    values.test(|value| !is_below(value, &range.low) && range.high.as_ref().is_none_or(|high| is_below(value, high)))
}

pub(super) fn bytes_in_set(values: &ByteValues, members: &SortedSet<Arc<[u8]>>) -> BooleanBuffer {
    // Keys tend to share their start, as URLs do, and to differ at their end.
    let equal =
        |value: &[u8], member: &[u8]| value.len() == member.len() && value.last() == member.last() && value == member;
    match &members.sorted[..] {
        [only] => values.test(|value| equal(value, only)),
        few if few.len() <= FEW_MEMBERS => values.test(|value| few.iter().any(|member| equal(value, member))),
        _ => {
            let lookup = members.lookup();
            values.test(|value| lookup.contains(value))
        }
    }
}

/// Each row's answer, from that of its dictionary entry. A null row's code may be anything.
pub(super) fn by_code<K: ArrowNativeType>(codes: &[K], entries: &BooleanBuffer) -> BooleanBuffer {
    let mut passing = entries.set_indices();
    match (passing.next().map(K::from_usize), passing.next()) {
        (None, _) => BooleanBuffer::new_unset(codes.len()),
        (Some(Some(only)), None) => test_each(codes, |code| code == only),
        _ => {
            let passes: Vec<bool> = entries.iter().chain([false]).collect();
            test_each(codes, |code| passes[code.as_usize().min(passes.len() - 1)])
        }
    }
}
