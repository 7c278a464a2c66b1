//! Finds clusters of equal or similar rows.
//!
//! 1. `read` gives each row a fingerprint and, for near duplicates, a MinHash signature cut into bands (`minhash`).
//! 2. Rows with one fingerprint are *copies*. They are joined in the union-find (`forest`), and only the first goes on.
//! 3. Rows that agree in a band make a *bucket* (`buckets`). Only those rows are read again, for their `shingles`.
//! 4. `compare` measures the similarity of rows in a bucket exactly, and joins those that reach the threshold.
//! 5. `outcome` picks the row that each cluster keeps, and `commit` marks or deletes the others.
//!
//! Which pairs count as candidates depends only on the rows and their order. A pair is passed over only if it is known
//! to be joined, so threads, memory and files change the work and never the clusters.
//!
//! The rows of the earlier source, if there is one, are numbered before those of the source itself (`corpus`).

mod buckets;
mod commit;
mod compare;
mod corpus;
mod forest;
mod marks;
mod minhash;
mod options;
mod outcome;
mod read;
mod sets;
mod shingles;
mod workers;

use arrow::buffer::BooleanBuffer;
use tatami_dataset::Dataset;
use tatami_runtime::{Resources, Result, Unit};

pub use options::{DedupeOptions, Keep};
pub use outcome::{Cluster, Deduped};
pub use workers::{TaskRunner, Workers};

use crate::scan::unset_bits;
use crate::scratch::{Entry, Groups};
use corpus::Corpus;
use forest::Forest;
use minhash::Bands;
use outcome::Outcome;
use read::{Step, records};

// Percentages of the memory budget. The forest has its share throughout, and the others while rows are first read.
const FOREST_SHARE: usize = 15;
const FINGERPRINTS_SHARE: usize = 10;
const BANDS_SHARE: usize = 35;

/// The bands of a copy are dropped in the end. Remembering this many fingerprints drops most of them at once.
const RECENT_FINGERPRINTS: usize = 1 << 12;

/// A search for duplicates, and what can be done with them.
#[derive(Clone, Copy)]
pub struct DedupeJob<'a> {
    /// What counts as a duplicate.
    pub options: &'a DedupeOptions,
    /// Other machines that read the rows. With `None`, this one does.
    pub workers: Option<&'a dyn Workers>,
    /// The threads, memory and scratch folder of this machine.
    pub resources: &'a Resources,
}

impl DedupeJob<'_> {
    /// A bit for each row of `source`, which is set if the row is kept.
    pub fn kept_rows(self, source: &Dataset) -> Result<(BooleanBuffer, Deduped)> {
        let outcome = self.run(source)?;
        Ok((!&outcome.duplicates, outcome.summary))
    }

    fn run(self, source: &Dataset) -> Result<Outcome> {
        let Self { options, resources, .. } = self;
        let corpus = Corpus::new(source, self)?;
        let mut fingerprints = Groups::new(&resources.share(FINGERPRINTS_SHARE));
        let mut bands = Groups::new(&resources.share(BANDS_SHARE));
        let step = options.near.map_or(Step::Digest, |threshold| Step::Sketch(Bands::for_threshold(threshold)));
        let mut recent = vec![None; RECENT_FINGERPRINTS];
        corpus.read("reading", step, None, &mut |first_row, words| {
            for record in records(&words) {
                let Some((&[high, low], band_hashes)) = record.payload.split_first_chunk() else { continue };
                let row = first_row + record.row;
                fingerprints.push(Entry::new(high, low, row))?;
                if recent[low as usize % RECENT_FINGERPRINTS].replace([high, low]) != Some([high, low]) {
                    band_hashes.iter().try_for_each(|&hash| bands.push(Entry::new(hash, 0, row)))?;
                }
            }
            Ok(())
        })?;

        let mut forest = Forest::new(corpus.rows(), &resources.share(FOREST_SHARE));
        resources.begin("grouping", Some(fingerprints.len() + bands.len()), Unit::Items);
        let copies = join_copies(fingerprints, &mut forest, corpus.rows())?;
        if let Some(threshold) = options.near {
            compare::join_similar(&corpus, bands, &copies, threshold, &mut forest)?;
        }
        Outcome::new(&corpus, forest)
    }
}

/// Joins the rows of each fingerprint, and gives a bit for all but the first of them.
fn join_copies(fingerprints: Groups, forest: &mut Forest, rows: u64) -> Result<BooleanBuffer> {
    let mut copies = unset_bits(rows);
    let mut original: Option<Entry> = None;
    fingerprints.drain(&mut |entries| {
        for &entry in entries {
            match original {
                Some(original) if original.hash() == entry.hash() => {
                    forest.join(original.row(), entry.row())?;
                    copies.set_bit(entry.row() as usize, true);
                }
                _ => original = Some(entry),
            }
        }
        Ok(())
    })?;
    Ok(copies.finish())
}
