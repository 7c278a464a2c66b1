//! The rows of a running query, taken from outside any async runtime.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::channel::oneshot;
use tatami_runtime::{Cancel, Error, Result};
use tatami_storage::Location;

/// How soon a wait for the query notices that it was cancelled. A rule of thumb.
const POLL: Duration = Duration::from_millis(20);

/// The result of a query, batch by batch. It ends after the first error.
pub struct Answer {
    pub(super) schema: SchemaRef,
    pub(super) inputs: Vec<Location>,
    /// `None` is sent at the end, so that a query that dies is not taken for one that finished.
    pub(super) batches: Option<Receiver<Result<Option<RecordBatch>>>>,
    pub(super) cancel: Cancel,
    /// Dropping it stops the query.
    pub(super) _interest: oneshot::Sender<()>,
    /// Last, so that the query has been told to stop before it is waited for.
    pub(super) _thread: JoinOnDrop,
}

/// Waits for a query's thread when dropped. Until it ends it holds tables, whose scratch files an exit would leave.
pub(super) struct JoinOnDrop(pub Option<JoinHandle<()>>);

impl Drop for JoinOnDrop {
    fn drop(&mut self) {
        drop(self.0.take().map(JoinHandle::join));
    }
}

impl Answer {
    /// The schema of every batch.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// The files that the query reads.
    pub fn inputs(&self) -> &[Location] {
        &self.inputs
    }
}

impl Iterator for Answer {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = receive(self.batches.as_ref()?, &self.cancel).transpose();
        if !matches!(next, Some(Ok(_))) {
            self.batches = None;
        }
        next
    }
}

pub(super) fn receive<T>(messages: &Receiver<Result<T>>, cancel: &Cancel) -> Result<T> {
    loop {
        cancel.check()?;
        match messages.recv_timeout(POLL) {
            Ok(message) => return message,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return Err(Error::internal("the query's thread panicked")),
        }
    }
}
