//! Runs a request's reading on a worker thread, within the limits on load and time.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use axum::response::Response;
use tatami::{Cancel, Dataset, Resources};
use tokio::sync::Semaphore;

use crate::failure::Failure;
use crate::source::Served;
use crate::{App, Options};

const SPARE_WORKER_PAUSE: Duration = Duration::from_millis(2);

/// Counts the requests that are running or queued.
pub struct Admission {
    places: Arc<Semaphore>,
    capacity: usize,
    threads: usize,
    working: AtomicUsize,
}

/// Counts a worker as busy until it is dropped.
struct Turn<'a>(&'a AtomicUsize);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl Admission {
    pub fn new(options: &Options, threads: usize) -> Self {
        let capacity = options.max_in_flight.min(Semaphore::MAX_PERMITS);
        Self { places: Semaphore::new(capacity).into(), capacity, threads, working: 0.into() }
    }

    pub fn in_flight(&self) -> usize {
        self.capacity - self.places.available_permits()
    }

    /// When the queue is long, spare workers pause. Else they would crowd the network's thread off the cores, and
    /// requests would wait unseen in their sockets in place of being refused.
    fn take_turn(&self) -> Turn<'_> {
        if self.in_flight() > self.capacity / 2 && self.working.load(Relaxed) >= self.threads {
            std::thread::sleep(SPARE_WORKER_PAUSE);
        }
        self.working.fetch_add(1, Relaxed);
        Turn(&self.working)
    }
}

/// A client that hangs up drops its request's future, and with it this.
struct CancelOnDrop(Cancel);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

/// Runs `job` on one version of the source. The request keeps its place until the job has really stopped.
pub async fn run(
    app: Arc<App>,
    job: impl Fn(&App, &Dataset) -> Result<Response, Failure> + Send + 'static,
) -> Result<Response, Failure> {
    let Ok(place) = app.admission.places.clone().try_acquire_owned() else {
        return Err(Failure::new(StatusCode::SERVICE_UNAVAILABLE, "the server is busy"));
    };
    let deadline = Instant::now() + app.options.timeout;
    let cancel = Cancel::default().with_deadline(deadline);
    let _guard = CancelOnDrop(cancel.clone());
    let running = tokio::task::spawn_blocking(move || {
        let (_place, _turn) = (place, app.admission.take_turn());
        cancel.check()?;
        let attempt = |served: &Served| {
            let resources = Resources { cancel: cancel.clone(), ..app.resources.clone() };
            let dataset = served.dataset.with_resources(resources);
            cancel.scope(|| job(&app, &dataset))
        };
        let mut served = app.source.served();
        let mut answer = attempt(&served);
        // A purge or a replacement takes files away at once, before the next look for a newer version.
        if app.options.follow
            && answer.as_ref().is_err_and(Failure::is_internal)
            && let Some(newer) = app.source.after(&served)
        {
            served = newer;
            answer = attempt(&served);
        }
        answer.map_err(|failure| failure.concealed(&served.dataset))
    });
    match tokio::time::timeout_at(deadline.into(), running).await {
        Ok(Ok(answer)) => answer,
        Ok(Err(_panic)) => Err(Failure::internal()),
        Err(_elapsed) => Err(Failure::timed_out()),
    }
}
