//! The open connections, and which to close so that slow clients cannot starve the others.
//!
//! A connection either is being served or waits for its client: to read an answer, or to send a request. When
//! connections or memory run short, those that have waited longest go.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;
use tatami::{Resources, Result};
use tokio::task::AbortHandle;

use crate::{MAX_BODY_BYTES, MAX_REQUEST_BYTES, MAX_RESPONSE_BYTES};

const MAX_CONNECTIONS: usize = 4096;
/// The share of the memory budget for connections, in percent, and what each takes: its task and hyper's buffers.
const CONNECTIONS_SHARE: usize = 20;
const CONNECTION_BYTES: usize = 24 << 10;
/// hyper's first buffer holds a request of this size. A longer one makes it grow, and the connection keeps that buffer.
const SHORT_REQUEST_BYTES: usize = 8 << 10;
/// The share of the memory budget for such buffers, in percent, and how large one can get by doubling, with a body.
const LONG_REQUESTS_SHARE: usize = 10;
const LONG_REQUEST_BYTES: usize = 2 * MAX_REQUEST_BYTES + MAX_BODY_BYTES;
/// The share of the memory budget for answers that their clients have yet to read, in percent.
const UNSENT_SHARE: usize = 15;
/// Later than any time.
const BEING_SERVED: u64 = u64::MAX;

pub struct ClientRegistry {
    max_connections: usize,
    max_long: usize,
    max_unsent: usize,
    started: Instant,
    next_id: AtomicU64,
    open: Mutex<HashMap<u64, (Arc<Activity>, AbortHandle)>>,
}

#[derive(Default)]
struct Activity {
    /// In microseconds from the start.
    waiting_since: AtomicU64,
    unsent: AtomicUsize,
    /// The bytes read since the last whole request.
    received: AtomicUsize,
    /// Whether it has sent a long request.
    is_long: AtomicBool,
}

/// One connection's place among the others, which it gives up when dropped.
pub struct ConnectedClient {
    id: u64,
    clients: Arc<ClientRegistry>,
    activity: Arc<Activity>,
}

/// A large answer, counted until the last of it is written.
struct Unsent(Bytes, Arc<Activity>);

impl ClientRegistry {
    pub fn new(resources: &Resources) -> Result<Arc<Self>> {
        // Half of the descriptors stay free for data files.
        let descriptors = rlimit::increase_nofile_limit(2 * MAX_CONNECTIONS as u64)?;
        let by_descriptors = usize::try_from(descriptors / 2).unwrap_or(usize::MAX);
        let by_memory = (resources.share(CONNECTIONS_SHARE).memory / CONNECTION_BYTES).max(1);
        Ok(Arc::new(Self {
            max_connections: MAX_CONNECTIONS.min(by_descriptors).min(by_memory),
            max_long: (resources.share(LONG_REQUESTS_SHARE).memory / LONG_REQUEST_BYTES).max(1),
            max_unsent: resources.share(UNSENT_SHARE).memory.max(MAX_RESPONSE_BYTES),
            started: Instant::now(),
            next_id: AtomicU64::new(0),
            open: Mutex::default(),
        }))
    }

    pub fn count(&self) -> usize {
        self.open.lock().len()
    }

    /// Runs a new connection, unless there is no room and every other one is being served.
    pub fn admit<F: Future<Output = ()> + Send + 'static>(self: &Arc<Self>, serve: impl FnOnce(ConnectedClient) -> F) {
        let mut open = self.open.lock();
        if open.len() >= self.max_connections {
            let waits = open.iter().map(|(&id, (activity, _))| (activity.waiting_since.load(Relaxed), id));
            let longest = waits.min().filter(|&(since, _)| since != BEING_SERVED);
            let Some((_, task)) = longest.and_then(|(_, id)| open.remove(&id)) else { return };
            task.abort();
        }
        let activity = Arc::new(Activity { waiting_since: self.now().into(), ..Activity::default() });
        let id = self.next_id.fetch_add(1, Relaxed);
        let task = tokio::spawn(serve(ConnectedClient { id, clients: self.clone(), activity: activity.clone() }));
        open.insert(id, (activity, task.abort_handle()));
    }

    /// Closes the connections that have waited for longer than `patience`.
    pub fn close_overdue(&self, patience: Duration) {
        let cutoff = self.now().saturating_sub(micros(patience));
        let is_overdue = |activity: &Activity| activity.waiting_since.load(Relaxed) < cutoff;
        self.open.lock().extract_if(|_, (activity, _)| is_overdue(activity)).for_each(|(_, (_, task))| task.abort());
    }

    fn free_unsent(&self) {
        let mut open = self.open.lock();
        let holders = open.iter().map(|(&id, (it, _))| (it.waiting_since.load(Relaxed), id, it.unsent.load(Relaxed)));
        let mut holders: Vec<_> = holders.filter(|&(_, _, unsent)| unsent > 0).collect();
        holders.sort_unstable();
        let mut held = 0;
        for (_, id, unsent) in holders.into_iter().rev() {
            held += unsent;
            if held > self.max_unsent
                && let Some((_, task)) = open.remove(&id)
            {
                task.abort();
            }
        }
    }

    /// Closes connections that have sent a long request, until there is room for one more.
    fn free_long(&self) {
        let mut open = self.open.lock();
        let long = open.iter().filter(|(_, (activity, _))| activity.is_long.load(Relaxed));
        let mut waits: Vec<_> = long.map(|(&id, (activity, _))| (activity.waiting_since.load(Relaxed), id)).collect();
        waits.sort_unstable();
        waits.truncate((waits.len() + 1).saturating_sub(self.max_long));
        for (since, id) in waits {
            if since != BEING_SERVED
                && let Some((_, task)) = open.remove(&id)
            {
                task.abort();
            }
        }
    }

    fn now(&self) -> u64 {
        micros(self.started.elapsed())
    }
}

