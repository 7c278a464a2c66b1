//! tatami's errors as ordinary Python exceptions.

use pyo3::create_exception;
use pyo3::exceptions::{
    PyBrokenPipeError, PyFileExistsError, PyFileNotFoundError, PyOSError, PyRuntimeError, PyValueError,
};
use pyo3::prelude::*;
use tatami::{Error, ErrorKind};

create_exception!(tatami, InputError, PyValueError, "An input holds something that cannot be read or stored.");
create_exception!(tatami, LimitError, PyValueError, "A stated limit was passed.");
create_exception!(tatami, CorruptError, PyOSError, "Stored bytes are damaged, or changed while they were open.");
create_exception!(tatami, CommitUnknownError, PyOSError, "A commit may or may not have been applied.");

pub fn raise(error: impl Into<Error>) -> PyErr {
    let error = error.into();
    let text = error.to_string();
    match error.kind() {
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
