//! The rotated and centred space that an index's centroids and codes are in.

use fearless_simd::{Level, dispatch};

use crate::Metric;
use crate::codes::{Code, encode};
use crate::rotation::Rotation;
use crate::simd::dot;

#[derive(Clone, Copy)]
pub(crate) struct Space<'a> {
    pub level: Level,
    pub metric: Metric,
    pub rotation: &'a Rotation,
    pub centre: &'a [f32],
}

impl Space<'_> {
    /// Rotates and centres a [prepared](Metric::prepare) vector.
    pub fn transform(&self, vector: &[f32]) -> Vec<f32> {
        let mut rotated = self.rotation.apply(self.level, vector);
        rotated.iter_mut().zip(self.centre).for_each(|(value, centre)| *value -= centre);
        rotated
    }

    /// The part of a transformed vector's score that does not depend on the query.
    pub fn own_term(&self, vector: &[f32]) -> f32 {
        match self.metric {
            Metric::Cosine | Metric::Dot => dispatch!(self.level, simd => dot(simd, vector, self.centre)),
            Metric::L2 => -dispatch!(self.level, simd => dot(simd, vector, vector)) / 2.0,
        }
    }

    /// The code of a transformed vector.
    pub fn encode(&self, vector: &[f32], centroid: &[f32], extra_bits: u32) -> Code {
        encode(self.level, vector, centroid, self.own_term(vector), extra_bits)
    }
}
