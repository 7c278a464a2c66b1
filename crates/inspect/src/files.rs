//! The files of a dataset, and where their bytes go.

use serde::Serialize;
use tatami_dataset::{Dataset, Fragment, FragmentDescription};
use tatami_file::{Compression, Region, RegionKind};

use crate::sum;

/// Each kind of region in file order, with its name and what it holds.
const KINDS: [(RegionKind, &str, &str); 8] = [
    (RegionKind::Header, "header", "magic number and version"),
    (RegionKind::Pages, "pages", "the short columns"),
    (RegionKind::Blobs, "blobs", "large values, read only on demand"),
    (RegionKind::Tables, "tables", "zone maps, blooms, dictionaries"),
    (RegionKind::Index, "index", "full-text search"),
    (RegionKind::Section, "section", "written by a later version"),
    (RegionKind::Directory, "directory", "where each column chunk is"),
    (RegionKind::Footer, "footer", "schema and key index"),
];

/// One file.
#[derive(Clone, Debug, Serialize)]
pub struct FileReport {
    /// Its name, from the folder that all the files share.
    pub name: String,
    /// Its size.
    pub bytes: u64,
    /// The part of `bytes` that is the search index.
    pub index_bytes: u64,
    /// Its rows, deleted ones included.
    pub rows: u64,
    /// How many of them a collection has deleted.
    pub deleted_rows: u64,
    /// How many of them it has not.
    pub live_rows: u64,
    /// Its size class in a collection, which merges files of one tier into one of the next.
    pub tier: Option<u32>,
    /// How many row groups it has.
    pub row_groups: usize,
    /// What it was written with.
    pub compression: Compression,
    /// Its regions in order, which cover every byte.
    pub regions: Vec<Region>,
    /// Those of its side parts, which count in `bytes`.
    #[serde(skip)]
    pub(super) side_regions: Vec<Region>,
}

/// All the regions of one kind.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Part {
    /// The kind.
    pub kind: RegionKind,
    /// The kind's name.
    #[serde(skip)]
    pub name: &'static str,
    /// What such regions hold.
    #[serde(skip)]
    pub meaning: &'static str,
    /// Their size.
    pub bytes: u64,
}

impl FileReport {
    pub(super) fn new(dataset: &Dataset, fragment: &Fragment, description: FragmentDescription) -> Self {
        let name = fragment.location().as_str();
        let ends = [dataset.fragments().first(), dataset.fragments().last()];
        let is_shared = |folder: &&str| ends.iter().flatten().all(|end| end.location().as_str().starts_with(folder));
        let folder = name.rmatch_indices('/').map(|(slash, _)| &name[..=slash]).find(is_shared).unwrap_or_default();
        Self {
            name: name[folder.len()..].to_owned(),
            bytes: sum(description.files().map(|file| file.bytes)),
            index_bytes: sum(description.files().map(|file| file.index_bytes)),
            rows: description.main.rows,
            deleted_rows: fragment.stored_rows() - fragment.live_rows(),
            live_rows: fragment.live_rows(),
            tier: None,
            row_groups: description.main.group_rows.len(),
            compression: description.main.options.compression,
            regions: description.main.regions,
            side_regions: description.others.into_iter().flat_map(|part| part.regions).collect(),
        }
    }

    /// The size of each of its row groups.
    pub(super) fn group_bytes(&self) -> impl Iterator<Item = (usize, u64)> {
        let groups = self.regions.chunk_by(|a, b| a.group == b.group);
        groups.filter_map(|regions| Some((regions[0].group?, sum(regions.iter().map(|region| region.length)))))
    }
}

impl Part {
    /// The kinds that occur among `regions`, in file order.
    pub(super) fn totals<'a>(regions: impl Iterator<Item = &'a Region> + Clone) -> Vec<Self> {
        let total = |(kind, name, meaning)| {
            let bytes = sum(regions.clone().filter(|region| region.kind == kind).map(|region| region.length));
            Self { kind, name, meaning, bytes }
        };
        KINDS.into_iter().map(total).filter(|part| part.bytes > 0).collect()
    }
}
