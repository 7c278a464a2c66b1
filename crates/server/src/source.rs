//! The version of the source that is being served, and the thread that looks for a newer one.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use tatami::{Dataset, IndexSpec, Result};

const LOCAL_PAUSE: Duration = Duration::from_millis(250);
/// Each look is a request that S3 charges for.
const REMOTE_PAUSE: Duration = Duration::from_secs(1);

pub struct Source {
    served: RwLock<Arc<Served>>,
    advancing: Mutex<()>,
    is_stale: AtomicBool,
}

/// One version, with its indexes open, so that no request waits for that.
pub struct Served {
    pub dataset: Dataset,
    pub index: Option<IndexSpec>,
    pub blobs: Vec<String>,
}

impl Served {
    fn new(dataset: Dataset) -> Result<Arc<Self>> {
        let index = dataset.has_index()?.then(|| dataset.index_spec().cloned()).transpose()?;
        Ok(Arc::new(Self { index, blobs: dataset.blob_columns()?, dataset }))
    }
}

impl Source {
    pub fn new(dataset: Dataset) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { served: Served::new(dataset)?.into(), advancing: Mutex::default(), is_stale: false.into() }))
    }

    pub fn served(&self) -> Arc<Served> {
        self.served.read().clone()
    }

    /// Whether the last look for a newer version failed.
    pub fn is_stale(&self) -> bool {
        self.is_stale.load(Relaxed)
    }

    /// Keeps to the newest version until the result is dropped. It has a thread of its own, so that no load delays it.
    pub fn follow(self: Arc<Self>) -> Result<Sender<()>> {
        let (alive, dropped) = mpsc::channel();
        let pause = if self.served().dataset.location().is_remote() { REMOTE_PAUSE } else { LOCAL_PAUSE };
        thread::Builder::new().spawn(move || {
            while dropped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let outcome = self.advance();
                if let (false, Err(error)) = (self.is_stale.swap(outcome.is_err(), Relaxed), outcome) {
                    let note = format_args!("warning: the version that is open is still served: {}", error.message());
                    self.served().dataset.resources().note(note);
                }
            }
        })?;
        Ok(alive)
    }

    /// Looks for a newer version now, and gives the one served if that is no longer `earlier`.
    pub fn after(&self, earlier: &Arc<Served>) -> Option<Arc<Served>> {
        self.advance().ok()?;
        Some(self.served()).filter(|served| !Arc::ptr_eq(served, earlier))
    }

    fn advance(&self) -> Result<()> {
        let _alone = self.advancing.lock();
        // Holding the old version here means that it is not freed under the lock.
        let old = self.served();
        if let Some(newer) = old.dataset.refresh()? {
            let served = Served::new(newer)?;
            *self.served.write() = served;
        }
        Ok(())
    }
}
