//! What the writer measured of an index, from which a search works out how much of it to scan.

/// The values of k that were measured.
pub(crate) const DEPTHS: [usize; 3] = [1, 10, 100];
/// The recalls that were measured.
pub(crate) const RECALLS: [f32; 10] = [0.5, 0.8, 0.9, 0.93, 0.95, 0.965, 0.98, 0.99, 0.995, 1.0];
/// The k at which the recall of the codes was measured.
pub(crate) const USUAL_K: usize = 10;
/// Rescoring takes this many candidates for each hit.
pub(crate) const RESCORED_PER_HIT: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Calibration {
    /// How many queries were tried.
    pub queries: u32,
    /// The share of the true top 10 that is in the top 10 by codes, if every list is scanned.
    pub code_recall: f32,
    /// The share that is in the better half of the candidates for rescoring.
    pub rescored_recall: f32,
    /// For each of [`DEPTHS`] and [`RECALLS`], the share of the vectors that must be scanned, nearest lists first, to
    /// meet that much of the true top k.
    pub shares: [[f32; RECALLS.len()]; DEPTHS.len()],
}

impl Calibration {
    /// For an index with too few vectors to measure, which is scanned whole.
    pub const UNMEASURED: Self =
        Self { queries: 0, code_recall: 1.0, rescored_recall: 1.0, shares: [[1.0; RECALLS.len()]; DEPTHS.len()] };

    /// The share of the vectors to scan, to meet `recall` of the nearest `depth`.
    ///
    /// Logarithms would suit these curves, but their last bits differ between systems, and so would the hits.
    pub fn share_to_scan(&self, depth: f32, recall: f32) -> f32 {
        let at_depths = self.shares.map(|shares| interpolate(&RECALLS, &shares, recall));
        let roots = DEPTHS.map(|depth| (depth as f32).sqrt());
        // Past the last depth the share grows about as its fourth root.
        let beyond = (depth / DEPTHS[DEPTHS.len() - 1] as f32).max(1.0).sqrt().sqrt();
        (interpolate(&roots, &at_depths, depth.sqrt()) * beyond).min(1.0)
    }
}

/// The value at `x` of the line through some points, which is level outside them.
fn interpolate(xs: &[f32], ys: &[f32], x: f32) -> f32 {
    match xs.iter().position(|&known| known >= x) {
        Some(0) => ys[0],
        Some(at) => ys[at - 1] + (ys[at] - ys[at - 1]) * (x - xs[at - 1]) / (xs[at] - xs[at - 1]),
        None => ys[ys.len() - 1],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_share_grows_with_depth_and_recall_up_to_all() {
        let shares = [0.01, 0.02, 0.1].map(|share| RECALLS.map(|recall| share * recall));
        let calibration = Calibration { shares, ..Calibration::UNMEASURED };
        let cases = [(0.1, 0.1, 0.005), (10.0, 0.85, 0.017), (100.0, 1.0, 0.1), (1600.0, 1.0, 0.2), (1e9, 0.9, 1.0)];
        for (depth, recall, share) in cases {
            assert!((calibration.share_to_scan(depth, recall) - share).abs() < 1e-6, "{depth} {recall}");
        }
    }
}
