//! `tatami sql`.

mod shell;

use std::io::{self, IsTerminal};
use std::sync::Arc;

use clap::Args;
use tatami::arrow::array::{ArrayRef, RecordBatch, StringArray};
use tatami::internal::{statements, text_reader};
use tatami::{Context, Error, Location, Place, Resources, Result};

use crate::options::{OutputArgs, refuse_to_replace};

#[derive(Args)]
pub struct SqlCommand {
    /// Statements, separated by semicolons [default: from stdin; on a terminal, a shell]
    #[arg(conflicts_with = "file")]
    statements: Option<String>,
    /// Run the statements in this file
    #[arg(short, long, value_name = "FILE")]
    file: Option<String>,
    /// Text to stand in place of $NAME, safely quoted; may be repeated
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = parse_parameter)]
    parameters: Vec<(String, String)>,
    #[command(flatten)]
    output: OutputArgs,
}

impl SqlCommand {
    pub fn is_shell(&self) -> bool {
        self.statements.is_none() && self.file.is_none() && self.parameters.is_empty() && io::stdin().is_terminal()
    }

    pub fn run(&self, resources: &Resources) -> Result<()> {
        let export = self.output.export()?;
        export.iter().try_for_each(|export| refuse_to_replace(self.file.as_deref(), &export.output))?;
        let context = Context::new()?.with_resources(self.output.reading(resources)).replacing(self.output.replaces());
        if self.is_shell() {
            return match export {
                Some(_) => {
                    Err(Error::usage("-o needs statements")
                        .with_hint("in the shell, COPY (...) TO 'FILE' writes a file"))
                }
                None => shell::run(&context, &self.output, resources),
            };
        }
        let script = self.with_parameters(self.script()?)?;
        let mut statements = statements(&script);
        let exported = match export {
            Some(export) => Some((statements.pop().ok_or_else(|| Error::usage("there is no statement"))?, export)),
            None => None,
        };
        for statement in statements {
            print(&context, statement, &self.output, resources)?;
        }
        if let Some((last, export)) = exported {
            context.export(last, &export)?;
        }
        Ok(())
    }

    fn with_parameters(&self, script: String) -> Result<String> {
        if self.parameters.is_empty() {
            return Ok(script);
        }
        // As with any flag, the last value of a name counts.
        let column = |(name, value): &(String, String)| {
            (name.clone(), Arc::new(StringArray::from(vec![value.clone()])) as ArrayRef)
        };
        tatami::sql::bind(&script, &RecordBatch::try_from_iter(self.parameters.iter().rev().map(column))?)
    }

    fn script(&self) -> Result<String> {
        match (&self.statements, self.file.as_deref().unwrap_or("-")) {
            (Some(text), _) => Ok(text.clone()),
            (None, "-") => io::read_to_string(text_reader(io::stdin()))
                .map_err(|error| Error::from(error).at(Place::other("standard input"))),
            (None, name) => io::read_to_string(text_reader(Location::parse(name)?.open()?.stream()?))
                .map_err(|error| Error::from(error).at(name)),
        }
    }
}

fn parse_parameter(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').ok_or_else(|| Error::usage("a parameter is NAME=VALUE"))?;
    Ok((name.to_owned(), value.to_owned()))
}

fn print(context: &Context, statement: &str, output: &OutputArgs, resources: &Resources) -> Result<()> {
    match context.execute(statement)? {
        Some(mut rows) => output.print(&mut rows, resources),
        None => Ok(()),
    }
}
