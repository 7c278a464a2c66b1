//! The server without a port, for a host that has one of its own.

use std::sync::Arc;
use std::sync::mpsc::Sender;

use axum::Router;
use axum::http::{Request, Response};
use bytes::Bytes;
use http_body_util::BodyExt;
use tatami::{Dataset, Error, Result};
use tokio::runtime::Runtime;

use crate::{App, Options, Ranker, routes};

/// Answers requests as a [`Server`](crate::Server) at the address of its options would, access rules included.
pub struct Service {
    app: Arc<App>,
    router: Router,
    runtime: Runtime,
    _watching: Sender<()>,
}

impl Service {
    /// Opens the indexes of `dataset`, and starts to follow its changes.
    pub fn new(dataset: Dataset, options: Options, ranker: Arc<dyn Ranker>) -> Result<Self> {
        let (app, runtime) = App::new(dataset, options, Some(ranker))?;
        Ok(Self { _watching: app.source.clone().watch()?, router: routes::router(app.clone()), app, runtime })
    }

    /// Waits for the answer to one request. Any number of threads may call it, but no asynchronous task.
    ///
    /// Of a body that is too long, the first [`MAX_BODY_BYTES`](crate::MAX_BODY_BYTES) and one more are enough.
    pub fn answer(&self, request: Request<Bytes>) -> Result<Response<Bytes>> {
        self.runtime.block_on(async {
            let (head, body) = routes::answer(&self.app, self.router.clone(), request).await.into_parts();
            Ok(Response::from_parts(head, body.collect().await.map_err(Error::internal)?.to_bytes()))
        })
    }
}
