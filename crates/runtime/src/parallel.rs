//! Parallel work whose results keep their order.
//!
//! Threads belong to a job and end with it. A process-wide pool would not survive a fork.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use crossbeam_channel::{Receiver, Sender};

use crate::fork::{self, Mutex};
use crate::{Cancel, Error, Resources, Result};

type QueuedTask = Box<dyn FnOnce() + Send>;

/// Runs tasks on worker threads, and hands their results back in the order given.
pub struct Pipeline<T> {
    threads: usize,
    cancel: Cancel,
    sender: Option<Sender<QueuedTask>>,
    receiver: Receiver<QueuedTask>,
    workers: Vec<JoinHandle<()>>,
    /// The [`fork::generation`] in which the workers were started.
    generation: u64,
    results: VecDeque<Receiver<Result<T>>>,
}

impl<T: Send + 'static> Pipeline<T> {
    /// A pipeline with no threads yet: they start once tasks queue up.
    pub fn new(resources: &Resources) -> Self {
        let (sender, receiver) = crossbeam_channel::unbounded();
        Self {
            threads: resources.threads,
            cancel: resources.cancel.clone(),
            sender: Some(sender),
            receiver,
            workers: Vec::new(),
            generation: 0,
            results: VecDeque::new(),
        }
    }

    /// Queues a task. The caller bounds memory, by calling [`Pipeline::pop`] while [`Pipeline::is_full`].
    pub fn push(&mut self, task: impl FnOnce() -> Result<T> + Send + 'static) {
        let (done, result) = crossbeam_channel::bounded(1);
        let cancel = self.cancel.clone();
        self.results.push_back(result);
        if self.has_lost_its_workers() {
            return;
        }
        if let Some(sender) = &self.sender {
            let run = move || {
                let result = cancel.check().and_then(|()| cancel.scope(task));
                // Nobody waits for the result if the pipeline was dropped.
                let _ = done.send(result);
            };
            let _ = sender.send(Box::new(run));
        }
        if self.threads > 1 && self.results.len() > 1 && self.workers.len() < self.threads {
            let tasks = self.receiver.clone();
            self.generation = fork::generation();
            // If the system has no thread to give, `pop` runs the tasks.
            self.workers.extend(thread::Builder::new().spawn(move || tasks.iter().for_each(|task| task())));
        }
    }

    /// Whether enough tasks are queued to keep every thread busy.
    pub fn is_full(&self) -> bool {
        self.results.len() >= if self.threads > 1 { 2 * self.threads } else { 1 }
    }

    /// How many results have not been popped.
    pub fn len(&self) -> usize {
        self.results.len()
    }

    /// Whether every result has been popped.
    pub fn is_empty(&self) -> bool {
        self.results.is_empty()
    }

    /// Waits for the oldest task's result.
    pub fn pop(&mut self) -> Option<Result<T>> {
        let result = self.results.pop_front()?;
        if self.has_lost_its_workers() {
            std::mem::forget(result);
            let error = Error::usage("this read was under way when the process forked");
            return Some(Err(error.with_hint("start it again in the child")));
        }
        if self.workers.is_empty()
            && let Ok(task) = self.receiver.try_recv()
        {
            task();
        }
        Some(result.recv().unwrap_or_else(|_| Err(Error::internal("a worker thread panicked"))))
    }
}

impl<T> Pipeline<T> {
    /// A forked child has none of its parent's threads.
    fn has_lost_its_workers(&self) -> bool {
        !self.workers.is_empty() && self.generation != fork::generation()
    }
}

impl<T> Drop for Pipeline<T> {
    fn drop(&mut self) {
        if self.has_lost_its_workers() {
            // They cannot be joined, and may have held the channels' locks.
            std::mem::forget((
                self.sender.take(),
                std::mem::take(&mut self.workers),
                std::mem::take(&mut self.results),
            ));
            return;
        }
        self.sender = None;
        self.receiver.try_iter().for_each(drop);
        self.workers.drain(..).for_each(|worker| drop(worker.join()));
    }
}

