//! Finds terms that stand in order, with a few other words between them.
//!
//! A match starts at each position of the first term, and is extended by the next position of each other term in turn.
//! That is the shortest match from there, so if it is too long there is none.

/// The matches so far, of one row after another. Callers keep how many each row has.
pub(super) struct NearMatches(Vec<Match>);

#[derive(Clone, Copy)]
struct Match {
    first: u32,
    last: u32,
}

impl NearMatches {
    pub fn starting_at(positions: &[u32]) -> Self {
        Self(positions.iter().map(|&position| Match { first: position, last: position }).collect())
    }

    /// Extends the matches by a term, which has so many of `positions` in each row. A match is dropped, and its row's count
    /// lowered, unless the term stands within `reach` of its start.
    pub fn extend(
        &mut self,
        counts: &mut [u32],
        mut positions: &[u32],
        counts_of_term: impl Iterator<Item = u32>,
        reach: u32,
    ) {
        let matches = &mut self.0;
        let mut read = 0;
        let mut kept = 0;
        for (count, count_of_term) in counts.iter_mut().zip(counts_of_term) {
            let own;
            (own, positions) = positions.split_at(count_of_term as usize);
            let (kept_before, end) = (kept, read + *count as usize);
            let mut next = 0;
            // A merge, in which no branch depends on a position.
            while read < end && next < own.len() {
                let Match { first, last } = matches[read];
                let is_after = own[next] > last;
                let fits = is_after & (own[next].wrapping_sub(first) <= reach);
                // This may overwrite the match that is being read, so one that is read again must stay as it is.
                matches[kept] = Match { first, last: if is_after { own[next] } else { last } };
                kept += usize::from(fits);
                read += usize::from(is_after);
                next += usize::from(!is_after);
            }
            read = end;
            *count = u32::try_from(kept - kept_before).unwrap_or(u32::MAX);
        }
        matches.truncate(kept);
    }

    /// Counts only matches that do not overlap. So no position serves two, and a phrase occurs no more often than any of
    /// its terms, as pruning assumes.
    pub fn count_apart(&self, counts: &mut [u32]) {
        let mut rest = &self.0[..];
        for count in counts {
            let own;
            (own, rest) = rest.split_at(*count as usize);
            let mut taken_to = None;
            *count = 0;
            for found in own {
                if Some(found.first) > taken_to {
                    taken_to = Some(found.last);
                    *count += 1;
                }
            }
        }
    }

    /// The occurrences in one text, given the positions of each term. With no slop they may overlap, as a phrase's do.
    pub fn count_in_one_row(mut positions: impl Iterator<Item = Vec<u32>>, slop: u32) -> u32 {
        let length = |positions: &[u32]| u32::try_from(positions.len()).unwrap_or(u32::MAX);
        let starts = positions.next().unwrap_or_default();
        let mut matches = Self::starting_at(&starts);
        let mut count = [length(&starts)];
        for (offset, positions) in (1_u32..).zip(positions) {
            matches.extend(&mut count, &positions, [length(&positions)].into_iter(), offset.saturating_add(slop));
        }
        if slop > 0 {
            matches.count_apart(&mut count);
        }
        count[0]
    }
}