fn micros(duration: Duration) -> u64 {
    duration.as_micros().try_into().unwrap_or(u64::MAX)
}

impl ConnectedClient {
    pub fn count_read(&self, bytes: usize) {
        self.activity.received.fetch_add(bytes, Relaxed);
    }

    /// Makes room if the next read is the first to need a larger buffer, and says whether it is.
    pub fn make_room_to_read(&self) -> bool {
        let Activity { received, is_long, .. } = &*self.activity;
        let grows = received.load(Relaxed) >= SHORT_REQUEST_BYTES && !is_long.load(Relaxed);
        if grows {
            self.clients.free_long();
            is_long.store(true, Relaxed);
        }
        grows
    }

    pub fn begin_request(&self) {
        self.activity.received.store(0, Relaxed);
        self.activity.waiting_since.store(BEING_SERVED, Relaxed);
    }

    pub fn end_request(&self) {
        self.activity.waiting_since.store(self.clients.now(), Relaxed);
    }

    /// Counts `answer` against the memory for unread answers.
    pub fn hold(&self, answer: Bytes) -> Bytes {
        self.activity.unsent.fetch_add(answer.len(), Relaxed);
        self.clients.free_unsent();
        Bytes::from_owner(Unsent(answer, self.activity.clone()))
    }
}

impl Drop for ConnectedClient {
    fn drop(&mut self) {
        self.clients.open.lock().remove(&self.id);
    }
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Unsent {
    fn drop(&mut self) {
        self.1.unsent.fetch_sub(self.0.len(), Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Admits connections in turn, each after `act`, and says which are still open.
    async fn survivors(
        max_connections: usize,
        count: u64,
        act: impl Fn(&ConnectedClient) -> Option<Bytes>,
    ) -> Vec<u64> {
        let mut clients = ClientRegistry::new(&Resources::default()).unwrap();
        let limits = Arc::get_mut(&mut clients).unwrap();
        limits.max_connections = max_connections;
        limits.max_long = 2;
        limits.max_unsent = 250;
        for _ in 0..count {
            let (sender, receiver) = tokio::sync::oneshot::channel();
            clients.admit(|client| async move {
                let _ = sender.send(client);
                std::future::pending().await
            });
            std::mem::forget(receiver.await.map(|client| (act(&client), client)));
        }
        let mut open: Vec<u64> = clients.open.lock().keys().copied().collect();
        open.sort_unstable();
        open
    }

    #[tokio::test]
    async fn a_new_connection_displaces_the_one_that_has_waited_longest() {
        let serve_the_first = |client: &ConnectedClient| {
            if client.id == 0 {
                client.begin_request();
            }
            None
        };
        assert_eq!(survivors(3, 6, serve_the_first).await, [0, 4, 5]);
    }

    #[tokio::test]
    async fn long_requests_displace_only_each_other() {
        let send = |client: &ConnectedClient| {
            client.count_read(if client.id.is_multiple_of(2) { SHORT_REQUEST_BYTES } else { 100 });
            client.make_room_to_read();
            None
        };
        assert_eq!(survivors(100, 7, send).await, [1, 3, 4, 5, 6]);
    }

    #[tokio::test]
    async fn the_oldest_unread_answers_give_way_to_new_ones() {
        let hold_even =
            |client: &ConnectedClient| client.id.is_multiple_of(2).then(|| client.hold(vec![0; 100].into()));
        assert_eq!(survivors(100, 7, hold_even).await, [1, 3, 4, 5, 6]);
    }
}
