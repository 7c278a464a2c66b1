//! An open index.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use tatami_runtime::Result;
use tatami_storage::{Paged, View};

use crate::calibration::USUAL_K;
use crate::layout::{Directory, Head, Regions};
use crate::rotation::Rotation;
use crate::{DEFAULT_RECALL, Metric, VectorSpec};

/// The vector index of one column of one file. Opening it reads nothing but its head.
pub struct Index {
    pub(crate) paged: Paged,
    pub(crate) head: Head,
    pub(crate) regions: Regions,
    rotation: OnceLock<Rotation>,
}

/// What a vector index holds, how well it finds, and how large its regions are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IndexDescription {
    /// The indexed column.
    pub column: String,
    /// How vectors are compared.
    pub metric: Metric,
    /// The model that made them, if it is known.
    pub model: Option<String>,
    /// How many numbers a vector has.
    pub dimensions: usize,
    /// How many rows there are.
    pub rows: u32,
    /// How many of them are not null.
    pub vectors: u32,
    /// How many lists they are split into.
    pub lists: usize,
    /// The bits of a code for each dimension.
    pub bits: u32,
    /// How many queries the writer measured the next three figures with.
    pub sample_queries: u32,
    /// The share of the true top 10 that the codes find, if every list is scanned.
    pub code_recall: f32,
    /// The same, if the best 20 by the codes are scored again from the column.
    pub rescored_recall: f32,
    /// The share of the vectors whose lists hold 95% of the true top 10.
    pub scanned_share: f32,
    /// The bytes of the centroids.
    pub centroid_bytes: u64,
    /// The bytes of the codes' signs, which a search scans.
    pub sign_bytes: u64,
    /// The bytes of the codes' other bits.
    pub refinement_bytes: u64,
    /// The bytes of the tables between rows and their places in the lists.
    pub row_bytes: u64,
}

impl Index {
    /// Opens the index with this body and head.
    pub fn open(paged: Paged, head: &[u8]) -> Result<Self> {
        let head = Head::read(head, paged.len())?;
        Ok(Self { paged, regions: head.shape.regions(), head, rotation: OnceLock::new() })
    }

    /// Its column, metric and model.
    pub fn spec(&self) -> &VectorSpec {
        &self.head.spec
    }

    /// Calls its column by another name.
    pub fn rename_column(&mut self, name: &str) {
        name.clone_into(&mut self.head.spec.column);
    }

    /// How many numbers a vector has. It is 0 if the index has no vector, and was told no number.
    pub fn dimensions(&self) -> usize {
        self.head.shape.dimensions
    }

    /// How many rows it covers, null or not.
    pub fn rows(&self) -> u32 {
        self.head.shape.rows
    }

    /// The size of its body.
    pub fn bytes(&self) -> u64 {
        self.paged.len()
    }

    /// What it holds.
    pub fn describe(&self) -> IndexDescription {
        let Head { spec, shape, calibration, .. } = &self.head;
        IndexDescription {
            column: spec.column.clone(),
            metric: spec.metric,
            model: spec.model.clone(),
            dimensions: shape.dimensions,
            rows: shape.rows,
            vectors: shape.vectors,
            lists: shape.lists,
            bits: shape.extra_bits + 1,
            sample_queries: calibration.queries,
            code_recall: calibration.code_recall,
            rescored_recall: calibration.rescored_recall,
            scanned_share: calibration.share_to_scan(USUAL_K as f32, DEFAULT_RECALL),
            centroid_bytes: self.regions.directory.end,
            sign_bytes: self.regions.batches.bytes(),
            refinement_bytes: self.regions.refinements.bytes(),
            row_bytes: self.regions.rows.bytes() + self.regions.positions.bytes(),
        }
    }

    pub(crate) fn rotation(&self) -> &Rotation {
        self.rotation.get_or_init(|| Rotation::new(self.dimensions()))
    }

    pub(crate) fn directory<'a>(&self, view: &'a View) -> Result<Directory<'a>> {
        Directory::read(view.get(self.regions.directory.clone())?, &self.head.shape)
    }

    /// The row at a position, as stored: it has not been checked.
    #[inline(always)]
    pub(crate) fn row_at(&self, view: &View, position: usize) -> Result<u32> {
        view.get(self.regions.rows.item(position)).map(bytemuck::pod_read_unaligned)
    }

    /// The position of a row, as stored: it has not been checked.
    #[inline(always)]
    pub(crate) fn position_of(&self, view: &View, row: usize) -> Result<u32> {
        view.get(self.regions.positions.item(row)).map(bytemuck::pod_read_unaligned)
    }
}
