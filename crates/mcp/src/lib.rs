//! Gives a file, a glob or a collection to a language-model agent, as three read-only tools of the Model Context
//! Protocol: `search`, `fetch` and `schema`.

mod budget;
mod failure;
mod protocol;
mod source;
mod tools;
mod values;

use std::time::Duration;

use tatami::internal::{message, option};
use tatami::{Dataset, Embedder, Error, Result};

/// With less, an answer could not be sure to hold one hit.
const MIN_BUDGET: usize = 2000;
const MAX_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

/// How to answer.
#[derive(Clone, Debug)]
pub struct Options {
    /// Whether to move on to a collection's newer versions. Either way, rows that are gone stop being served.
    pub follow: bool,
    /// The most bytes of text in one answer.
    pub budget: usize,
    /// A call that takes longer is stopped, and gets an error.
    pub timeout: Duration,
    /// Turns queries into vectors, if the source has a vector index.
    pub embedder: Option<Embedder>,
}

impl Default for Options {
    fn default() -> Self {
        Self { follow: true, budget: 16_000, timeout: Duration::from_secs(30), embedder: None }
    }
}

/// Answers one call with no protocol around it, for the fuzzer.
#[doc(hidden)]
pub fn call(dataset: &Dataset, tool: &str, arguments: &serde_json::Value, options: &Options) -> Result<String> {
    let tool = tools::named(tool).ok_or_else(|| Error::usage("there is no such tool"))?;
    tool(dataset, arguments, options)
}

/// Answers the client on stdin and stdout, until it closes stdin.
pub fn serve(dataset: Dataset, options: Options) -> Result<()> {
    if options.budget < MIN_BUDGET {
        return Err(Error::usage(message![option("budget"), format!(" must be at least {MIN_BUDGET} bytes")]));
    }
    if options.timeout.is_zero() || options.timeout > MAX_TIMEOUT {
        return Err(Error::usage(message![option("timeout"), " must be more than zero and at most 24h"]));
    }
    protocol::serve(source::Source::new(dataset, options.follow), options)
}
