//! tatami's errors as ordinary Python exceptions.

use pyo3::create_exception;
use pyo3::exceptions::{
    PyBrokenPipeError, PyFileExistsError, PyFileNotFoundError, PyOSError, PyRuntimeError, PyValueError,
};
use pyo3::prelude::*;
use tatami::{Error, ErrorKind};

use crate::wording::PythonWording;

create_exception!(tatami, InputError, PyValueError, "An input holds something that cannot be read or stored.");
create_exception!(tatami, LimitError, PyValueError, "A stated limit was passed.");
create_exception!(tatami, CorruptError, PyOSError, "Stored bytes are damaged, or changed while they were open.");
create_exception!(tatami, CommitUnknownError, PyOSError, "A commit may or may not have been applied.");

/// The exception for `error`, with its parts as attributes.
pub fn raise(error: impl Into<Error>) -> PyErr {
    let error = error.into();
    let text = error.spell(&PythonWording);
    let exception = exception_of(error.kind(), text.to_string());
    let described = Python::attach(|py| {
        let value = exception.value(py);
        value.setattr("file", error.file())?;
        value.setattr("line", error.line())?;
        value.setattr("record", error.record())?;
        value.setattr("column", error.column())?;
        value.setattr("cause", error.cause().spell(&PythonWording))?;
        value.setattr("hint", text.hint)
    });
    described.err().unwrap_or(exception)
}

fn exception_of(kind: ErrorKind, text: String) -> PyErr {
    match kind {
        ErrorKind::Usage => PyValueError::new_err(text),
        ErrorKind::Input => InputError::new_err(text),
        ErrorKind::Limit => LimitError::new_err(text),
        ErrorKind::Corrupt => CorruptError::new_err(text),
        ErrorKind::CommitUnknown => CommitUnknownError::new_err(text),
        ErrorKind::NotFound => PyFileNotFoundError::new_err(text),
        ErrorKind::AlreadyExists => PyFileExistsError::new_err(text),
        ErrorKind::BrokenPipe => PyBrokenPipeError::new_err(text),
        ErrorKind::Io => PyOSError::new_err(text),
        _ => PyRuntimeError::new_err(text),
    }
}
