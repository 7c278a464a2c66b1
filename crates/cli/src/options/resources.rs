//! Threads, memory and scratch space.

use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use tatami::internal::DEFAULT_MEMORY;
use tatami::{Error, Resources, Result};

use crate::interrupt;
use crate::terminal::Reporter;
use crate::wording::SharedWording;

const MIN_MEMORY: u64 = 16_000_000;
/// The program's code, its stacks, and what the allocator has not given back yet.
const OVERHEAD: usize = 96_000_000;
const MAX_THREADS: usize = 1024;

#[derive(Args)]
#[command(next_help_heading = "Resources", next_display_order = 900)]
pub struct ResourceArgs {
    /// Threads to work on [default: the cores available]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<NonZero<usize>>,
    /// Memory for the whole process; more work spills to disk [default: 1GiB]
    #[arg(long, global = true, value_name = "SIZE", value_parser = tatami::internal::parse_size)]
    memory: Option<u64>,
    /// Where spills go [default: beside a local output]
    #[arg(long, global = true, value_name = "DIR")]
    temp_dir: Option<PathBuf>,
}

impl ResourceArgs {
    /// Runs `job` with a progress bar and, unless it `handles_signals` itself, stops it at Ctrl-C.
    pub fn run(
        &self,
        handles_signals: bool,
        wording: SharedWording,
        job: impl FnOnce(&Resources) -> Result<()>,
    ) -> Result<()> {
        if self.memory.is_some_and(|bytes| bytes < MIN_MEMORY) {
            return Err(Error::usage("--memory must be at least 16MB"));
        }
        let reporter = Arc::new(Reporter::new(wording));
        let defaults = Resources::default();
        let resources = Resources {
            threads: self.threads.map_or(defaults.threads, |threads| threads.get().min(MAX_THREADS)),
            memory: self.memory.map_or(defaults.memory, |bytes| for_jobs(usize::try_from(bytes).unwrap_or(usize::MAX))),
            temp_dir: self.temp_dir.clone(),
            progress: Some(reporter.clone()),
            ..defaults
        };
        tatami::set_cache_limit(resources.memory / 4 * 3);
        tatami::internal::set_remote_resources(&resources);
        if !handles_signals {
            interrupt::watch(resources.cancel.clone())?;
        }
        let outcome = job(&resources);
        reporter.clear();
        outcome
    }
}

/// What jobs may use of the process's `memory`. From the default up, their own slack covers the overhead.
fn for_jobs(memory: usize) -> usize {
    if memory >= DEFAULT_MEMORY {
        return memory;
    }
    // The allocator otherwise keeps freed pages for a second, which is quicker but adds hundreds of megabytes.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
    // Huge pages add tens more: one byte in use keeps two megabytes resident.
    #[cfg(target_os = "linux")]
    // SAFETY: the call takes no pointers, and only sets a flag of this process.
    unsafe {
        libc::prctl(libc::PR_SET_THP_DISABLE, 1_u64, 0_u64, 0_u64, 0_u64)
    };
    memory.saturating_sub(OVERHEAD).max(memory / 2)
}
