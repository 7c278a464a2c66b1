//! Tests of one value, with their literals read as the column's type.

use std::hash::Hash;
use std::sync::{Arc, OnceLock};

use arrow::datatypes::i256;
use tatami_runtime::{Error, Result};

use crate::bloom::{hash_bytes, hash_ordinal};
use crate::value::{Domain, OrdinalPosition, Type, TypeClass, read_bytes, read_ordinal};
use crate::{Comparison, Literal};

// The sparsest and the largest bitmap that stands in for a hash table.
const BITS_PER_MEMBER: usize = 1 << 16;
const MAX_BITMAP_BITS: usize = 1 << 26;

/// Every test fails on a null.
#[derive(Clone, Debug)]
pub(super) enum ValueTest {
    Present,
    /// Both ends are included.
    Ordinals {
        domain: Domain,
        low: i256,
        high: i256,
    },
    Bytes(ByteRange),
    OneOf {
        set: Set,
        negated: bool,
    },
    /// Only values `within` the range can match the pattern.
    Like {
        pattern: String,
        ignore_case: bool,
        negated: bool,
        within: ByteRange,
    },
}

/// From `low` up to but not including `high`.
#[derive(Clone, Debug, Default)]
pub(super) struct ByteRange {
    pub low: Vec<u8>,
    pub high: Option<Vec<u8>>,
}

#[derive(Clone, Debug)]
pub(super) enum Set {
    Ordinals(Domain, Arc<SortedSet<i256>>),
    Bytes(Arc<SortedSet<Arc<[u8]>>>),
}

#[derive(Debug)]
pub(super) struct SortedSet<T> {
    pub sorted: Vec<T>,
    /// For bloom filters, in the same order.
    pub hashes: Vec<u64>,
    lookup: OnceLock<foldhash::HashSet<T>>,
    bitmap: OnceLock<Option<Vec<u64>>>,
}

impl<T: Clone + Ord + Hash> SortedSet<T> {
    fn new(mut sorted: Vec<T>, hash: impl Fn(&T) -> u64) -> Arc<Self> {
        sorted.sort_unstable();
        sorted.dedup();
        let hashes = sorted.iter().map(hash).collect();
        Arc::new(Self { sorted, hashes, lookup: OnceLock::new(), bitmap: OnceLock::new() })
    }

    /// Built on first use, since many predicates are bound only to be checked, or tested against bounds.
    pub fn lookup(&self) -> &foldhash::HashSet<T> {
        self.lookup.get_or_init(|| self.sorted.iter().cloned().collect())
    }
}

impl SortedSet<i256> {
    /// A bit for each ordinal from the least member on, and a last word of zeros; `None` if they lie too far apart.
    pub fn bitmap(&self) -> Option<&[u64]> {
        let build = || {
            let least = *self.sorted.first()?;
            let place = |member: &i256| usize::try_from(member.checked_sub(least)?.to_i128()?).ok();
            let last = place(self.sorted.last()?)
                .filter(|&last| last < MAX_BITMAP_BITS.min(BITS_PER_MEMBER * self.sorted.len()))?;
            let mut words = vec![0; last / 64 + 2];
            self.sorted.iter().filter_map(place).for_each(|place| words[place / 64] |= 1 << (place % 64));
            Some(words)
        };
        self.bitmap.get_or_init(build).as_deref()
    }
}

impl Set {
    pub fn hashes(&self) -> &[u64] {
        match self {
            Self::Ordinals(_, members) => &members.hashes,
            Self::Bytes(members) => &members.hashes,
        }
    }

    fn of_ordinals(domain: Domain, ordinals: Vec<i256>) -> Self {
        Self::Ordinals(domain, SortedSet::new(ordinals, |&ordinal| hash_ordinal(ordinal, domain)))
    }
}

impl ValueTest {
    /// `literal` is not NULL.
    pub fn compare(of: &Type, comparison: Comparison, literal: &Literal) -> Result<Self> {
        use Comparison::{Eq, Ge, Gt, Le, Lt, Ne};
        if matches!(comparison, Eq | Ne) {
            return Self::one_of(of, [literal], comparison == Ne);
        }
        if of.domain == Domain::Bytes {
            let mut edge = read_bytes(literal, of)?;
            if matches!(comparison, Le | Gt) {
                // Nothing sorts between a value and the same with a zero byte after it.
                edge.push(0);
            }
            return Ok(Self::Bytes(match comparison {
                Lt | Le => ByteRange { low: Vec::new(), high: Some(edge) },
                _ => ByteRange { low: edge, high: None },
            }));
        }
        let OrdinalPosition { floor, exact } = read_ordinal(literal, of)?;
        let (low, high) = match comparison {
            Lt if exact => (i256::MIN, floor - i256::ONE),
            Lt | Le => (i256::MIN, floor),
            Ge if exact => (floor, i256::MAX),
            _ => (floor + i256::ONE, i256::MAX),
        };
        Ok(Self::Ordinals { domain: of.domain, low, high })
    }

    /// None of the `literals` is NULL.
    pub fn one_of<'a>(of: &Type, literals: impl IntoIterator<Item = &'a Literal>, negated: bool) -> Result<Self> {
        let literals = literals.into_iter();
        let set = if of.domain == Domain::Bytes {
            let values = literals.map(|literal| read_bytes(literal, of).map(Arc::from));
            Set::Bytes(SortedSet::new(values.collect::<Result<_>>()?, |value| hash_bytes(value)))
        } else {
            let ordinal = |literal| read_ordinal(literal, of).map(|at| at.exact.then_some(at.floor)).transpose();
            Set::of_ordinals(of.domain, literals.filter_map(ordinal).collect::<Result<_>>()?)
        };
        Ok(Self::OneOf { set, negated })
    }

    pub fn like(of: &Type, pattern: &str, ignore_case: bool, negated: bool) -> Result<Self> {
        if of.kind != TypeClass::Text {
            return Err(Error::usage(format_args!("LIKE needs text, and the type is {}", of.data_type)));
        }
        let (prefix, rest) = if ignore_case { (String::new(), pattern) } else { literal_prefix(pattern) };
        let within = ByteRange::starting_with(prefix.as_bytes());
        match rest {
            "" => Self::one_of(of, [&prefix.into()], negated),
            "%" if !negated => Ok(Self::Bytes(within)),
            _ => Ok(Self::Like { pattern: pattern.to_owned(), ignore_case, negated, within }),
        }
    }

    /// One range in place of two, as `BETWEEN` gives.
    pub fn intersection(&self, other: &Self) -> Option<Self> {
        let (&Self::Ordinals { domain, low, high }, Self::Ordinals { low: other_low, high: other_high, .. }) =
            (self, other)
        else {
            return None;
        };
        Some(Self::Ordinals { domain, low: low.max(*other_low), high: high.min(*other_high) })
    }
}

impl ByteRange {
    fn starting_with(prefix: &[u8]) -> Self {
        // UTF-8 has no byte 0xff, so the last one can always grow.
        let high = prefix.split_last().map(|(last, start)| [start, &[last + 1]].concat());
        Self { low: prefix.to_vec(), high }
    }
}

/// The text before the pattern's first wildcard, and the pattern from there on.
fn literal_prefix(pattern: &str) -> (String, &str) {
    let mut prefix = String::new();
    let mut chars = pattern.char_indices();
    while let Some((place, c)) = chars.next() {
        match c {
            '%' | '_' => return (prefix, &pattern[place..]),
            '\\' => prefix.push(chars.next().map_or(c, |(_, escaped)| escaped)),
            _ => prefix.push(c),
        }
    }
    (prefix, "")
}
