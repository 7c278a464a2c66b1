//! Flags that several commands share. Each is defined once, here.

mod convert;
mod embedder;
mod input;
mod layout;
mod output;
mod resources;

use serde::Serialize;
use serde_json::Value;
use tatami::internal::option_from_json;
use tatami::{Error, NamedOptions, Result};

pub use convert::ConvertArgs;
pub use embedder::EmbedderArgs;
pub use input::{InputArgs, SelectionArgs, SourceArgs, version_number};
pub use layout::IndexArgs;
pub use output::{OutputArgs, print_rows, print_stats, refuse_to_replace};
pub use resources::{ResourceArgs, Role};

/// Hands each flag that was given to the library's option of the same name, which parses and checks it.
pub fn fill(request: &mut impl NamedOptions, flags: &impl Serialize) -> Result<()> {
    let flags = serde_json::to_value(flags).map_err(Error::internal)?;
    for (name, value) in flags.as_object().into_iter().flatten() {
        // A switch that is off was not given.
        if *value != Value::Bool(false)
            && let Some(value) = option_from_json(value)?
        {
            request.set(name, value)?;
        }
    }
    Ok(())
}

/// A comma-separated list of names. A name that holds a comma stands in double quotes.
#[derive(Clone)]
pub struct Names(pub Vec<String>);

impl From<&str> for Names {
    fn from(text: &str) -> Self {
        Self(tatami::internal::split_names(text))
    }
}
