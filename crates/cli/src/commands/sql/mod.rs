//! `tatami sql`.

mod shell;

use std::io::{self, IsTerminal};

use clap::Args;
use tatami::sql::statements;
use tatami::{Context, Error, Location, Place, Resources, Result};

use crate::options::OutputArgs;

#[derive(Args)]
pub struct Sql {
    /// Statements, separated by semicolons [default: from stdin; on a terminal, a shell]
    #[arg(conflicts_with = "file")]
    statements: Option<String>,
    /// Run the statements in this file
    #[arg(short, long, value_name = "FILE")]
    file: Option<String>,
    #[command(flatten)]
    output: OutputArgs,
}

impl Sql {
    pub fn is_shell(&self) -> bool {
        self.statements.is_none() && self.file.is_none() && io::stdin().is_terminal()
    }

    pub fn run(&self, resources: &Resources) -> Result<()> {
        let export = self.output.export()?;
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
        let script = self.script()?;
        let mut statements = statements(script.trim_start_matches('\u{feff}'));
        let exported = export.map(|export| {
            statements.pop().map(|last| (last, export)).ok_or_else(|| Error::usage("there is no statement"))
        });
        for statement in statements {
            print(&context, statement, &self.output, resources)?;
        }
        exported.transpose()?.map_or(Ok(()), |(query, export)| context.export(query, &export))
    }

    fn script(&self) -> Result<String> {
        match (&self.statements, self.file.as_deref().unwrap_or("-")) {
            (Some(text), _) => Ok(text.clone()),
            (None, "-") => {
                io::read_to_string(io::stdin()).map_err(|error| Error::from(error).at(Place::other("standard input")))
            }
            (None, name) => io::read_to_string(Location::parse(name)?.open()?.stream()?)
                .map_err(|error| Error::from(error).at(name)),
        }
    }
}

fn print(context: &Context, statement: &str, output: &OutputArgs, resources: &Resources) -> Result<()> {
    context.execute(statement)?.map_or(Ok(()), |mut rows| output.print(&mut rows, resources))
}
