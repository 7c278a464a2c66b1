//! `tatami convert`.

use std::time::Instant;

use clap::Args;
use indicatif::DecimalBytes;
use tatami::internal::figures::counted;
use tatami::{Error, Format, Location, Resources, Result};

use crate::options::ConvertArgs;
use crate::terminal;

#[derive(Args)]
pub struct ConvertCommand {
    /// Files, folders, globs, URLs (s3, gs, az, hf or https), or - for stdin
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<String>,
    /// The file to write
    #[arg(value_name = "OUT.tatami")]
    output: String,
    /// Replace the output if it exists
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    convert: ConvertArgs,
}

impl ConvertCommand {
    pub fn run(&self, resources: &Resources) -> Result<()> {
        let started = Instant::now();
        // With the output left off, `convert *.parquet --force` would otherwise overwrite the last input.
        if Format::from_name(&self.output) != Some(Format::Tatami) {
            return Err(Error::usage("the last name is the output, and must end in .tatami")
                .at(&self.output)
                .with_hint("`tatami cat INPUT -o OUT` writes other formats"));
        }
        let options = self.convert.write_request()?.for_convert(self.convert.read_request()?, self.force)?;
        let file = tatami::convert(&self.inputs, &Location::parse(&self.output)?, &options, resources)?;
        terminal::end_bar(resources);
        let rows = counted(file.rows, "row");
        let size = DecimalBytes(file.bytes);
        let seconds = started.elapsed().as_secs_f32();
        resources.note(format_args!("wrote {}: {rows}, {size}, in {seconds:.1} s", self.output));
        Ok(())
    }
}
