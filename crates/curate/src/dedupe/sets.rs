//! The shingles of the candidates, and the work that threads do on them.

use std::borrow::Cow;

use fearless_simd::{Level, dispatch};
use foldhash::HashSet;
use tatami_runtime::{Cancel, Result, mix};

use super::shingles::{intersection, jaccard, least_difference, parity_limbs};
use crate::scratch::{Entry, WordLog};

/// A comparison keeps the sets that it has read, until they have this many shingles.
const MAX_KEPT_SHINGLES: usize = 1 << 17;

pub(super) type RowPairs = Vec<(u64, u64)>;

pub(super) struct SetStore {
    /// Each set's parity map, and right after it its shingles.
    pub log: WordLog,
    pub threshold: f64,
}

#[derive(Clone, Copy)]
pub(super) struct Member {
    pub row: u64,
    /// Members with the same number here are known to be joined.
    pub cluster: u64,
    /// Where its set is in the log, and how many shingles that has.
    pub position: u64,
    pub size: usize,
}

/// Each member is to be compared with those of the first `hubs` that come before it.
pub(super) struct Comparison {
    pub members: Vec<Member>,
    pub hubs: usize,
}

impl SetStore {
    /// Enough of the similar pairs to join all the rows that any of them would.
    pub fn similar_pairs(&self, comparisons: Vec<Comparison>) -> Result<RowPairs> {
        let mut pairs = Vec::new();
        for mut comparison in comparisons {
            // For the instruction that counts bits.
            dispatch!(Level::new(), _ => self.compare(&mut comparison, &mut pairs))?;
        }
        Ok(pairs)
    }

    #[inline(always)]
    fn compare(&self, Comparison { members, hubs }: &mut Comparison, pairs: &mut RowPairs) -> Result<()> {
        let parity_of = |member: &Member| self.log.read(member.position, parity_limbs(member.size));
        let parities = members.iter().map(parity_of).collect::<Result<Vec<_>>>()?;
        let mut sets = vec![None; members.len()];
        let mut kept_shingles = 0;
        for later in 1..members.len() {
            Cancel::check_current()?;
            for earlier in 0..later.min(*hubs) {
                let left = members[earlier];
                let right = members[later];
                if left.cluster == right.cluster {
                    continue;
                }
                let sizes = left.size + right.size;
                let reaches = |shared| jaccard(shared, sizes) >= self.threshold;
                if !reaches(left.size.min(right.size))
                    || !reaches((sizes - least_difference(&parities[earlier], &parities[later])) / 2)
                {
                    continue;
                }
                if kept_shingles > MAX_KEPT_SHINGLES {
                    sets.fill(None);
                    kept_shingles = 0;
                }
                for index in [earlier, later] {
                    if sets[index].is_none() {
                        sets[index] = Some(self.shingles(&members[index])?);
                        kept_shingles += members[index].size;
                    }
                }
                let set = |index: usize| sets[index].as_deref().unwrap_or_default();
                if reaches(intersection(set(earlier), set(later))) {
                    pairs.push((left.row, right.row));
                    for member in members.iter_mut().filter(|member| member.cluster == right.cluster) {
                        member.cluster = left.cluster;
                    }
                }
            }
        }
        Ok(())
    }

    /// The shingles that any of `members` has.
    pub fn union(&self, members: &[Member]) -> Result<HashSet<u64>> {
        let mut all = HashSet::default();
        for member in members {
            all.extend(self.shingles(member)?.iter());
        }
        Ok(all)
    }

    /// For each member, the `count` least hashes of its shingles outside `template`. Each `seed` gives other hashes.
    pub fn hash_outside(
        &self,
        template: &HashSet<u64>,
        seed: u64,
        count: usize,
        members: &[Member],
    ) -> Result<Vec<Entry>> {
        let mut entries = Vec::with_capacity(members.len() * count);
        let mut hashes = Vec::new();
        for member in members {
            Cancel::check_current()?;
            let shingles = self.shingles(member)?;
            hashes.clear();
            hashes.extend(
                shingles.iter().filter(|shingle| !template.contains(shingle)).map(|shingle| mix(shingle ^ seed)),
            );
            if hashes.len() > count {
                hashes.select_nth_unstable(count);
                hashes.truncate(count);
            } else if hashes.len() < count {
                // Rows with next to nothing of their own share a bucket too.
                hashes.push(0);
            }
            // The least hashes start with zeros, and would all fall in one bin.
            entries.extend(hashes.iter().map(|hash| Entry::new(mix(hash ^ seed), seed, member.row)));
        }
        Ok(entries)
    }

    fn shingles(&self, member: &Member) -> Result<Cow<'_, [u64]>> {
        self.log.read(member.position + parity_limbs(member.size) as u64, member.size)
    }
}
