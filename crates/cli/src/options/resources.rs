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
/// The same for a search, which runs little of the code, and what its queries hold.
const SEARCH_OVERHEAD: usize = 32_000_000;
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
    /// Keep what is read of remote tatami files in this folder, which processes can share
    #[arg(long, global = true, value_name = "DIR")]
    cache_dir: Option<PathBuf>,
    /// The most that --cache-dir holds [default: 10GiB]
    #[arg(long, global = true, value_name = "SIZE", value_parser = tatami::internal::parse_size, requires = "cache_dir")]
    cache_size: Option<u64>,
}

/// How a command uses the process.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// It holds rows, and stops at Ctrl-C.
    Job,
    /// A job that reads each row group once or twice, and fills its own budget. A large cache would only add to that.
    Sweep,
    /// The same, but Ctrl-C means something other than "stop and exit" to it.
    Session,
    /// It holds little but what it has read of indexes.
    Search,
}

impl ResourceArgs {
    /// Runs `job` with a progress bar and the caches that suit its `role`.
    pub fn run(&self, role: Role, wording: SharedWording, job: impl FnOnce(&Resources) -> Result<()>) -> Result<()> {
        if self.memory.is_some_and(|bytes| bytes < MIN_MEMORY) {
            return Err(Error::usage("--memory must be at least 16MB"));
        }
        let reporter = Arc::new(Reporter::new(wording));
        let defaults = Resources::default();
        let memory = self.memory.map_or(defaults.memory, |bytes| usize::try_from(bytes).unwrap_or(usize::MAX));
        let resources = Resources {
            threads: self.threads.map_or(defaults.threads, |threads| threads.get().min(MAX_THREADS)),
            memory: for_jobs(memory),
            temp_dir: self.temp_dir.clone(),
            cache_dir: self.cache_dir.clone(),
            cache_size: self.cache_size,
            progress: Some(reporter.clone()),
            ..defaults
        };
        tatami::set_cache_limit(match role {
            Role::Search => (memory - memory / 16).saturating_sub(SEARCH_OVERHEAD).max(memory / 2),
            Role::Sweep => resources.memory / 8,
            Role::Job | Role::Session => resources.memory / 4 * 3,
        });
        tatami::internal::set_remote_resources(&resources);
        if role != Role::Session {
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
