//! `tatami dedupe`.

use std::fmt::Write as _;
use std::io::{self, IsTerminal, Write};

use clap::{ArgGroup, Args};
use tatami::internal::figures::{count, counted, percent};
use tatami::{Cluster, Dataset, DedupeAction, DedupeOptions, Deduped, Error, Location, Resources, Result};

use crate::options::{OutputArgs, SourceArgs};
use crate::terminal;

#[derive(Args)]
#[command(group(ArgGroup::new("action").required(true).args(["output", "mark", "delete"])))]
pub struct DedupeCommand {
    #[command(flatten)]
    source: SourceArgs,
    /// The column to compare
    #[arg(long, value_name = "COL")]
    column: String,
    /// Join rows whose sets of word 5-grams have at least this Jaccard similarity, such as 0.8 [default: equal values]
    #[arg(long, value_name = "SIMILARITY")]
    near: Option<f64>,
    /// Which row of a cluster stays
    #[arg(long, value_name = "first|longest|max:COL|min:COL", default_value = "first")]
    keep: String,
    /// An earlier source with the same column: rows that repeat its rows go too
    #[arg(long, value_name = "SOURCE")]
    against: Option<String>,
    /// Set this column of a collection: null in a row that stays, and else the kept row's key
    #[arg(long, value_name = "COL", conflicts_with_all = ["at", "format", "force"])]
    mark: Option<String>,
    /// Delete the duplicates from a collection, as one commit that `collection restore` undoes
    #[arg(long, conflicts_with_all = ["at", "format", "force"])]
    delete: bool,
    #[command(flatten)]
    output: OutputArgs,
}

impl DedupeCommand {
    pub fn run(&self, resources: &Resources) -> Result<()> {
        let keep = self.keep.parse()?;
        let source = self.source.open(resources)?;
        let open = |name: &String| Dataset::open(&Location::parse(name)?, None, resources);
        let against = self.against.as_ref().map(open).transpose()?;
        let options = DedupeOptions { column: self.column.clone(), near: self.near, keep, against };
        let (action, verb) = match (&self.mark, self.output.export()?) {
            (Some(column), _) => (DedupeAction::Mark(column.clone()), "marked"),
            (None, Some(export)) => (DedupeAction::Export(export), "left out"),
            (None, None) if self.delete => (DedupeAction::Delete, "deleted"),
            (None, None) => {
                let (mut rows, deduped) = tatami::dedupe_rows(&source, &options)?;
                terminal::end_bar(resources);
                self.output.print(&mut rows, resources)?;
                report("left out", &deduped, resources);
                return Ok(());
            }
        };
        let deduped = tatami::dedupe(&source, &options, action)?;
        report(verb, &deduped, resources);
        if !io::stdout().is_terminal() {
            writeln!(io::stdout(), "{}", serde_json::to_string(&deduped).map_err(Error::internal)?)?;
        }
        Ok(())
    }
}

fn report(verb: &str, deduped: &Deduped, resources: &Resources) {
    let Deduped { rows, duplicates, clusters, ref largest, version } = *deduped;
    let mut headline = format!("{verb} {} of {}", count(duplicates), counted(rows, "row"));
    if duplicates > 0 {
        let _ = write!(headline, " ({}), in {}", percent(duplicates, rows), counted(clusters, "cluster"));
    }
    if let Some(version) = version {
        let _ = write!(headline, "; the collection is at version {version}");
    }
    terminal::end_bar(resources);
    resources.note(headline);
    let width = largest.first().map_or(0, |cluster| count(cluster.duplicates).len());
    for Cluster { duplicates, row, against, key, text } in largest {
        let kept = key.clone().unwrap_or_else(|| format!("row {row}"));
        let place = if *against { " of --against" } else { "" };
        resources.note(format_args!("  {:>width$} like {kept:.80}{place}: {text:?}", count(*duplicates)));
    }
}
