//! The Python extension, `tatami._native`. The package in `python/` gives it names, defaults and documentation.

mod backfill;
mod collection;
mod curate;
mod dataset;
mod distributed;
mod embedder;
mod error;
mod job;
mod options;
mod scan;
mod service;
mod shuffled;
mod sql;
mod tables;
mod wording;
mod writing;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        backfill::PyBackfill,
        collection::PyCollection,
        curate::{PyDedupeWorker, dedupe, overlap},
        dataset::PyDataset,
        distributed::PyDistributedSearch,
        embedder::PyEmbedder,
        error::{CommitUnknownError, CorruptError, InputError, LimitError},
        options::{fit_cache_to, is_filter, set_cache_limit},
        scan::{PyBatches, PyScan},
        service::{PyServerOptions, PyService},
        shuffled::{PyShuffledBatches, PyShuffledScan},
        sql::{sql, sql_batches},
        tables::{metadata_pairs, prepare_pyarrow},
        writing::{convert, index, write},
    };

    #[pymodule_export]
    #[expect(non_upper_case_globals, reason = "Python's name for it")]
    const __version__: &str = env!("CARGO_PKG_VERSION");

    /// The extension has a panic hook of its own, which no other module of the process sees.
    #[pymodule_init]
    fn init(_module: &Bound<'_, PyModule>) -> PyResult<()> {
        tatami::formats::silence_caught_panics();
        Ok(())
    }

    #[pyfunction]
    fn run_sdb(py: Python<'_>, args: Vec<OsString>) -> u8 {
        py.detach(|| tatami_cli::run_sdb(args))
    }

    #[pyfunction]
    fn run_command(py: Python<'_>, args: Vec<OsString>) -> u8 {
        py.detach(|| tatami_cli::run(args))
    }
}