/// Runs `first` on a thread of its own while `second` runs on this one.
///
/// This is for two waits on a network, so it does not count against [`Resources::threads`]. `first` sees this thread's
/// [cancel switch](Cancel::scope), and runs here if the system has no thread to give.
pub fn join<A: Send, B>(first: impl Fn() -> A + Sync, second: impl FnOnce() -> B) -> (A, B) {
    let cancel = Cancel::current().unwrap_or_default();
    thread::scope(|scope| {
        let thread = thread::Builder::new().spawn_scoped(scope, || cancel.scope(&first));
        let second = second();
        match thread {
            Ok(thread) => (thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), second),
            Err(_) => (first(), second),
        }
    })
}

/// The results of [`Resources::stream`]. It ends after the first error.
pub struct OrderedResults<I, T, U> {
    inputs: Option<I>,
    work: Arc<dyn Fn(T) -> Result<U> + Send + Sync>,
    pipeline: Pipeline<U>,
}

impl<I: Iterator<Item = Result<T>>, T: Send + 'static, U: Send + 'static> Iterator for OrderedResults<I, T, U> {
    type Item = Result<U>;

    fn next(&mut self) -> Option<Result<U>> {
        while !self.pipeline.is_full()
            && let Some(inputs) = &mut self.inputs
        {
            let input = inputs.next();
            if !matches!(input, Some(Ok(_))) {
                self.inputs = None;
            }
            if let Some(input) = input {
                let work = self.work.clone();
                self.pipeline.push(move || work(input?));
            }
        }
        let result = self.pipeline.pop()?;
        if result.is_err() {
            self.inputs = None;
            self.pipeline.results.clear();
        }
        Some(result)
    }
}

impl Resources {
    /// Applies `work` to a stream in parallel, a few items ahead of the consumer, in order.
    pub fn stream<I, T, U>(
        &self,
        inputs: I,
        work: impl Fn(T) -> Result<U> + Send + Sync + 'static,
    ) -> OrderedResults<I, T, U>
    where
        I: Iterator<Item = Result<T>>,
        U: Send + 'static,
    {
        OrderedResults { inputs: Some(inputs), work: Arc::new(work), pipeline: Pipeline::new(self) }
    }

    /// Applies `work`, which may borrow, to every item in parallel. The error is the earliest item's.
    pub fn map<T: Send, U: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> Result<U> + Sync,
    ) -> Result<Vec<U>> {
        let items: Vec<T> = items.into_iter().collect();
        let threads = self.threads.min(items.len());
        let run = |item| self.cancel.check().and_then(|()| self.cancel.scope(|| work(item)));
        if threads <= 1 {
            return items.into_iter().map(run).collect();
        }
        let results = Mutex::new(Vec::with_capacity(items.len()));
        let queue = Mutex::new(items.into_iter().enumerate());
        let failed = AtomicBool::new(false);
        let drain = || {
            while !failed.load(Ordering::Relaxed) {
                let Some((place, item)) = queue.lock().next() else { break };
                let result = run(item);
                failed.fetch_or(result.is_err(), Ordering::Relaxed);
                results.lock().push((place, result));
            }
        };
        thread::scope(|scope| {
            for _ in 1..threads {
                // If the system has no thread to give, the others do its part.
                let _ = thread::Builder::new().spawn_scoped(scope, drain);
            }
            drain();
        });
        let mut results = results.into_inner();
        results.sort_unstable_by_key(|&(place, _)| place);
        results.into_iter().map(|(_, result)| result).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    fn square_below_50(n: u32) -> Result<u32> {
        if n < 50 { Ok(n * n) } else { Err(Error::input(n)) }
    }

    #[test]
    fn threads_change_no_result_and_no_order() {
        let squares: Vec<u32> = (0..50).map(|n| n * n).collect();
        for threads in [1, 2, 7] {
            let resources = Resources { threads, ..Resources::default() };
            assert_eq!(resources.map(0..50, square_below_50).unwrap(), squares);
            assert_eq!(resources.map(0..90, square_below_50).unwrap_err().message(), "50");

            let mut streamed: Vec<_> = resources.stream((0..90).map(Ok), square_below_50).collect();
            assert_eq!(streamed.pop().unwrap().unwrap_err().message(), "50");
            assert_eq!(streamed.into_iter().collect::<Result<Vec<_>>>().unwrap(), squares);
        }
    }

    #[test]
    fn a_cancelled_job_stops() {
        let resources = Resources::default();
        let mut stream = resources.stream((0..).map(Ok), |n: u64| Ok(n));
        stream.next();
        resources.cancel.cancel();
        assert_eq!(stream.last().unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
    }
}
