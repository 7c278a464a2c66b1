//! Flags that several commands share. Each is defined once, here.

mod convert;
mod input;
mod layout;
mod output;
mod resources;

pub use convert::ConvertArgs;
pub use input::{InputArgs, SelectionArgs, SourceArgs};
pub use layout::IndexArgs;
pub use output::{OutputArgs, print_rows, print_stats};
pub use resources::ResourceArgs;

/// A comma-separated list of names. A name that holds a comma stands in double quotes.
#[derive(Clone)]
pub struct Names(pub Vec<String>);

impl From<&str> for Names {
    fn from(text: &str) -> Self {
        Self(tatami::split_names(text))
    }
}
