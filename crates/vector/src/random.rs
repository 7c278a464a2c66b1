//! Seeded random numbers, which decide bytes of the index.

use tatami_runtime::random_word;

/// The words of one seed, in turn.
pub(crate) struct Random {
    seed: u64,
    drawn: u64,
}

impl Random {
    pub fn new(seed: u64) -> Self {
        Self { seed, drawn: 0 }
    }

    pub fn next(&mut self) -> u64 {
        self.drawn += 1;
        random_word(self.seed, self.drawn - 1)
    }

    /// A number from 0 up to, and not including, `end`.
    #[expect(clippy::cast_possible_truncation, reason = "it is less than a usize")]
    pub fn below(&mut self, end: usize) -> usize {
        (self.next() % end as u64) as usize
    }

    /// 1 or -1.
    pub fn sign(&mut self) -> f32 {
        if self.next() & 1 == 0 { 1.0 } else { -1.0 }
    }

    /// `count` ascending numbers below `total`, one from each of as many equal stretches. `count` is at most `total`.
    pub fn sample(&mut self, count: usize, total: usize) -> Vec<usize> {
        let start = |stretch: usize| stretch * total / count;
        (0..count).map(|stretch| start(stretch) + self.below(start(stretch + 1) - start(stretch))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sequence_is_splitmix64s() {
        let mut random = Random::new(0);
        assert_eq!([random.next(), random.next()], [0xe220_a839_7b1d_cdaf, 0x6e78_9e6a_a1b9_65f4]);
    }
}
