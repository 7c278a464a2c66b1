//! Runs a request's reading on a worker thread, within the limits on load and time.

use std::sync::Arc;
use std::time::Instant;

use axum::http::StatusCode;
use axum::response::Response;
use tatami::{Cancel, Dataset, Resources};
use tokio::sync::Semaphore;

use crate::failure::Failure;
use crate::{App, Options};

/// Counts the requests that are running or queued.
pub struct Admission {
    places: Arc<Semaphore>,
    capacity: usize,
}

impl Admission {
    pub fn new(options: &Options) -> Self {
        let capacity = options.max_in_flight.min(Semaphore::MAX_PERMITS);
        Self { places: Semaphore::new(capacity).into(), capacity }
    }

    pub fn in_flight(&self) -> usize {
        self.capacity - self.places.available_permits()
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
    job: impl FnOnce(&App, &Dataset) -> Result<Response, Failure> + Send + 'static,
) -> Result<Response, Failure> {
    let Ok(place) = app.admission.places.clone().try_acquire_owned() else {
        return Err(Failure::new(StatusCode::SERVICE_UNAVAILABLE, "the server is busy"));
    };
    let deadline = Instant::now() + app.options.timeout;
    let cancel = Cancel::default().with_deadline(deadline);
    let _guard = CancelOnDrop(cancel.clone());
    let running = tokio::task::spawn_blocking(move || {
        let _place = place;
        cancel.check()?;
        let dataset =
            app.source.served().dataset.with_resources(Resources { threads: 1, cancel, ..app.resources.clone() });
        job(&app, &dataset).map_err(|failure| failure.concealed(&dataset))
    });
    match tokio::time::timeout_at(deadline.into(), running).await {
        Ok(Ok(answer)) => answer,
        Ok(Err(_panic)) => Err(Failure::internal()),
        Err(_elapsed) => Err(Failure::timed_out()),
    }
}
