//! `tatami convert`.

use std::time::Instant;

use clap::Args;
use indicatif::DecimalBytes;
use tatami::internal::figures::counted;
use tatami::{Error, Format, Location, Resources, Result};

use crate::options::ConvertArgs;
use crate::terminal;

#[derive(Args)]
#[command(override_usage = "tatami convert [OPTIONS] <INPUT>... <OUT.tatami>")]
pub struct ConvertCommand {
    /// Files, folders, globs, URLs (s3, gs, az, hf or https), or - for stdin; and last, the file to write
    #[arg(required = true, value_name = "INPUT")]
    names: Vec<String>,
    /// The file to write, in place of the last name
    #[arg(short, long, value_name = "OUT.tatami")]
    output: Option<String>,
    /// Replace the output if it exists
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    convert: ConvertArgs,
}

impl ConvertCommand {
    pub fn run(&self, resources: &Resources) -> Result<()> {
        let started = Instant::now();
        let (inputs, output) = self.inputs_and_output()?;
        let options = self.convert.write_request()?.for_convert(self.convert.read_request()?, self.force)?;
        let file = tatami::convert(inputs, &Location::parse(output)?, &options, resources)?;
        terminal::end_bar(resources);
        let rows = counted(file.rows, "row");
        let size = DecimalBytes(file.bytes);
        let seconds = started.elapsed().as_secs_f32();
        resources.note(format_args!("wrote {output}: {rows}, {size}, in {seconds:.1} s"));
        Ok(())
    }

    fn inputs_and_output(&self) -> Result<(&[String], &str)> {
        let (inputs, output, which) = match (&self.output, &self.names[..]) {
            (Some(output), inputs) => (inputs, output, "the output"),
            (None, [inputs @ .., output]) if !inputs.is_empty() => (inputs, output, "the last name is the output, and"),
            (None, _) => {
                return Err(Error::usage("the output is missing")
                    .with_hint("name it after the input: `tatami convert INPUT OUT.tatami`"));
            }
        };
        // With the output left off, `convert *.parquet --force` would otherwise overwrite the last input.
        if Format::from_name(output) != Some(Format::Tatami) {
            return Err(Error::usage(format_args!("{which} must end in .tatami"))
                .at(output)
                .with_hint("`tatami cat INPUT -o OUT` writes other formats"));
        }
        Ok((inputs, output))
    }
}
