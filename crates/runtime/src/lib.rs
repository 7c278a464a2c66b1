//! Errors, lists of names, and the threads, memory and cancellation that a job runs under.

pub mod cpu;
mod error;
mod file_type;
pub mod fork;
mod helpers;
mod named_options;
pub mod names;
mod parallel;
mod random;
mod resources;
mod secrets;
pub mod varint;

pub use error::{
    Action, ActionMention, Argument, Error, ErrorKind, ErrorText, Message, OptionMention, Place, Result, RustWording,
    Wording, action, option,
};
pub use file_type::{FILE_MAGIC, FILE_SUFFIX};
pub use helpers::with_helpers;
pub use named_options::{NamedOptions, OptionValue, unknown_option, with_bare_names, wrong_value};
pub use parallel::{OrderedResults, Pipeline, join};
pub use random::{mix, random_word};
pub use resources::{Cancel, DEFAULT_MEMORY, MemoryGate, Progress, Resources, Unit};
pub use secrets::{redact, redact_url};
