//! BM25F's length-normalised term frequency, `tf`, and the *impacts* on it that let a search skip blocks.
//!
//! An impact is the greatest `tf` among some postings, rounded up to 16 bits. It bounds `tf` and not the score, so it
//! holds for any idf and any `k1`.

/// The `b` that stored impacts are computed with, and that searches use unless told otherwise. It is BM25's usual
/// value.
pub(crate) const B: f32 = 0.75;

/// Turns a term's count in a field, and the field's length, into the field's share of `tf`: `weight * count / (base +
/// slope * length)`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Normaliser {
    pub weight: f32,
    pub base: f32,
    pub slope: f32,
}

impl Normaliser {
    pub(crate) fn new(weight: f32, b: f32, average_length: f32) -> Self {
        Self { weight, base: 1.0 - b, slope: b / average_length.max(1.0) }
    }

    /// What the weighted count is divided by.
    #[inline]
    pub(crate) fn divisor(&self, length: f32) -> f32 {
        self.base + self.slope * length
    }

    #[inline]
    pub(crate) fn tf(&self, count: u32, length: f32) -> f32 {
        self.weight * count as f32 / self.divisor(length)
    }
}

/// A `tf` cut to the top 16 bits of its float. Positive floats order as their bits do, so impacts compare as integers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Impact(pub u16);

impl Impact {
    /// 2^65: above any real `tf`, yet safe to compute with.
    pub(crate) const NONE: Self = Self(0x6000);

    /// Rounds up: an impact below a real `tf` would lose a hit.
    #[inline]
    pub(crate) fn above(tf: f32) -> Self {
        Self::below(f32::from_bits(tf.to_bits().saturating_add(0xffff)))
    }

    #[inline]
    pub(crate) fn below(tf: f32) -> Self {
        Self((tf.to_bits() >> 16) as u16)
    }

    #[inline]
    pub(crate) fn tf(self) -> f32 {
        f32::from_bits(u32::from(self.min(Self::NONE).0) << 16)
    }
}

/// The ranks whose `tf` a long list records, to give a search a threshold before it has scored a row. They are the
/// usual values of k.
const RANKS: [usize; 3] = [10, 100, 1000];

/// The best `tf` of a list, rounded up, and those at [`RANKS`], rounded down; zero where the list is too short.
#[derive(Clone, Copy)]
pub(crate) struct TopImpacts([Impact; 4]);

impl TopImpacts {
    /// That of a list too short to store one.
    pub(super) const NONE: Self = Self([Impact::NONE, Impact(0), Impact(0), Impact(0)]);

    /// Sums up a list, given the bits of each posting's `tf`, which are left in another order.
    pub(super) fn of(mut tfs: &mut [u32]) -> Self {
        let mut impacts = [Impact(0); 4];
        for (rank, impact) in RANKS.into_iter().zip(&mut impacts[1..]).rev() {
            if rank <= tfs.len() {
                let (better, ranked, _) = tfs.select_nth_unstable_by(rank - 1, |a, b| b.cmp(a));
                *impact = Impact::below(f32::from_bits(*ranked));
                tfs = better;
            }
        }
        impacts[0] = Impact::above(f32::from_bits(tfs.iter().copied().max().unwrap_or(0)));
        Self(impacts)
    }

    pub(super) fn to_bytes(self) -> [u8; 8] {
        bytemuck::cast(self.0.map(|impact| impact.0))
    }

    pub(super) fn from_bytes(bytes: [u8; 8]) -> Self {
        Self(bytemuck::cast::<_, [u16; 4]>(bytes).map(Impact))
    }

    /// No row has a greater `tf`.
    pub(crate) fn best(&self) -> Impact {
        self.0[0]
    }

    /// At least `rows` rows have this `tf` or more.
    pub(crate) fn reached_by(&self, rows: usize) -> Impact {
        RANKS.iter().position(|&rank| rank >= rows).map_or(Impact(0), |at| self.0[at + 1])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bounds_enclose_their_value_closely() {
        for tf in [1e-9, 0.3, 1.0, 1.000_001, 77.7, 4e15] {
            let low = Impact::below(tf).tf();
            let high = Impact::above(tf).tf();
            assert!(low <= tf && tf <= high && high <= low * 1.008, "{low} {tf} {high}");
        }
    }

    #[test]
    fn a_summary_knows_only_the_ranks_that_the_list_reaches() {
        let mut tfs: Vec<u32> = (1..=120u8).map(|tf| f32::from(tf).to_bits()).collect();
        let top_impacts = TopImpacts::from_bytes(TopImpacts::of(&mut tfs).to_bytes());
        assert_eq!(top_impacts.best().tf(), 120.0);
        assert_eq!(
            [1, 10, 11, 100, 101].map(|rows| top_impacts.reached_by(rows).tf()),
            [111.0, 111.0, 21.0, 21.0, 0.0]
        );
    }
}
