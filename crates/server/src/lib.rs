//! Serves a file, a glob or a collection over HTTP: a JSON API and a search page.
//!
//! ```no_run
//! use tatami_server::{Options, Server};
//!
//! # fn main() -> tatami::Result<()> {
//! let server = Server::bind(tatami::open("pages.tatami")?, Options::default())?;
//! println!("http://{}", server.address());
//! server.run()
//! # }
//! ```

mod access;
mod body;
mod clients;
mod failure;
mod listener;
mod memory;
mod metrics;
mod options;
mod parameters;
mod ranker;
mod routes;
mod service;
mod socket;
mod source;
mod work;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tatami::internal::{message, option};
use tatami::{Dataset, Error, Place, Resources, Result};
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Notify;

pub use axum::http;
pub use options::{
    MAX_BATCH_SEARCHES, MAX_BODY_BYTES, MAX_FILTER_BYTES, MAX_GET_ROWS, MAX_OFFSET, MAX_QUERY_BYTES, MAX_REQUEST_BYTES,
    MAX_RESPONSE_BYTES, MAX_TEXT_SEARCH_BYTES, MAX_TEXT_SEARCHES, Options,
};
pub use ranker::Ranker;
pub use service::Service;

use access::Access;
use clients::ClientRegistry;
use memory::Pool;
use metrics::Metrics;
use source::WatchedSource;
use work::Admission;

/// Spare workers let quick requests pass slow ones.
const WORKERS_PER_THREAD: usize = 4;
/// Workers mostly wait when the files are on S3, or other machines rank.
const REMOTE_WORKERS: usize = 64;
/// The share of the memory budget that the workers divide, in percent. The rest is for indexes, large
/// requests and connections.
const WORKERS_SHARE: usize = 10;
/// With less, a scan of S3 would mostly wait.
const MIN_WORKER_BYTES: usize = 16 << 20;
/// Moving bytes takes a small part of a request's time.
const THREADS_PER_NETWORK_THREAD: usize = 4;

/// A server that holds its port, and answers once it is [run](Server::run).
pub struct Server {
    app: Arc<App>,
    listener: TcpListener,
    address: SocketAddr,
    runtime: Runtime,
    stopper: Stopper,
}

/// Tells a server to finish the requests that it has, and return.
#[derive(Clone, Default)]
pub struct Stopper(Arc<Notify>);

/// What all requests share.
struct App {
    options: Options,
    /// Those of one request.
    resources: Resources,
    source: Arc<WatchedSource>,
    access: Access,
    admission: Admission,
    pool: Arc<Pool>,
    clients: Arc<ClientRegistry>,
    metrics: Metrics,
    ranker: Option<Arc<dyn Ranker>>,
}

impl App {
    /// It comes with the threads that it is to run on.
    fn new(dataset: Dataset, options: Options, ranker: Option<Arc<dyn Ranker>>) -> Result<(Arc<Self>, Runtime)> {
        let resources = dataset.resources().clone();
        let mostly_waits = dataset.location().is_remote() || ranker.is_some();
        options.check(resources.wording())?;
        let access = Access::new(&options, resources.wording())?;
        let clients = ClientRegistry::new(&resources)?;
        let source = WatchedSource::new(dataset, &options, ranker.clone())?;
        let workers = (resources.threads * WORKERS_PER_THREAD).max(if mostly_waits { REMOTE_WORKERS } else { 1 });
        let runtime = Builder::new_multi_thread()
            .worker_threads(resources.threads.div_ceil(THREADS_PER_NETWORK_THREAD).max(1))
            .max_blocking_threads(workers)
            .enable_all()
            .build()?;
        let admission = Admission::new(&options, resources.threads);
        let metrics = Metrics::new();
        let worker_bytes = resources.share(WORKERS_SHARE).memory / workers;
        let pool = Pool::new(&resources, worker_bytes);
        let resources = Resources { threads: 1, memory: worker_bytes.max(MIN_WORKER_BYTES), ..resources };
        Ok((Self { options, resources, source, access, admission, pool, clients, metrics, ranker }.into(), runtime))
    }
}

impl Server {
    /// Opens the indexes of `dataset`, and takes the port. It works within the dataset's threads and memory.
    pub fn bind(dataset: Dataset, options: Options) -> Result<Self> {
        let wanted = options.address;
        let (app, runtime) = App::new(dataset, options, None)?;
        let listener = runtime.block_on(async { listener::bind(wanted) }).map_err(|error| {
            Error::from(error)
                .at(Place::other(wanted))
                .with_hint(message![option("addr"), " names another address"])
                .and_hint("port 0 picks a free one")
        })?;
        Ok(Self { app, address: listener.local_addr()?, listener, runtime, stopper: Stopper::default() })
    }

    /// Where it listens. With port 0 in the options, this has the port that the system chose.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// A way to stop it from another thread.
    pub fn stopper(&self) -> Stopper {
        self.stopper.clone()
    }

    /// Answers requests until it is stopped.
    pub fn run(self) -> Result<()> {
        let Self { app, listener, runtime, stopper, .. } = self;
        let _watching = app.source.clone().watch()?;
        let serving = runtime.spawn(listener::serve(listener, app, stopper));
        let outcome = runtime.block_on(serving).map_err(Error::internal);
        runtime.shutdown_timeout(Duration::from_secs(1));
        outcome
    }
}

impl Stopper {
    /// Returns at once; [`Server::run`] returns when the last request is answered.
    pub fn stop(&self) {
        self.0.notify_one();
    }
}
