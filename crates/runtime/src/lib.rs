//! Errors, lists of names, and the threads, memory and cancellation that a job runs under.

mod error;
pub mod fork;
mod named_options;
pub mod names;
mod parallel;
mod resources;
mod secrets;
pub mod varint;

pub use error::{Error, ErrorKind, Result};
pub use named_options::{NamedOptions, OptionValue, unknown_option};
pub use parallel::{Ordered, Pipeline};
pub use resources::{Cancel, DEFAULT_MEMORY, MemoryGate, Progress, Resources, Unit};
pub use secrets::{redact, redact_url};
