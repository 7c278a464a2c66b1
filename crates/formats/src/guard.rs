//! Turns the failures of other formats' libraries into errors, their panics included.

use std::cell::Cell;
use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use arrow::error::ArrowError;
use parquet::errors::ParquetError;
use tatami_runtime::{Error, Result};

thread_local! {
    static GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Keeps the panics of other formats' libraries, which become errors anyway, from also being printed.
///
/// This wraps the panic hook, which the whole process shares, so it is for the program to call and never a library.
/// Every other panic still reaches the earlier hook.
pub fn silence_caught_panics() {
    static WRAPPED: Once = Once::new();
    WRAPPED.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !GUARDED.get() {
                report(panic);
            }
        }));
    });
}

/// Runs a library that trusts its input too far. What `work` holds must not be used after an error.
pub(crate) fn without_panics<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let outer = GUARDED.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    GUARDED.set(outer);
    result.unwrap_or_else(|payload| {
        let cause = payload.downcast_ref::<String>().map(String::as_str).or_else(|| payload.downcast_ref().copied());
        Err(Error::input(format_args!("the data is damaged or not supported ({})", cause.unwrap_or("no cause given"))))
    })
}

/// Keeps the kind of a failure that came from our own reader or writer.
pub(crate) fn from_parquet(error: ParquetError) -> Error {
    let ParquetError::External(source) = error else { return Error::input(error) };
    let source = match source.downcast::<io::Error>() {
        Ok(failure) => return (*failure).into(),
        Err(source) => source,
    };
    ArrowError::ExternalError(source).into()
}
