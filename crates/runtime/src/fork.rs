//! Lets a process fork while its other threads work.
//!
//! A child has only the thread that forked. A lock that another thread held at that moment would stay locked for ever,
//! over data that is half changed. So whatever outlives a job, such as a cache or an open dataset, is changed only
//! under a [`delay`], and a fork waits until no thread has one. State that is held for longer than a fork should wait
//! is [`PerProcess`].

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::thread;
use std::time::{Duration, Instant};

/// Threads count their delays apart, so that they do not contend for one cache line.
const COUNTERS: usize = 64;

/// How long a fork holds new delays back before it lets them through once: a thread may be waiting for one of them.
const PATIENCE: Duration = Duration::from_millis(100);
/// How long a thread sleeps between looks at the counters. It cannot wait on a lock, which the fork might leave held.
const PAUSE: Duration = Duration::from_micros(100);

#[repr(align(128))]
struct DelayCounter(AtomicUsize);

static DELAYS: [DelayCounter; COUNTERS] = [const { DelayCounter(AtomicUsize::new(0)) }; COUNTERS];
/// How many threads are about to fork.
static FORKING: AtomicUsize = AtomicUsize::new(0);
static GENERATION: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static OWN_COUNTER: &'static AtomicUsize = {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        watch_for_forks();
        &DELAYS[NEXT.fetch_add(1, Relaxed) % COUNTERS].0
    };
    /// How many delays this thread has. Only the outermost is counted.
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

/// Keeps the process from forking for as long as it lives. It stays on its thread.
#[must_use]
pub struct Delay(PhantomData<*const ()>);

/// Makes a fork wait until the result is dropped, which should be within milliseconds.
#[inline]
pub fn delay() -> Delay {
    if DEPTH.replace(DEPTH.get() + 1) == 0 {
        let counter = OWN_COUNTER.with(|&counter| counter);
        // This thread writes its counter and then reads `FORKING`, and a fork does the reverse, so one sees the other.
        counter.fetch_add(1, SeqCst);
        while FORKING.load(SeqCst) > 0 {
            counter.fetch_sub(1, SeqCst);
            thread::sleep(PAUSE);
            counter.fetch_add(1, SeqCst);
        }
    }
    Delay(PhantomData)
}

impl Drop for Delay {
    #[inline]
    fn drop(&mut self) {
        if DEPTH.replace(DEPTH.get() - 1) == 1 {
            OWN_COUNTER.with(|counter| counter.fetch_sub(1, SeqCst));
        }
    }
}

/// A number that is greater in a child than it was in its parent.
pub fn generation() -> u64 {
    watch_for_forks();
    GENERATION.load(Relaxed)
}

fn watch_for_forks() {
    // A `Once` is itself a lock that a fork could leave held.
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    if !IS_WATCHING.load(Relaxed) && !IS_WATCHING.swap(true, Relaxed) {
        // SAFETY: the handlers take no arguments and do not unwind, and the child's only stores to atomics.
        unsafe { libc::pthread_atfork(Some(before_fork), Some(resume_parent), Some(start_child)) };
    }
}

extern "C" fn before_fork() {
    loop {
        FORKING.fetch_add(1, SeqCst);
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline {
            if DELAYS.iter().all(|counter| counter.0.load(SeqCst) == 0) {
                return;
            }
            thread::sleep(PAUSE);
        }
        FORKING.fetch_sub(1, SeqCst);
        thread::sleep(10 * PAUSE);
    }
}

extern "C" fn resume_parent() {
    FORKING.fetch_sub(1, SeqCst);
}

extern "C" fn start_child() {
    // A thread may have counted itself just before it saw that it had to wait.
    for counter in &DELAYS {
        counter.0.store(0, SeqCst);
    }
    FORKING.store(0, SeqCst);
    GENERATION.fetch_add(1, Relaxed);
}

/// A mutex that no thread holds, or waits for, when the process forks.
#[derive(Debug, Default)]
pub struct Mutex<T>(parking_lot::Mutex<T>);

/// The lock of a [`Mutex`].
pub struct MutexGuard<'a, T> {
    // Fields are dropped in order, so the lock goes first.
    guard: parking_lot::MutexGuard<'a, T>,
    _delay: Delay,
}

impl<T> Mutex<T> {
    /// An unlocked mutex.
    pub const fn new(value: T) -> Self {
        Self(parking_lot::Mutex::new(value))
    }

    /// Waits for the lock.
    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        let delay = delay();
        MutexGuard { guard: self.0.lock(), _delay: delay }
    }

    /// The value.
    pub fn into_inner(self) -> T {
        self.0.into_inner()
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.guard
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.guard
    }
}

/// A value that each process makes for itself. A child neither uses nor drops its parent's.
pub struct PerProcess<T>(Mutex<Option<(u64, Arc<T>)>>);

impl<T> PerProcess<T> {
    /// With no value yet.
    pub const fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// This process's value, which is made on first use.
    pub fn get(&self, make: impl FnOnce() -> T) -> Arc<T> {
        let mut slot = self.0.lock();
        let now = generation();
        std::mem::forget(slot.take_if(|(made_in, _)| *made_in != now));
        slot.get_or_insert_with(|| (now, Arc::new(make()))).1.clone()
    }
}

impl<T> Default for PerProcess<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        std::mem::forget(self.0.0.get_mut().take_if(|(made_in, _)| *made_in != generation()));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    /// Whether `check` holds in a forked child.
    fn holds_in_child(check: impl FnOnce() -> bool) -> bool {
        let mut status = 0;
        // SAFETY: the child runs only `check` and exits, and `status` outlives the wait.
        unsafe {
            match libc::fork() {
                0 => libc::_exit(i32::from(!check())),
                child => libc::waitpid(child, &raw mut status, 0) == child && status == 0,
            }
        }
    }

    #[test]
    fn a_fork_waits_for_a_change_that_waits_for_another_thread() {
        let pair = Mutex::new([0, 0]);
        let (started, has_started) = mpsc::channel();
        thread::scope(|scope| {
            scope.spawn(|| {
                let mut pair = pair.lock();
                pair[0] = 1;
                started.send(()).unwrap();
                thread::sleep(Duration::from_millis(20));
                pair[1] = thread::spawn(|| *Mutex::new(1).lock()).join().unwrap();
            });
            has_started.recv().unwrap();
            assert!(holds_in_child(|| pair.0.try_lock().is_some_and(|pair| *pair == [1, 1])));
        });
    }

    #[test]
    fn a_child_makes_its_own_value() {
        let value = PerProcess::new();
        assert_eq!(*value.get(|| 1), 1);
        assert!(holds_in_child(|| *value.get(|| 2) == 2));
        assert_eq!(*value.get(|| 3), 1);
    }
}
