//! What an index is of, and which vectors it accepts.

use std::fmt;
use std::str::FromStr;

use fearless_simd::{Level, dispatch};
use serde::{Deserialize, Serialize};
use tatami_runtime::{Error, Result, names};

use crate::simd::dot;

/// The most numbers that a vector may have.
pub const MAX_DIMENSIONS: usize = 16_384;

/// Squared lengths in this range leave `f32` room for the sums and products that are made of them.
const SAFE_SQUARES: std::ops::Range<f32> = 1e-30..1e30;

/// How near two vectors are. A greater score is nearer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Metric {
    /// The cosine of their angle, from -1 to 1.
    #[default]
    Cosine,
    /// Their dot product.
    Dot,
    /// Their Euclidean distance, negated.
    L2,
}

impl Metric {
    /// All of them, in the order of their numbers in an index's head.
    pub const ALL: [Self; 3] = [Self::Cosine, Self::Dot, Self::L2];

    /// The name that users write.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cosine => "cosine",
            Self::Dot => "dot",
            Self::L2 => "l2",
        }
    }

    /// Checks a vector and copies it to `out`. Under cosine the copy has length 1, so that a dot product scores it.
    pub(crate) fn prepare(self, level: Level, vector: &[f32], out: &mut [f32]) -> Result<()> {
        if vector.len() != out.len() {
            return Err(Error::input(format!("the vector has {} dimensions, not {}", vector.len(), out.len())));
        }
        out.copy_from_slice(vector);
        let square = dispatch!(level, simd => dot(simd, vector, vector));
        if !SAFE_SQUARES.contains(&square) {
            return self.prepare_extreme(out);
        }
        if self == Self::Cosine {
            let scale = square.sqrt().recip();
            out.iter_mut().for_each(|value| *value *= scale);
        }
        Ok(())
    }

    /// The same for a vector whose squared length is not a number, or is beyond what `f32` holds well.
    #[cold]
    #[expect(clippy::cast_possible_truncation, reason = "the quotients are at most 1")]
    fn prepare_extreme(self, vector: &mut [f32]) -> Result<()> {
        if let Some(value) = vector.iter().find(|value| !value.is_finite()) {
            return Err(Error::input(format!("the vector holds {value}, which is not a finite number")));
        }
        let length = vector.iter().map(|&value| f64::from(value) * f64::from(value)).sum::<f64>().sqrt();
        match self {
            Self::Cosine if length == 0.0 => Err(Error::input("the vector is all zeros, and so has no cosine")),
            Self::Cosine => {
                vector.iter_mut().for_each(|value| *value = (f64::from(*value) / length) as f32);
                Ok(())
            }
            _ if length > 1.0 => {
                Err(Error::input(format!("the vector's length is {length:.1e}, and the limit is 1e15")))
            }
            _ => Ok(()),
        }
    }

    /// The score that users see. Until then L2 is ranked by its negated square, which saves the roots.
    pub(crate) fn final_score(self, ranked_by: f32) -> f32 {
        match self {
            Self::Cosine => ranked_by.clamp(-1.0, 1.0),
            Self::Dot => ranked_by,
            // The subtraction gives a plain zero, where negation would give -0.
            Self::L2 => 0.0 - (-ranked_by).max(0.0).sqrt(),
        }
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Metric {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = Self::ALL.into_iter().find(|metric| metric.name().eq_ignore_ascii_case(name));
        known.ok_or_else(|| Error::usage(format!("there is no metric {name:?}")).with_hint("use cosine, dot or l2"))
    }
}

/// The settings of one vector index.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct VectorSpec {
    /// The column that holds the vectors.
    pub column: String,
    /// How they are compared.
    pub metric: Metric,
    /// The name of the model that made them, if it is known.
    pub model: Option<String>,
}

impl VectorSpec {
    /// An index of `column`, from no known model.
    pub fn new(column: impl Into<String>, metric: Metric) -> Self {
        Self { column: column.into(), metric, model: None }
    }

    /// The same index, with the model that `known` record for its column. It fails if they, or it, name different ones.
    pub fn with_model_of(&self, known: &[Self]) -> Result<Self> {
        let of_column = std::iter::once(self).chain(known).filter(|spec| spec.column == self.column);
        let mut models = of_column.filter_map(|spec| spec.model.as_ref());
        let model = models.next();
        match model.zip(models.find(|other| Some(*other) != model)) {
            Some((one, other)) => Err(Error::input(format!(
                "column {:?} would have vectors of both {one:?} and {other:?}, which cannot be compared",
                self.column
            ))
            .with_hint("leave that column out of one input, and embed its rows again")),
            None => Ok(Self { model: model.cloned(), ..self.clone() }),
        }
    }

    /// Parses `COLUMN` or `COLUMN:METRIC`. A name with a colon in it is written in double quotes.
    pub fn parse(text: &str) -> Result<Self> {
        let (column, metric) = Self::parse_parts(text)?;
        Ok(Self::new(column, metric.unwrap_or_default()))
    }

    /// The same, as the column and the metric if one is named.
    pub fn parse_parts(text: &str) -> Result<(String, Option<Metric>)> {
        let text = text.trim();
        let (column, metric) = match text.rsplit_once(':') {
            Some((column, metric)) if !text.ends_with('"') => (column.trim_end(), Some(metric.trim_start().parse()?)),
            _ => (text, None),
        };
        if column.is_empty() {
            return Err(Error::usage("a vector index needs the name of a column"));
        }
        Ok((names::unquote(column), metric))
    }
}

impl fmt::Display for VectorSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", names::quote(&self.column), self.metric)
    }
}

/// Fails unless vectors may have this many numbers.
pub(crate) fn check_dimensions(dimensions: usize) -> Result<()> {
    if (1..=MAX_DIMENSIONS).contains(&dimensions) {
        return Ok(());
    }
    Err(Error::input(format!("a vector must have 1 to {MAX_DIMENSIONS} dimensions, and this has {dimensions}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spec_is_a_column_and_perhaps_a_metric() {
        assert_eq!(VectorSpec::parse("v").unwrap(), VectorSpec::new("v", Metric::Cosine));
        assert_eq!(VectorSpec::parse("v : L2").unwrap(), VectorSpec::new("v", Metric::L2));
        assert_eq!(VectorSpec::parse("\"a:b\"").unwrap(), VectorSpec::new("a:b", Metric::Cosine));
        assert_eq!(VectorSpec::parse("\"a:b\":dot").unwrap(), VectorSpec::new("a:b", Metric::Dot));
        assert_eq!(VectorSpec::parse("v:hamming").unwrap_err().message(), "there is no metric \"hamming\"");
        assert!(VectorSpec::parse(":dot").is_err());
    }

    #[test]
    fn cosine_takes_vectors_of_any_size() {
        for size in [1e-40, 1e-20, 1.0, 1e20, 5e37] {
            let mut unit = [0.0; 2];
            Metric::Cosine.prepare(Level::new(), &[3.0 * size, -4.0 * size], &mut unit).unwrap();
            assert!((unit[0] - 0.6).abs() < 1e-4 && (unit[1] + 0.8).abs() < 1e-4, "{size}: {unit:?}");
        }
    }
}
