//! `tatami inspect`.

mod grid;
mod view;

use std::io::{self, IsTerminal, Write};

use clap::Args;
use tatami::inspect::{InspectOptions, Report};
use tatami::internal::Table;
use tatami::{Error, Filter, Location, Resources, Result};

use crate::options::{Names, SourceArgs};
use crate::terminal;

#[derive(Args)]
pub struct InspectCommand {
    #[command(flatten)]
    source: SourceArgs,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Write the report as one self-contained page; - for stdout
    #[arg(long, value_name = "OUT.html")]
    html: Option<String>,
    /// Run a scan with this SQL filter, and show what it skipped and read
    #[arg(long = "where", value_name = "EXPR", value_parser = Filter::parse, allow_hyphen_values = true)]
    filter: Option<Filter>,
    /// The columns that the scan reads [default: all]
    #[arg(long, value_name = "COL,...", requires = "filter")]
    columns: Option<Names>,
    /// Describe the columns of every row group too
    #[arg(long)]
    groups: bool,
    /// Show what every candidate encoding would have cost
    #[arg(long)]
    trials: bool,
    /// How many of the first rows to show
    #[arg(long, value_name = "N", default_value_t = InspectOptions::default().first_rows)]
    rows: usize,
    /// Replace the page if it exists
    #[arg(long, requires = "html")]
    force: bool,
}

impl InspectCommand {
    pub fn run(&self, resources: &Resources) -> Result<()> {
        if self.json && self.html.as_deref() == Some("-") {
            return Err(Error::usage("--json and --html - would both write to stdout"));
        }
        let dataset = self.source.open(resources)?;
        let page = self.html.as_deref().filter(|&name| name != "-").map(Location::parse).transpose()?;
        page.iter().try_for_each(|page| Table::Stored(dataset.clone()).refuse_as_output(page))?;
        let output = page.as_ref().map(|page| page.create(self.force)).transpose()?;
        let options = InspectOptions {
            filter: self.filter.clone(),
            demonstrate: self.html.is_some(),
            scan_columns: self.columns.clone().map(|names| names.0),
            groups: self.groups,
            first_rows: self.rows,
        };
        let report = Report::new(&dataset, &options)?;
        terminal::end_bar(resources);
        if let Some(mut output) = output {
            output.write_all(report.html().as_bytes())?;
            resources.note(format_args!("wrote {}", output.commit()?.location));
        } else if self.html.is_some() {
            terminal::print(report.html().as_bytes())?;
        }
        if self.json {
            let write = if io::stdout().is_terminal() { serde_json::to_string_pretty } else { serde_json::to_string };
            let json = write(&report).map_err(Error::internal)?;
            terminal::print((json + "\n").as_bytes())?;
        } else if self.html.is_none() {
            let mut text = Vec::new();
            view::TerminalReport { report: &report, width: terminal::width(), all_trials: self.trials, out: &mut text }
                .write()?;
            anstream::stdout().write_all(&text)?;
        }
        Ok(())
    }
}
