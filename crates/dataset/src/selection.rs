//! A choice of columns and rows, apart from any table.

use arrow::buffer::BooleanBuffer;
use tatami_expr::Filter;

use crate::{Dataset, Scan};

/// The columns and rows to read.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// These columns, in this order; all if `None`.
    pub columns: Option<Vec<String>>,
    /// Only the rows that pass.
    pub filter: Option<Filter>,
    /// Of a dataset, only the rows whose bit is set.
    #[doc(hidden)]
    pub among: Option<BooleanBuffer>,
    /// At most this many rows.
    pub limit: Option<u64>,
    /// This many rows, drawn uniformly from those that pass.
    pub sample: Option<u64>,
    /// Decides which rows are drawn.
    pub seed: u64,
}

impl Selection {
    /// Whether it keeps the column with this name.
    pub fn keeps_column(&self, column: &str) -> bool {
        self.columns.as_ref().is_none_or(|names| names.iter().any(|name| name == column))
    }

    /// The scan of `dataset` that reads this selection.
    pub fn scan(&self, dataset: &Dataset) -> Scan {
        let mut scan = dataset.scan();
        if let Some(columns) = &self.columns {
            scan = scan.columns(columns);
        }
        if let Some(filter) = &self.filter {
            scan = scan.filter(filter.clone());
        }
        if let Some(bits) = &self.among {
            scan = scan.among(0, bits.clone());
        }
        if let Some(rows) = self.limit {
            scan = scan.limit(rows);
        }
        if let Some(rows) = self.sample {
            scan = scan.sample(rows, self.seed);
        }
        scan
    }
}
