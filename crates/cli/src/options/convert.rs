//! The flags of every command that turns inputs into tatami files.

use clap::Args;
use tatami::{ConvertOptions, Result};

use super::layout::LayoutArgs;
use super::{InputArgs, SelectionArgs};

#[derive(Args)]
pub struct ConvertArgs {
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    pub layout: LayoutArgs,
    #[command(flatten)]
    input: InputArgs,
}

impl ConvertArgs {
    /// `replace` allows the output and the file for rejects to exist.
    pub fn options(&self, replace: bool) -> Result<ConvertOptions> {
        Ok(ConvertOptions {
            read: self.input.options(replace)?,
            selection: self.selection.selection(),
            index: self.layout.index.request(),
            columns: self.layout.columns(),
            replace,
        })
    }
}
