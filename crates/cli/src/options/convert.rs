//! The flags of every command that turns inputs into tatami files.

use clap::Args;
use tatami::{ReadRequest, Result, WriteRequest};

use super::layout::LayoutArgs;
use super::{InputArgs, SelectionArgs, fill};

#[derive(Args)]
pub struct ConvertArgs {
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    layout: LayoutArgs,
    #[command(flatten)]
    input: InputArgs,
}

impl ConvertArgs {
    pub fn read_request(&self) -> Result<ReadRequest> {
        self.input.request(&self.selection)
    }

    pub fn write_request(&self) -> Result<WriteRequest> {
        let mut request = WriteRequest::default();
        fill(&mut request, &self.layout)?;
        Ok(request)
    }
}
