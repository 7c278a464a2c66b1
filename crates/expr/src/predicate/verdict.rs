//! What statistics say of a predicate, with no row read.

use super::test::{ByteRange, Set};
use super::{Condition, Predicate, ValueTest};
use crate::bounds::is_above;
use crate::{BOUND_BYTES, Bounds, ColumnPath};

/// Which of some rows pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// None of them.
    Never,
    /// Only reading them can tell.
    Maybe,
    /// All of them.
    Always,
}

/// What is known of some rows: a page, a row group or a file.
pub trait Evidence {
    /// The bounds of a column or struct field over exactly these rows, or over more.
    fn bounds(&self, path: &ColumnPath) -> Option<Bounds>;

    /// False only if no row has a value with any of these [`bloom`](crate::bloom) hashes.
    fn may_contain(&self, _path: &ColumnPath, _hashes: &[u64]) -> bool {
        true
    }

    /// Which rows the `match()` in this slot finds.
    fn matched(&self, _slot: usize) -> Verdict {
        Verdict::Maybe
    }
}

impl Verdict {
    fn from_claims(never: bool, always: bool) -> Self {
        match (never, always) {
            (true, _) => Self::Never,
            (_, true) => Self::Always,
            _ => Self::Maybe,
        }
    }

    fn complement_if(self, negated: bool) -> Self {
        if negated { Self::from_claims(self == Self::Always, self == Self::Never) } else { self }
    }
}

impl Predicate {
    /// Whether the rows that `evidence` describes pass.
    pub fn test(&self, evidence: &dyn Evidence) -> Verdict {
        self.root.verdict(evidence)
    }
}

impl Condition {
    fn verdict(&self, evidence: &dyn Evidence) -> Verdict {
        match self {
            Self::Constant(value) => Verdict::from_claims(!value, true),
            Self::Column(target, test) => test.verdict(&target.path, evidence),
            Self::Columns(left, _, right) => {
                let is_all_null = |path| evidence.bounds(path).is_some_and(|bounds| bounds.is_all_null());
                Verdict::from_claims(is_all_null(&left.path) || is_all_null(&right.path), false)
            }
            Self::Match(slot) => evidence.matched(*slot),
            Self::Screen(..) | Self::Sql(..) => Verdict::Maybe,
            Self::Complement(inner) => inner.verdict(evidence).complement_if(true),
            Self::All(parts) | Self::Any(parts) => {
                // An OR is the complement of the AND of its parts' complements.
                let is_any = matches!(self, Self::Any(_));
                let mut verdict = Verdict::Always;
                for part in parts {
                    verdict = verdict.min(part.verdict(evidence).complement_if(is_any));
                    if verdict == Verdict::Never {
                        break;
                    }
                }
                verdict.complement_if(is_any)
            }
        }
    }
}

impl ValueTest {
    fn verdict(&self, path: &ColumnPath, evidence: &dyn Evidence) -> Verdict {
        let bounds = evidence.bounds(path);
        let bounds = bounds.as_ref();
        if bounds.is_some_and(Bounds::is_all_null) {
            return Verdict::Never;
        }
        let of_values = match self {
            Self::Present => Verdict::Always,
            Self::Ordinals { domain, low, high } => match bounds.and_then(|bounds| bounds.ordinals(*domain)) {
                Some((min, max)) => Verdict::from_claims(min.max(*low) > max.min(*high), *low <= min && max <= *high),
                None => Verdict::Maybe,
            },
            Self::Bytes(range) => range.verdict(bounds),
            Self::Like { within, negated, .. } => within.verdict(bounds).min(Verdict::Maybe).complement_if(*negated),
            Self::OneOf { set, negated } => {
                let (hashes, is_constant) = set.within(bounds);
                let absent = hashes.is_empty() || (!negated && !evidence.may_contain(path, hashes));
                Verdict::from_claims(absent, is_constant).complement_if(*negated)
            }
        };
        if bounds.is_some_and(|bounds| bounds.nulls() == 0) { of_values } else { of_values.min(Verdict::Maybe) }
    }
}

impl ByteRange {
    fn verdict(&self, bounds: Option<&Bounds>) -> Verdict {
        let Some((min, max)) = bounds.and_then(Bounds::bytes) else { return Verdict::Maybe };
        let low = &*self.low;
        let high = self.high.as_deref();
        let never = is_above(low, max) || high.is_some_and(|high| high <= min);
        Verdict::from_claims(never, low <= min && high.is_none_or(|high| is_above(high, max)))
    }
}

impl Set {
    /// The hashes of the members that lie within the bounds, and whether those allow only one value.
    fn within(&self, bounds: Option<&Bounds>) -> (&[u64], bool) {
        let found = bounds.and_then(|bounds| match self {
            Self::Ordinals(domain, members) => bounds.ordinals(*domain).map(|(min, max)| {
                let sorted = &members.sorted;
                (
                    sorted.partition_point(|&member| member < min)..sorted.partition_point(|&member| member <= max),
                    min == max,
                )
            }),
            Self::Bytes(members) => bounds.bytes().map(|(min, max)| {
                let start = members.sorted.partition_point(|member| **member < *min);
                (
                    start..members.sorted.partition_point(|member| !is_above(member, max)),
                    min == max && min.len() < BOUND_BYTES,
                )
            }),
        });
        found.map_or((self.hashes(), false), |(range, is_constant)| {
            (self.hashes().get(range).unwrap_or_default(), is_constant)
        })
    }
}
