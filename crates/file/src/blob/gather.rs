//! Clusters items by the fingerprints that they share.

/// Keeps a tiny item from winning on one shared fingerprint.
const SIZE_FLOOR: usize = 512;
/// How many items past the first free one are tried when none is alike.
const LOOKAHEAD: usize = 16;
/// zstd finds no match from farther away.
const MAX_STRETCHED: usize = 2 << 20;

pub(super) struct Limits {
    /// The bytes of a cluster.
    pub capacity: usize,
    /// Large items that are alike may pass the capacity, up to this many times the smallest's size.
    pub stretch: usize,
    /// A fingerprint in more items than this says nothing.
    pub max_sharing: usize,
    /// An item is like a cluster if it shares a fingerprint with it for every so many of its bytes.
    pub bytes_per_shared: usize,
}

/// Grows one cluster after another from the first free item: by the item most like it, or else by the next in order.
///
/// `sightings` are (fingerprint, item), sorted.
pub(super) fn gather(sightings: &[(u32, u32)], sizes: &[usize], limits: &Limits) -> Vec<Vec<usize>> {
    let prints = sightings.chunk_by(|a, b| a.0 == b.0);
    let shared: Vec<_> = prints.filter(|items| (2..=limits.max_sharing).contains(&items.len())).collect();
    let mut shared_by = vec![Vec::new(); sizes.len()];
    for (print, items) in shared.iter().enumerate() {
        items.iter().for_each(|&(_, item)| shared_by[item as usize].push(print));
    }
    // The reciprocal of each size in fixed point: candidates are ranked by shared fingerprints per byte.
    let weights: Vec<usize> = sizes.iter().map(|size| (1 << 40) / (size + SIZE_FLOOR)).collect();
    // The seed of the last cluster that counted each fingerprint, so that a cluster counts it once.
    let mut counted_for = vec![usize::MAX; shared.len()];
    let mut taken = vec![false; sizes.len()];
    let mut in_common = vec![0usize; sizes.len()];
    let mut clusters = Vec::new();
    for seed in 0..sizes.len() {
        let mut next = Some(seed).filter(|&seed| !taken[seed]);
        let mut members = Vec::new();
        let mut touched = Vec::new();
        let mut alike = Vec::new();
        let mut size = 0;
        let mut smallest = usize::MAX;
        let mut first_free = seed;
        while let Some(item) = next {
            taken[item] = true;
            members.push(item);
            size += sizes[item];
            smallest = smallest.min(sizes[item]);
            for &print in &shared_by[item] {
                if std::mem::replace(&mut counted_for[print], seed) == seed {
                    continue;
                }
                for other in shared[print].iter().map(|&(_, other)| other as usize).filter(|&other| !taken[other]) {
                    let lacks = |count: usize| count * limits.bytes_per_shared < sizes[other] + SIZE_FLOOR;
                    if in_common[other] == 0 {
                        touched.push(other);
                    }
                    // This fingerprint is the one that makes it alike enough.
                    if lacks(in_common[other]) && !lacks(in_common[other] + 1) {
                        alike.push(other);
                    }
                    in_common[other] += 1;
                }
            }
            let fits = |other: usize, capacity| !taken[other] && size + sizes[other] <= capacity;
            alike.retain(|&other| {
                fits(other, limits.capacity.max(MAX_STRETCHED.min(limits.stretch * smallest.min(sizes[other]))))
            });
            next = alike.iter().copied().max_by_key(|&other| in_common[other] * weights[other]).or_else(|| {
                first_free += taken[first_free..].iter().take_while(|&&taken| taken).count();
                (first_free..sizes.len()).take(LOOKAHEAD).find(|&other| fits(other, limits.capacity))
            });
        }
        touched.into_iter().for_each(|other| in_common[other] = 0);
        if !members.is_empty() {
            clusters.push(members);
        }
    }
    clusters
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn twins_meet_however_far_apart_and_the_rest_keep_their_order() {
        let limits = Limits { capacity: 200, stretch: 2, max_sharing: 4, bytes_per_shared: 2000 };
        let sightings = [(7, 0), (7, 4), (8, 2), (8, 6)];
        let clusters = gather(&sightings, &[100, 100, 900, 100, 100, 100, 900], &limits);
        assert_eq!(clusters, [vec![0, 4], vec![1, 3], vec![2, 6], vec![5]]);
    }
}
