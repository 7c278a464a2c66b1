//! What a job may use, and how its caller watches and stops it.

use std::cell::RefCell;
use std::fmt;
use std::fs::File;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use crate::{Error, ErrorKind, Message, Place, Result, RustWording, Wording, message, option};

/// The memory budget when none is given: 1 GiB.
pub const DEFAULT_MEMORY: usize = 1 << 30;

// Asking reads the control group's files, which takes longer than a search.
static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));

/// The threads, memory and scratch space of a job. A job hands each of its parts a [`Resources::share`].
#[derive(Clone)]
pub struct Resources {
    /// How many threads may work at once. With 1, all work happens on the caller's.
    pub threads: usize,
    /// How many bytes the job may hold. More work spills.
    pub memory: usize,
    /// Where spills go; the system's temporary folder if `None`.
    pub temp_dir: Option<PathBuf>,
    /// Where to keep what is read of remote tatami files, for later jobs and other processes. With `None`, nowhere.
    pub cache_dir: Option<PathBuf>,
    /// How many bytes that folder may hold; 10 GiB if `None`.
    pub cache_size: Option<u64>,
    /// Stops the job.
    pub cancel: Cancel,
    /// Is told how far the job has come.
    pub progress: Option<Arc<dyn Progress>>,
    /// Is asked before the job takes memory that it cannot spill.
    pub gate: Option<Arc<dyn MemoryGate>>,
}

impl Default for Resources {
    fn default() -> Self {
        Self {
            threads: *CORES,
            memory: DEFAULT_MEMORY,
            temp_dir: None,
            cache_dir: None,
            cache_size: None,
            cancel: Cancel::default(),
            progress: None,
            gate: None,
        }
    }
}

impl fmt::Debug for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Resources")
            .field("threads", &self.threads)
            .field("memory", &self.memory)
            .finish_non_exhaustive()
    }
}

impl Resources {
    /// The same resources with `percent` of the memory.
    ///
    /// Each percentage is a constant named `..._SHARE`, beside the code that divides the budget.
    #[must_use]
    pub fn share(&self, percent: usize) -> Self {
        Self { memory: self.memory / 100 * percent, ..self.clone() }
    }

    /// The same resources with no more threads than the memory can feed, at `bytes` each.
    #[must_use]
    pub fn at_bytes_per_thread(&self, bytes: usize) -> Self {
        Self { threads: (self.memory / bytes.max(1)).clamp(1, self.threads.max(1)), ..self.clone() }
    }

    /// Asks the [gate](Resources::gate), if there is one, whether the job may hold `bytes` at once.
    pub fn reserve(&self, bytes: usize) -> Result<()> {
        self.gate.as_ref().map_or(Ok(()), |gate| gate.reserve(bytes))
    }

    /// A scratch file with no name, so that even a killed process leaves nothing behind.
    pub fn spill_file(&self) -> Result<File> {
        let folder = self.temp_dir.clone().unwrap_or_else(std::env::temp_dir);
        tempfile::tempfile_in(&folder)
            .map_err(|error| Error::from(error).at(folder.display()).with_hint(scratch_hint()))
    }

    /// Announces a stage of the job.
    pub fn begin(&self, stage: &str, total: Option<u64>, unit: Unit) {
        if let Some(progress) = &self.progress {
            progress.begin(stage, total, unit);
        }
    }

    /// Reports work done in the current stage.
    pub fn advance(&self, amount: u64) {
        if let Some(progress) = &self.progress {
            progress.advance(amount);
        }
    }

    /// Tells the user something that is not an error.
    pub fn note(&self, message: impl Into<Message>) {
        if let Some(progress) = &self.progress {
            progress.note(&message.into().spell(progress.wording()));
        }
    }

    /// The wording of the front end that watches the job.
    pub fn wording(&self) -> &dyn Wording {
        match &self.progress {
            Some(progress) => progress.wording(),
            None => &RustWording,
        }
    }
}

impl Error {
    /// A failure to write or read a [scratch file](Resources::spill_file).
    #[cold]
    pub fn scratch(error: impl Into<Self>) -> Self {
        error.into().at(Place::other("a scratch file")).with_hint(scratch_hint())
    }
}

fn scratch_hint() -> Message {
    message![option("temp_dir"), " names another scratch folder"]
}

/// What a stage counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Bytes.
    Bytes,
    /// Rows, files or terms.
    Items,
}

/// Watches a job. Any of its threads may call.
pub trait Progress: Send + Sync {
    /// A stage begins, and the one before it is over.
    fn begin(&self, stage: &str, total: Option<u64>, unit: Unit);
    /// The current stage has done `amount` more.
    fn advance(&self, amount: u64);
    /// Something that the user should know.
    fn note(&self, message: &str);
    /// How notes spell options and actions.
    fn wording(&self) -> &dyn Wording {
        &RustWording
    }
}

/// Lets jobs that run side by side, such as a server's requests, share one budget.
pub trait MemoryGate: Send + Sync {
    /// The job is about to hold `bytes` in all. An error ends it.
    fn reserve(&self, bytes: usize) -> Result<()>;
}

/// Stops a job from outside, or at a deadline. Clones share the switch.
#[derive(Clone, Debug, Default)]
pub struct Cancel {
    switch: Arc<AtomicBool>,
    deadline: Option<Instant>,
}

thread_local! {
    static CURRENT: RefCell<Option<Cancel>> = const { RefCell::new(None) };
}

impl Cancel {
    /// Runs `work` with this as the thread's switch. An open file outlives its jobs, and so cannot hold theirs.
    pub fn scope<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Restore(Option<Cancel>);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0.take());
            }
        }
        let _outer = Restore(CURRENT.replace(Some(self.clone())));
        work()
    }

    /// The switch of the innermost [`Cancel::scope`], if there is one.
    pub(crate) fn current() -> Option<Self> {
        CURRENT.with_borrow(Clone::clone)
    }

    /// Checks the switch of the innermost [`Cancel::scope`], if there is one.
    pub fn check_current() -> Result<()> {
        CURRENT.with_borrow(|current| current.as_ref().map_or(Ok(()), Self::check))
    }

    /// The same switch, which also trips at `deadline`.
    #[must_use]
    pub fn with_deadline(&self, deadline: Instant) -> Self {
        Self { switch: self.switch.clone(), deadline: Some(deadline) }
    }

    /// Makes every later [`Cancel::check`] fail.
    pub fn cancel(&self) {
        self.switch.store(true, Ordering::Relaxed);
    }

    /// Fails once the job should stop. Long loops call it every millisecond or so.
    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.switch.load(Ordering::Relaxed) {
            Err(Error::new(ErrorKind::Cancelled, "interrupted"))
        } else if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            Err(Error::new(ErrorKind::Cancelled, "the time limit passed"))
        } else {
            Ok(())
        }
    }
}
