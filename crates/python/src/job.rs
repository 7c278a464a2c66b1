//! Runs work without the GIL, while the calling thread watches for Ctrl-C and draws progress.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use pyo3::prelude::*;
use tatami::{Cancel, Error, Progress, Resources, Result, Unit};

use crate::error::raise;

/// How often Ctrl-C is looked for and the bar is drawn: sooner than a person notices.
const TICK: Duration = Duration::from_millis(50);
/// As much as a main thread has: SQL plans and nested types recurse.
const STACK_BYTES: usize = 8 << 20;

/// For work that ends within milliseconds, which starting a thread would slow.
pub fn quick<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    py.detach(work).map_err(raise)
}

/// For work of any length. Python runs signal handlers only on its main thread, so the work goes to another.
pub fn watched<T: Send>(
    py: Python<'_>,
    resources: &Resources,
    work: impl FnOnce(&Resources) -> Result<T> + Send,
) -> PyResult<T> {
    let board = Arc::new(ProgressBoard::default());
    let resources = Resources { cancel: Cancel::default(), progress: Some(board.clone()), ..resources.clone() };
    watch(py, &resources.cancel, &board, || work(&resources))
}

/// The same, for a step of work that was given `cancel` earlier, and reports no progress.
pub fn interruptible<T: Send>(py: Python<'_>, cancel: &Cancel, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    watch(py, cancel, &ProgressBoard::default(), work)
}

fn watch<T: Send>(
    py: Python<'_>,
    cancel: &Cancel,
    board: &ProgressBoard,
    work: impl FnOnce() -> Result<T> + Send,
) -> PyResult<T> {
    let mut watcher = Watcher { py, python: None };
    let outcome = thread::scope(|scope| {
        let (running, ended) = crossbeam_channel::bounded::<()>(0);
        let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || {
            let _running = running;
            cancel.scope(work)
        })?;
        let mut watching = Ok(());
        while watching.is_ok() && py.detach(|| ended.recv_timeout(TICK)).is_err_and(|error| error.is_timeout()) {
            watching = py.check_signals().and_then(|()| watcher.show(board));
        }
        if watching.is_err() {
            cancel.cancel();
        }
        let outcome = py.detach(|| worker.join()).unwrap_or_else(|_| Err(Error::internal("a worker thread panicked")));
        watching.and_then(|()| outcome.map_err(raise))
    });
    board.0.lock().stage = None;
    watcher.show(board)?;
    if let Some(python) = watcher.python {
        python.call_method0("close")?;
    }
    outcome
}

/// What the job last reported. Its threads never wait for the GIL.
#[derive(Default)]
struct ProgressBoard(Mutex<Reported>);

#[derive(Default)]
struct Reported {
    /// Its name, progress, total, and whether these are bytes.
    stage: Option<(String, u64, Option<u64>, bool)>,
    notes: Vec<String>,
}

impl Progress for ProgressBoard {
    fn begin(&self, stage: &str, total: Option<u64>, unit: Unit) {
        self.0.lock().stage = Some((stage.to_owned(), 0, total, unit == Unit::Bytes));
    }

    fn advance(&self, amount: u64) {
        if let Some((_, done, ..)) = &mut self.0.lock().stage {
            *done += amount;
        }
    }

    fn wording(&self) -> &dyn tatami::Wording {
        &crate::wording::PythonWording
    }

    fn note(&self, message: &str) {
        self.0.lock().notes.push(message.to_owned());
    }
}

struct Watcher<'py> {
    py: Python<'py>,
    python: Option<Bound<'py, PyAny>>,
}

impl Watcher<'_> {
    fn show(&mut self, board: &ProgressBoard) -> PyResult<()> {
        let (stage, notes) = {
            let mut reported = board.0.lock();
            (reported.stage.clone(), std::mem::take(&mut reported.notes))
        };
        if self.python.is_none() && (stage.is_some() || !notes.is_empty()) {
            self.python = Some(self.py.import("tatami._progress")?.call_method0("Watcher")?);
        }
        let Some(python) = &self.python else { return Ok(()) };
        for note in notes {
            python.call_method1("note", (note,))?;
        }
        if let Some(stage) = stage {
            python.call_method1("show", stage)?;
        }
        Ok(())
    }
}
