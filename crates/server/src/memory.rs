//! Makes requests that need much memory take turns.
//!
//! A request runs on a small allowance. Past that it draws on a pool, and if the pool is short it stops, gives back all
//! that it holds, and runs again when there is enough. So none waits while it holds memory or a worker.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use parking_lot::Mutex;
use tatami::internal::MemoryGate;
use tatami::internal::figures::size;
use tatami::{Error, ErrorKind, Resources, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::MAX_RESPONSE_BYTES;

/// The pool's share of the memory budget, in percent.
const POOL_SHARE: usize = 25;
const MIN_ALLOWANCE: usize = 1 << 20;
/// What one permit of the pool stands for.
const PERMIT_BYTES: usize = 64 << 10;

pub struct Pool {
    free: Arc<Semaphore>,
    permits: u32,
    /// What a request may hold without the pool.
    allowance: usize,
    /// The most that a request may hold. Between the pool's size and this, it takes the whole pool.
    limit: usize,
}

/// One request's part of the pool, which it gives back when dropped.
pub struct Reservation {
    pool: Arc<Pool>,
    held: Mutex<Option<OwnedSemaphorePermit>>,
    /// The permits that it needed and could not have; 0 if there were none.
    refused: AtomicU32,
}

impl Pool {
    pub fn new(resources: &Resources, allowance: usize) -> Arc<Self> {
        let permits = u32::try_from(resources.share(POOL_SHARE).memory / PERMIT_BYTES).unwrap_or(u32::MAX).max(1);
        Arc::new(Self {
            free: Semaphore::new(permits as usize).into(),
            permits,
            allowance: allowance.max(MIN_ALLOWANCE),
            limit: resources.memory.max(MAX_RESPONSE_BYTES),
        })
    }

    /// The most that one request may reserve.
    pub fn limit(&self) -> usize {
        self.limit
    }

    /// Waits until `permits` are free.
    pub async fn reservation(self: &Arc<Self>, permits: u32) -> Arc<Reservation> {
        let held = if permits > 0 { self.free.clone().acquire_many_owned(permits).await.ok() } else { None };
        Arc::new(Reservation { pool: self.clone(), held: held.into(), refused: 0.into() })
    }
}

impl Reservation {
    /// If the pool was short, the permits to run again with: twice as many, since the request had not asked for all yet.
    pub fn shortfall(&self) -> Option<u32> {
        let refused = self.refused.load(Relaxed);
        (refused > 0).then(|| refused.saturating_mul(2).min(self.pool.permits))
    }
}

impl MemoryGate for Reservation {
    fn reserve(&self, bytes: usize) -> Result<()> {
        let pool = &self.pool;
        if bytes <= pool.allowance {
            return Ok(());
        }
        if bytes > pool.limit {
            let limit = size(pool.limit as u64);
            return Err(Error::limit(format_args!("the query needs more than the server's {limit} of memory"))
                .with_hint("use fewer or longer prefixes, or fewer facets"));
        }
        let needed = u32::try_from(bytes.div_ceil(PERMIT_BYTES)).unwrap_or(u32::MAX).min(pool.permits);
        let mut held = self.held.lock();
        let had = held.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        let lacking = needed.saturating_sub(u32::try_from(had).unwrap_or(u32::MAX));
        let Ok(more) = pool.free.clone().try_acquire_many_owned(lacking) else {
            self.refused.fetch_max(needed, Relaxed);
            return Err(Error::new(ErrorKind::Cancelled, "other requests hold the memory"));
        };
        match &mut *held {
            Some(held) => held.merge(more),
            None => *held = Some(more),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    #[tokio::test]
    async fn large_requests_take_turns_and_small_ones_pass() {
        let pool = Pool::new(&Resources { memory: 100 * MIB, ..Resources::default() }, MIB);
        let first = pool.reservation(0).await;
        let second = pool.reservation(0).await;
        first.reserve(10 * MIB).unwrap();
        first.reserve(60 * MIB).unwrap();
        second.reserve(MIB).unwrap();
        assert_eq!(second.shortfall(), None);
        assert!(second.reserve(2 * MIB).is_err());
        assert_eq!(first.reserve(101 * MIB).unwrap_err().kind(), ErrorKind::Limit);
        assert_eq!(first.shortfall(), None);

        drop(first);
        let again = pool.reservation(second.shortfall().unwrap()).await;
        assert_eq!(pool.free.available_permits(), pool.permits as usize - 4 * MIB / PERMIT_BYTES);
        again.reserve(4 * MIB).unwrap();
    }
}
