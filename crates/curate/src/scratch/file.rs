//! A scratch file that is read and written by position.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;

use bytemuck::Pod;
use tatami_dataset::once;
use tatami_runtime::{Error, Resources, Result};

/// It is made at the first write, so that a small job needs no scratch folder. Positions count values of `T`.
pub(super) struct ScratchFile {
    file: OnceLock<File>,
    resources: Resources,
}

impl ScratchFile {
    pub fn new(resources: &Resources) -> Self {
        Self { file: OnceLock::new(), resources: resources.clone() }
    }

    pub fn write<T: Pod>(&self, position: u64, values: &[T]) -> Result<()> {
        self.file()?
            .write_all_at(bytemuck::cast_slice(values), position * size_of::<T>() as u64)
            .map_err(Error::scratch)
    }

    pub fn read<T: Pod>(&self, position: u64, values: &mut [T]) -> Result<()> {
        self.file()?
            .read_exact_at(bytemuck::cast_slice_mut(values), position * size_of::<T>() as u64)
            .map_err(Error::scratch)
    }

    fn file(&self) -> Result<&File> {
        once(&self.file, || self.resources.spill_file())
    }
}
