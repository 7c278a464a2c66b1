//! The threads and connections that serve S3, started on first use.
//!
//! Requests run on a runtime of their own, and the caller waits on a plain channel. That works from any thread, also
//! one of another runtime. A forked child has none of its parent's threads, and must not share its sockets, so each
//! process starts its own session and never touches an inherited one.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::{BackoffConfig, Certificate, ClientOptions, RetryConfig};
use parking_lot::Mutex;
use reqwest::header::{HeaderMap, HeaderValue, IF_NONE_MATCH};
use tatami_runtime::{Cancel, Error, Resources, Result};
use tokio::runtime::Runtime;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::task::AbortHandle;

use super::settings::Settings;

/// A request that gets no byte for this long has failed.
const STALL: Duration = Duration::from_secs(60);
/// The same wait also runs while a body is sent, which can take this long on a slow line.
const UPLOAD_STALL: Duration = Duration::from_secs(600);
const RETRIES: usize = 7;
/// How many reads the process has in flight. Each takes a descriptor.
const CONNECTIONS: usize = 128;
/// How often a waiting caller looks whether its job was cancelled.
const TICK: Duration = Duration::from_millis(50);

/// Which requests a client is for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Purpose {
    General,
    /// Sending a large body.
    Upload,
    /// Completing a multipart upload only if the key is free, for which `object_store` has no option.
    CompleteIfAbsent,
}

pub(super) struct Session {
    process: u32,
    runtime: Runtime,
    clients: Mutex<BTreeMap<(Arc<Settings>, Purpose), AmazonS3>>,
    connections: Semaphore,
}

impl Session {
    pub(super) fn current() -> Result<&'static Self> {
        static CURRENT: Mutex<Option<&'static Session>> = Mutex::new(None);
        let process = std::process::id();
        let mut current = CURRENT.lock();
        if let Some(session) = current.filter(|session| session.process == process) {
            return Ok(session);
        }
        // This fails only if the program around us has chosen a provider already.
        #[expect(deprecated, reason = "the other provider needs a long C build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let threads = Resources::default().threads.min(8);
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(threads)
            .thread_name("tatami-s3")
            .enable_all()
            .build()?;
        let session = Self { process, runtime, clients: Mutex::default(), connections: Semaphore::new(CONNECTIONS) };
        Ok(current.insert(Box::leak(Box::new(session))))
    }

    /// Waits until another read may start. Its place is free again when the result is dropped.
    pub(super) async fn connection(&self) -> Option<SemaphorePermit<'_>> {
        self.connections.acquire().await.ok()
    }

    pub(super) fn client(&self, settings: &Arc<Settings>, purpose: Purpose) -> Result<AmazonS3> {
        // Clients share a role's credentials, which are then fetched once, and with none of their special headers.
        let general = (purpose != Purpose::General).then(|| self.client(settings, Purpose::General)).transpose()?;
        let key = (settings.clone(), purpose);
        let mut clients = self.clients.lock();
        if let Some(client) = clients.get(&key) {
            return Ok(client.clone());
        }
        let client = connect(settings, purpose, general)?;
        Ok(clients.entry(key).or_insert(client).clone())
    }

    pub(super) fn start<T: Send + 'static>(
        &self,
        request: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Pending<T> {
        let (sender, reply) = mpsc::sync_channel(1);
        let task = self.runtime.spawn(async move { drop(sender.send(request.await)) });
        Pending { reply, task: task.abort_handle() }
    }
}

/// A request under way, which stops if this is dropped.
pub(super) struct Pending<T> {
    reply: mpsc::Receiver<Result<T>>,
    task: AbortHandle,
}

impl<T> Pending<T> {
    pub(super) fn wait(self) -> Result<T> {
        self.reply.recv().unwrap_or_else(|_| Err(panicked()))
    }

    /// Gives the request up if it is slow, and the job of this thread has been cancelled.
    pub(super) fn wait_unless_cancelled(self) -> Result<T> {
        loop {
            match self.reply.recv_timeout(TICK) {
                Err(RecvTimeoutError::Timeout) => Cancel::check_current()?,
                reply => return reply.unwrap_or_else(|_| Err(panicked())),
            }
        }
    }
}

fn panicked() -> Error {
    Error::internal("an S3 request panicked")
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}

fn connect(settings: &Settings, purpose: Purpose, general: Option<AmazonS3>) -> Result<AmazonS3> {
    let stall = if purpose == Purpose::Upload { UPLOAD_STALL } else { STALL };
    let backoff = BackoffConfig { max_backoff: Duration::from_secs(5), ..BackoffConfig::default() };
    let mut builder =
        AmazonS3Builder::new().with_retry(RetryConfig { backoff, max_retries: RETRIES, retry_timeout: 3 * stall });
    let mut options = ClientOptions::new().with_timeout_disabled().with_read_timeout(stall);
    for (name, value) in &settings.0 {
        match name.parse() {
            Ok(AmazonS3ConfigKey::Client(key)) => options = options.with_config(key, value),
            Ok(key) => builder = builder.with_config(key, value),
            Err(_) => {}
        }
    }
    if let Some(path) = settings.0.get("aws_ca_bundle") {
        let pem = std::fs::read(path).map_err(|error| Error::input(error).at(path).at("AWS_CA_BUNDLE"))?;
        let certificates = Certificate::from_pem_bundle(&pem).map_err(|error| super::failure(error).at(path))?;
        options = certificates.into_iter().fold(options, ClientOptions::with_root_certificate);
    }
    if let Some(general) = general {
        builder = builder.with_credentials(general.credentials().clone());
    }
    if purpose == Purpose::CompleteIfAbsent {
        options = options.with_default_headers(HeaderMap::from_iter([(IF_NONE_MATCH, HeaderValue::from_static("*"))]));
    }
    builder.with_client_options(options).build().map_err(super::failure)
}
