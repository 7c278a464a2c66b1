//! Runs a request's reading on a worker thread, within the limits on load, time and memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use axum::response::Response;
use tatami::{Cancel, Dataset, Resources};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::failure::HttpError;
use crate::memory::Reservation;
use crate::source::Served;
use crate::{App, Options};

const SPARE_WORKER_PAUSE: Duration = Duration::from_millis(2);

/// Counts the requests that are running or queued.
pub struct Admission {
    places: Arc<Semaphore>,
    capacity: usize,
    threads: usize,
    working: AtomicUsize,
    shed: AtomicU64,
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
        Self { places: Semaphore::new(capacity).into(), capacity, threads, working: 0.into(), shed: 0.into() }
    }

    pub fn in_flight(&self) -> usize {
        self.capacity - self.places.available_permits()
    }

    /// How many threads no request needs.
    pub fn idle_threads(&self) -> usize {
        self.threads.saturating_sub(self.in_flight())
    }

    /// How many requests were refused for want of a place.
    pub fn shed(&self) -> u64 {
        self.shed.load(Relaxed)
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

/// What a route does with one version of the source. The dataset is that version's, under the request's resources.
pub trait RouteHandler: Fn(&App, &Served, &Dataset) -> Result<Response, HttpError> + Send + 'static {}

impl<F: Fn(&App, &Served, &Dataset) -> Result<Response, HttpError> + Send + 'static> RouteHandler for F {}

/// A request that was admitted. It keeps its place until its job has really stopped.
struct Work<J> {
    app: Arc<App>,
    job: J,
    cancel: Cancel,
    deadline: Instant,
    _place: OwnedSemaphorePermit,
}

/// Runs `job` on one version of the source.
pub async fn run(app: Arc<App>, job: impl RouteHandler) -> Result<Response, HttpError> {
    let Ok(place) = app.admission.places.clone().try_acquire_owned() else {
        app.admission.shed.fetch_add(1, Relaxed);
        return Err(HttpError::new(StatusCode::SERVICE_UNAVAILABLE, "the server is busy"));
    };
    let deadline = Instant::now() + app.options.timeout;
    let cancel = Cancel::default().with_deadline(deadline);
    let _guard = CancelOnDrop(cancel.clone());
    let work = Work { app, job, cancel, deadline, _place: place };
    tokio::time::timeout_at(deadline.into(), work.finish()).await.unwrap_or_else(|_| Err(HttpError::timed_out()))
}

impl<J: RouteHandler> Work<J> {
    /// Runs the job, and again each time that it stopped for want of memory.
    async fn finish(mut self) -> Result<Response, HttpError> {
        let mut permits = 0;
        loop {
            let reservation = self.app.pool.reservation(permits).await;
            let running = tokio::task::spawn_blocking(move || {
                let answer = self.cancel.scope(|| self.attempt(&reservation));
                (self, answer, reservation.shortfall())
            });
            match running.await {
                Ok((work, Err(_), Some(shortfall))) => (self, permits) = (work, shortfall),
                Ok((_, answer, _)) => return answer,
                Err(_panic) => return Err(HttpError::internal()),
            }
        }
    }

    fn attempt(&self, reservation: &Arc<Reservation>) -> Result<Response, HttpError> {
        let app = &*self.app;
        let _turn = app.admission.take_turn();
        self.cancel.check()?;
        let read = |served: &Served| {
            let resources =
                Resources { cancel: self.cancel.clone(), gate: Some(reservation.clone()), ..app.resources.clone() };
            (self.job)(app, served, &served.dataset.with_resources(resources))
        };
        let mut served = app.source.served()?;
        let mut answer = read(&served);
        // A purge or a replacement takes files away at once, before the next look at the source.
        while answer.as_ref().is_err_and(HttpError::is_internal) {
            app.source.look_by(self.deadline);
            let now = app.source.served()?;
            if Arc::ptr_eq(&now, &served) {
                break;
            }
            self.cancel.check()?;
            served = now;
            answer = read(&served);
        }
        answer.inspect_err(|failure| failure.log(&served.dataset))
    }
}
