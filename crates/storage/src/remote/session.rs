//! The threads and connections that serve remote stores, started on first use.
//!
//! Requests run on a runtime of their own, and the caller waits on a plain channel. That works from any thread, also
//! one of another runtime. A forked child has none of its parent's threads, and must not share its sockets, so each
//! process starts its own session and never touches an inherited one.

use std::any::{Any, TypeId};
use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use tatami_runtime::fork::Mutex;
use tatami_runtime::{Cancel, Error, Resources, Result};
use tokio::runtime::Runtime;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::task::AbortHandle;

use super::{Transport, TransportOptions};

/// How many reads the process has in flight. Each takes a descriptor.
const CONNECTIONS: usize = 128;
/// How often a waiting caller looks whether its job was cancelled.
const TICK: Duration = Duration::from_millis(50);
/// The least time between two notes about waiting.
const NOTE_INTERVAL: Duration = Duration::from_secs(30);

static RESOURCES: OnceLock<Resources> = OnceLock::new();

/// Tells remote stores where to keep a file that must be downloaded whole, and whom to tell when a server makes them
/// wait. Open files outlive jobs, so this holds for the process, and only the first call counts.
pub fn set_remote_resources(resources: &Resources) {
    RESOURCES.get_or_init(|| resources.clone());
}

tokio::task_local! {
    static ABANDONED: Arc<AtomicBool>;
}

/// Whether the job that started the current request was cancelled, so that it should not be tried again.
pub(super) fn is_abandoned() -> bool {
    ABANDONED.try_with(|abandoned| abandoned.load(Relaxed)).unwrap_or(false)
}

pub(crate) struct RemoteSession {
    process: u32,
    runtime: Runtime,
    connections: Semaphore,
    transports: Mutex<BTreeMap<TransportOptions, Transport>>,
    states: Mutex<BTreeMap<TypeId, Arc<dyn Any + Send + Sync>>>,
    last_note: Mutex<Option<Instant>>,
}

impl RemoteSession {
    pub(crate) fn current() -> Result<&'static Self> {
        static CURRENT: Mutex<Option<&'static RemoteSession>> = Mutex::new(None);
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
            .thread_name("tatami-remote")
            .enable_all()
            .build()?;
        let session = Self {
            process,
            runtime,
            connections: Semaphore::new(CONNECTIONS),
            transports: Mutex::default(),
            states: Mutex::default(),
            last_note: Mutex::default(),
        };
        Ok(current.insert(Box::leak(Box::new(session))))
    }

    /// Waits until another read may start. Its place is free again when the result is dropped.
    pub(crate) async fn connection(&self) -> Option<SemaphorePermit<'_>> {
        self.connections.acquire().await.ok()
    }

    pub(crate) fn transport(&self, options: &TransportOptions) -> Transport {
        self.transports.lock().entry(options.clone()).or_insert_with(|| Transport::new(options.clone())).clone()
    }

    /// The process's one value of a type: what a kind of store keeps between requests.
    pub(crate) fn state<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let state = self.states.lock().entry(TypeId::of::<T>()).or_insert_with(|| Arc::<T>::default()).clone();
        state.downcast().unwrap_or_default()
    }

    pub(crate) fn resources(&self) -> Resources {
        RESOURCES.get().cloned().unwrap_or_default()
    }

    /// Many requests wait at once, and one note is enough for all.
    pub(crate) fn announce_wait(&self, message: impl Display) {
        let mut last = self.last_note.lock();
        if last.is_none_or(|last| last.elapsed() > NOTE_INTERVAL) {
            *last = Some(Instant::now());
            self.resources().note(message);
        }
    }

    pub(crate) fn start<T: Send + 'static>(
        request: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<PendingRequest<T>> {
        let (sender, reply) = mpsc::sync_channel(1);
        let abandoned = Arc::<AtomicBool>::default();
        let request = ABANDONED.scope(abandoned.clone(), request);
        let task = Self::current()?.runtime.spawn(async move { drop(sender.send(request.await)) });
        Ok(PendingRequest { reply, task: task.abort_handle(), abandoned })
    }

    /// Runs a request that changes nothing, and so can be given up at any moment.
    pub(crate) fn ask<T: Send + 'static>(request: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
        Self::start(request)?.wait_unless_cancelled()
    }
}

/// A request under way, which stops if this is dropped.
pub(crate) struct PendingRequest<T> {
    reply: mpsc::Receiver<Result<T>>,
    task: AbortHandle,
    abandoned: Arc<AtomicBool>,
}

impl<T> PendingRequest<T> {
    /// Waits for the outcome of the current try, even if the job of this thread is cancelled.
    pub(crate) fn wait(self) -> Result<T> {
        loop {
            match self.reply.recv_timeout(TICK) {
                Err(RecvTimeoutError::Timeout) => self.abandoned.store(Cancel::check_current().is_err(), Relaxed),
                reply => return reply.unwrap_or_else(|_| Err(panicked())),
            }
        }
    }

    /// Gives the request up if it is slow, and the job of this thread has been cancelled.
    pub(crate) fn wait_unless_cancelled(self) -> Result<T> {
        loop {
            match self.reply.recv_timeout(TICK) {
                Err(RecvTimeoutError::Timeout) => Cancel::check_current()?,
                reply => return reply.unwrap_or_else(|_| Err(panicked())),
            }
        }
    }
}

fn panicked() -> Error {
    Error::internal("a request to a remote store panicked")
}

impl<T> Drop for PendingRequest<T> {
    fn drop(&mut self) {
        self.task.abort();
    }
}
