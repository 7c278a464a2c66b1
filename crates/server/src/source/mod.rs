//! The version of the source that is being served, and the thread that keeps looking at the source.
//!
//! An open file stays readable after it is removed, so reads alone would serve its rows for ever. Rows are therefore
//! served only while a recent look has confirmed them.

mod served;

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};
use tatami::internal::message;
use tatami::{Dataset, Error, ErrorKind, Location, Resources, Result};

use served::FileStatus;
pub use served::Served;

use crate::{Options, Ranker};

const LOCAL_PAUSE: Duration = Duration::from_millis(250);
/// Each look is a request that S3 charges for.
const REMOTE_PAUSE: Duration = Duration::from_secs(1);
/// A writer can remove a file between the listing and the opening of it. That does not make the source gone.
const RETRIES: usize = 3;

pub struct WatchedSource {
    location: Location,
    resources: Resources,
    /// The only version that may be served, if the server does not follow changes.
    pin: Option<Pin>,
    pause: Duration,
    max_stale: Duration,
    state: RwLock<SourceState>,
    looking: Mutex<()>,
    ranker: Option<Arc<dyn Ranker>>,
}

struct Pin {
    version: Option<u64>,
    fingerprint: String,
}

#[derive(Clone)]
struct SourceState {
    served: Result<Arc<Served>, Outage>,
    /// When a look last showed that those rows are still the source's.
    confirmed: Instant,
    last_look_failed: bool,
}

/// Why no rows are served.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outage {
    /// The source was removed, or the pinned version was.
    Gone,
    /// For too long, no look has confirmed the rows.
    Unreadable,
}

impl Outage {
    pub fn message(self) -> &'static str {
        match self {
            Self::Gone => "the source is gone: it was removed, or the version that was served was purged",
            Self::Unreadable => "the source cannot be read, so its rows may be out of date and are not served",
        }
    }
}

impl WatchedSource {
    pub fn new(dataset: Dataset, options: &Options, ranker: Option<Arc<dyn Ranker>>) -> Result<Arc<Self>> {
        let location = dataset.location().clone();
        let resources = dataset.resources().clone();
        let served = Served::new(dataset)?;
        let pin = Pin { version: served.dataset.version(), fingerprint: served.fingerprint.clone() };
        Ok(Arc::new(Self {
            pin: (!options.follow).then_some(pin),
            pause: if location.is_remote() { REMOTE_PAUSE } else { LOCAL_PAUSE },
            max_stale: options.max_stale,
            state: SourceState { served: Ok(served), confirmed: Instant::now(), last_look_failed: false }.into(),
            looking: Mutex::default(),
            location,
            resources,
            ranker,
        }))
    }

    pub fn name(&self) -> &str {
        self.location.name()
    }

    pub fn served(&self) -> Result<Arc<Served>, Outage> {
        let state = self.state.read();
        // The clock decides, and not the look, since a look can hang.
        if state.served.is_ok() && self.is_overdue(&state) { Err(Outage::Unreadable) } else { state.served.clone() }
    }

    /// Whether the last look failed, or the present one is overdue.
    pub fn is_stale(&self) -> bool {
        let state = self.state.read();
        state.last_look_failed || self.is_overdue(&state)
    }

    fn is_overdue(&self, state: &SourceState) -> bool {
        state.confirmed.elapsed() > self.pause + self.max_stale
    }

    /// Keeps looking until the result is dropped. It has a thread of its own, so that no load delays it.
    pub fn watch(self: Arc<Self>) -> Result<Sender<()>> {
        // A program may wait for long between binding a server and running it.
        if self.is_stale() {
            self.look();
        }
        let (alive, dropped) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            while dropped.recv_timeout(self.pause) == Err(RecvTimeoutError::Timeout) {
                let _alone = self.looking.lock();
                self.look();
            }
        })?;
        Ok(alive)
    }

    /// Looks at once, unless another look is still going on at `deadline`.
    pub fn look_by(&self, deadline: Instant) {
        if let Some(_alone) = self.looking.try_lock_until(deadline) {
            self.look();
        }
    }

    fn look(&self) {
        // Holding the old version here means that it is not freed under the lock.
        let old = self.state.read().clone();
        let new = match self.newest(&old) {
            Ok(served) => {
                if let Some(ranker) = &self.ranker
                    && !old.served.as_ref().is_ok_and(|old| Arc::ptr_eq(old, &served))
                {
                    ranker.prepare(&served.dataset, &served.fingerprint);
                }
                if old.served.is_err() {
                    self.resources.note(format_args!("{} is served again", self.location));
                }
                SourceState { served: Ok(served), confirmed: Instant::now(), last_look_failed: false }
            }
            // The request that looked ran out of time, which says nothing about the source.
            Err(error) if error.kind() == ErrorKind::Cancelled => return,
            Err(error) => {
                let new = self.after_failure(&old, &error);
                if old.served.is_ok() && new.served.is_err() {
                    self.resources.note(message!["error: no rows are served: ", error.summary()]);
                } else if !old.last_look_failed {
                    self.resources
                        .note(message!["warning: the version that is open is served for now: ", error.summary()]);
                }
                new
            }
        };
        *self.state.write() = new;
    }

    /// The version to serve from now on.
    fn newest(&self, old: &SourceState) -> Result<Arc<Served>> {
        let Ok(served) = &old.served else { return self.reopen() };
        if self.pin.is_some() {
            return self.confirm(served).map(|()| served.clone());
        }
        let refresh = || served.dataset.refresh()?.map_or_else(|| Ok(served.clone()), Served::new);
        for _ in 0..RETRIES {
            match refresh() {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                outcome => return outcome,
            }
        }
        refresh()
    }

    fn reopen(&self) -> Result<Arc<Served>> {
        let version = self.pin.as_ref().and_then(|pin| pin.version);
        let served = Served::new(Dataset::open(&self.location, version, &self.resources)?)?;
        // A collection that is made anew has the same version numbers again.
        if self.pin.as_ref().is_some_and(|pin| pin.fingerprint != served.fingerprint) {
            return Err(self.replaced());
        }
        Ok(served)
    }

    /// Fails unless a pinned version can still be read.
    fn confirm(&self, served: &Served) -> Result<()> {
        let is_there = match served.dataset.version() {
            Some(version) => {
                let now = Dataset::open(&self.location, Some(version), &self.resources)?;
                now.fingerprint()? == served.dataset.fingerprint()?
            }
            None => served.files() == FileStatus::Unchanged,
        };
        if is_there { Ok(()) } else { Err(self.replaced()) }
    }

    fn replaced(&self) -> Error {
        Error::new(ErrorKind::NotFound, "what was served has been replaced or removed").at(&self.location)
    }

    /// Giving up a version closes its files, which frees their space. A later look opens the source afresh.
    fn after_failure(&self, old: &SourceState, error: &Error) -> SourceState {
        let files = match &old.served {
            // A file that is still being copied into a glob takes nothing from the others.
            Ok(served) if served.dataset.version().is_none() => served.files(),
            _ if error.kind() == ErrorKind::NotFound => FileStatus::Missing,
            _ => FileStatus::InDoubt,
        };
        let mut new = SourceState { last_look_failed: true, ..old.clone() };
        match files {
            FileStatus::Unchanged => new.confirmed = Instant::now(),
            FileStatus::InDoubt if old.served.is_ok() && !self.is_overdue(old) => {}
            FileStatus::InDoubt => new.served = Err(Outage::Unreadable),
            FileStatus::Missing => new.served = Err(Outage::Gone),
        }
        new
    }
}
