//! The vector indexes, each summed over the files that have it.

use serde::Serialize;
use tatami_vector::{IndexDescription, Metric};

use crate::figures::{counted, size};

/// The vector index of one column. Its measured figures are means over the files, by their vectors.
#[derive(Clone, Debug, Default, Serialize)]
pub struct VectorReport {
    /// The indexed column.
    pub column: String,
    /// How vectors are compared.
    pub metric: Metric,
    /// The model that made them, if it is known.
    pub model: Option<String>,
    /// How many numbers a vector has.
    pub dimensions: usize,
    /// How many rows are not null.
    pub vectors: u64,
    /// How many lists they are split into.
    pub lists: u64,
    /// The bits of a code for each dimension.
    pub bits: u32,
    /// Its size.
    pub bytes: u64,
    /// The share of the true top 10 that the codes found for the writer's sample queries.
    pub code_recall: f64,
    /// The share of the vectors whose lists held 95% of it.
    pub scanned_share: f64,
}

impl VectorReport {
    /// Adds one file's index to the report for its column and metric.
    pub(crate) fn add_to(reports: &mut Vec<Self>, index: IndexDescription) {
        let known = reports.iter().position(|report| report.column == index.column && report.metric == index.metric);
        let place = known.unwrap_or_else(|| {
            reports.push(Self { column: index.column, metric: index.metric, model: index.model, ..Self::default() });
            reports.len() - 1
        });
        let report = &mut reports[place];
        report.bytes += index.centroid_bytes + index.sign_bytes + index.refinement_bytes + index.row_bytes;
        if index.vectors == 0 {
            return;
        }
        report.dimensions = index.dimensions;
        report.bits = index.bits;
        report.lists += index.lists as u64;
        report.vectors += u64::from(index.vectors);
        let weight = f64::from(index.vectors) / report.vectors as f64;
        report.code_recall += weight * (f64::from(index.code_recall) - report.code_recall);
        report.scanned_share += weight * (f64::from(index.scanned_share) - report.scanned_share);
    }

    /// Its size and what it holds, in one line.
    pub fn summary(&self) -> String {
        let (vectors, dimensions) = (counted(self.vectors, "vector"), counted(self.dimensions as u64, "dimension"));
        format!("{}, {vectors} of {dimensions}, by {}", size(self.bytes), self.metric)
    }

    /// How it is built and what the writer measured, in words.
    pub fn details(&self) -> String {
        format!(
            "{}, {} bits a dimension. On sample queries the codes found {:.1}% of the top 10, and 95% of it lay in the \
             nearest {:.1}% of the vectors.",
            counted(self.lists, "list"),
            self.bits,
            100.0 * self.code_recall,
            100.0 * self.scanned_share
        )
    }
}
