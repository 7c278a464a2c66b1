//! Threads that wait a moment for more work, for jobs of under a millisecond.
//!
//! Starting and joining a thread takes about 100 µs, and a query may take less. So these threads belong to the process,
//! and end when they have been idle for a second. A job never waits for one to arrive: it offers its work and does it
//! itself, and a helper that wakes in time joins in.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use parking_lot::{Mutex, RwLock};

use crate::fork::PerProcess;
use crate::{Cancel, Error, Result};

const MAX_IDLE: Duration = Duration::from_secs(1);
/// For this long a job that has done its part keeps its core while the helpers finish, since waking takes about as long.
const MAX_SPIN: Duration = Duration::from_micros(200);

/// A forked child has none of its parent's threads.
static HELPERS: PerProcess<Helpers> = PerProcess::new();

/// Work on offer, until it is withdrawn. A helper holds the lock for reading while it works.
type Offer = RwLock<Option<&'static (dyn Fn() + Sync)>>;

struct Helpers {
    sender: Sender<Arc<Offer>>,
    offers: Receiver<Arc<Offer>>,
    alive: AtomicUsize,
    /// How many the running jobs have asked for.
    wanted: AtomicUsize,
}

/// Runs `work` on this thread, and on up to `helpers` more that start it before it ends here. Returns all their results.
///
/// So `work` should take its tasks from a queue that all share.
pub fn with_helpers<T: Send>(helpers: usize, cancel: &Cancel, work: impl Fn() -> Result<T> + Sync) -> Result<Vec<T>> {
    let results = Mutex::new(Vec::new());
    let help = || {
        let result = catch_unwind(AssertUnwindSafe(|| cancel.scope(&work)));
        results.lock().push(result.unwrap_or_else(|_| Err(Error::internal("a worker thread panicked"))));
    };
    // SAFETY: helpers reach `help` only under the offer's lock. `open` is dropped before `help`, also in a panic, and
    // takes the reference out under that lock.
    let unbounded = unsafe { std::mem::transmute::<&(dyn Fn() + Sync), &'static (dyn Fn() + Sync)>(&help) };
    let open = OpenOffer { pool: HELPERS.get(Helpers::new), offer: Arc::new(Some(unbounded).into()), helpers };
    open.announce();
    let own = cancel.scope(&work);
    drop(open);
    std::iter::once(own).chain(results.into_inner()).collect()
}

struct OpenOffer {
    pool: Arc<Helpers>,
    offer: Arc<Offer>,
    helpers: usize,
}

impl OpenOffer {
    fn announce(&self) {
        let wanted = self.pool.wanted.fetch_add(self.helpers, Relaxed) + self.helpers;
        while self.pool.alive.try_update(Relaxed, Relaxed, |alive| (alive < wanted).then_some(alive + 1)).is_ok() {
            let pool = self.pool.clone();
            // If the system has no thread to give, the job does all of its work itself.
            if thread::Builder::new().spawn(move || pool.serve()).is_err() {
                self.pool.alive.fetch_sub(1, Relaxed);
                return;
            }
        }
        (0..self.helpers).for_each(|_| drop(self.pool.sender.send(self.offer.clone())));
    }
}

impl Drop for OpenOffer {
    fn drop(&mut self) {
        let started = Instant::now();
        while self.offer.is_locked() && started.elapsed() < MAX_SPIN {
            thread::yield_now();
        }
        *self.offer.write() = None;
        self.pool.wanted.fetch_sub(self.helpers, Relaxed);
    }
}

impl Helpers {
    fn new() -> Self {
        let (sender, offers) = crossbeam_channel::unbounded();
        Self { sender, offers, alive: 0.into(), wanted: 0.into() }
    }

    fn serve(&self) {
        while let Ok(offer) = self.offers.recv_timeout(MAX_IDLE) {
            let held = offer.read();
            if let Some(work) = *held {
                work();
            }
        }
        self.alive.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;
    use crate::Resources;

    #[test]
    fn racing_jobs_each_do_every_task_once() {
        let job = |helpers| {
            for tasks in 0..200 {
                let next = AtomicUsize::new(0);
                let take =
                    || Ok(std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&task| task < tasks).sum());
                let sums: Vec<usize> = with_helpers(helpers, &Cancel::default(), take)?;
                assert_eq!(sums.iter().sum::<usize>(), (0..tasks).sum::<usize>());
            }
            Ok(())
        };
        Resources { threads: 4, ..Resources::default() }.map(0..4, job).unwrap();
    }

    #[test]
    fn a_helper_that_panics_fails_the_job() {
        let caller = thread::current().id();
        let both_there = Barrier::new(2);
        let outcome = with_helpers(1, &Cancel::default(), || {
            both_there.wait();
            assert_eq!(thread::current().id(), caller);
            Ok(())
        });
        assert!(outcome.unwrap_err().message().contains("panicked"));
    }
}
