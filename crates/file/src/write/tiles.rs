//! The directory, which is gathered as the groups are written and stored at the end of the file.

use std::fs::File;
use std::io::{Read, Seek, Write};

use tatami_runtime::{Error, Resources, Result};
use tatami_storage::{Block, Output};

use crate::layout::{ChunkEntry, Tiling, record};

/// Finished tiles beyond this share of the memory wait in a scratch file. Only very wide tables have that many.
const HELD_SHARE: usize = 2;

/// Makes tiles of the groups' entries.
pub(super) struct TileBuilder {
    tiling: Tiling,
    columns: usize,
    /// The entries of each tile in the row that is being filled. As postcard, they take a fraction of the memory.
    open: Vec<Vec<u8>>,
    /// How many groups that row has.
    pub open_groups: usize,
    pub finished: Tiles,
}

impl TileBuilder {
    pub fn new(tiling: Tiling, columns: usize, resources: &Resources) -> Self {
        let open = vec![Vec::new(); columns.div_ceil(tiling.columns)];
        Self { tiling, columns, open, open_groups: 0, finished: Tiles::new(resources) }
    }

    pub fn add_group(&mut self, entries: &[ChunkEntry]) -> Result<()> {
        for (tile, entries) in self.open.iter_mut().zip(entries.chunks(self.tiling.columns)) {
            for entry in entries {
                postcard::to_io(entry, &mut *tile).map_err(Error::internal)?;
            }
        }
        self.open_groups += 1;
        Ok(())
    }

    pub fn end_row(&mut self) -> Result<()> {
        for (band, entries) in self.open.iter_mut().enumerate() {
            // A list in postcard is its length, and then its items.
            let count = self.open_groups * self.tiling.band(band, self.columns).len();
            let mut plain = postcard::to_stdvec(&count).map_err(Error::internal)?;
            plain.append(entries);
            self.finished.push(&record::compress(&plain, record::RecordOwner::File)?)?;
        }
        self.open_groups = 0;
        Ok(())
    }
}

/// Finished tiles, end to end: first those in `spilled`, then those in `held`.
pub(crate) struct Tiles {
    lengths: Vec<usize>,
    spilled: Option<File>,
    held: Vec<u8>,
    resources: Resources,
}

impl Tiles {
    pub fn new(resources: &Resources) -> Self {
        Self { lengths: Vec::new(), spilled: None, held: Vec::new(), resources: resources.share(HELD_SHARE) }
    }

    pub fn push(&mut self, tile: &[u8]) -> Result<()> {
        self.lengths.push(tile.len());
        self.held.extend_from_slice(tile);
        if self.held.len() > self.resources.memory {
            let mut file = match self.spilled.take() {
                Some(file) => file,
                None => self.resources.spill_file()?,
            };
            file.write_all(&self.held).map_err(Error::scratch)?;
            self.held.clear();
            self.spilled = Some(file);
        }
        Ok(())
    }

    /// Appends the tiles to the file.
    pub fn write_to(self, output: &mut Output) -> Result<Vec<Block>> {
        let mut tiles: Box<dyn Read> = Box::new(&self.held[..]);
        if let Some(mut file) = self.spilled {
            file.rewind().map_err(Error::scratch)?;
            tiles = Box::new(file.chain(tiles));
        }
        let write = |&length: &usize| {
            let mut tile = vec![0; length];
            tiles.read_exact(&mut tile).map_err(Error::scratch)?;
            output.write_block(&tile)
        };
        self.lengths.iter().map(write).collect()
    }
}
