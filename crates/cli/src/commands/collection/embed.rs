//! `tatami collection embed`.

use std::num::NonZero;

use clap::Args;
use serde_json::json;
use tatami::collection::{EmbedOptions, Updated};
use tatami::internal::figures::counted;
use tatami::{Filter, Resources, Result};

use super::{CollectionArg, print_for_programs, report};
use crate::interrupt;
use crate::options::EmbedderArgs;

#[derive(Args)]
pub struct EmbedCommand {
    #[command(flatten)]
    folder: CollectionArg,
    /// The column that gets the vectors, and an index
    #[arg(value_name = "COL[:cosine|dot|l2]")]
    column: String,
    /// The column that has the text
    #[arg(long, value_name = "COL")]
    from: String,
    #[command(flatten)]
    embedder: EmbedderArgs,
    /// Only the rows for which this SQL expression is true
    #[arg(long = "where", value_name = "EXPR", value_parser = Filter::parse, allow_hyphen_values = true)]
    filter: Option<Filter>,
    /// Send only so many of each text's first characters
    #[arg(long, value_name = "N")]
    max_chars: Option<NonZero<usize>>,
    /// The most texts in one request [default: 32]
    #[arg(long, value_name = "N")]
    batch_size: Option<NonZero<usize>>,
    /// How many requests are under way at once [default: 4]
    #[arg(long, value_name = "N")]
    concurrency: Option<NonZero<usize>>,
}

impl EmbedCommand {
    pub fn run(&self, resources: &Resources) -> Result<()> {
        let mut embedder = self.embedder.open()?.ok_or_else(|| EmbedderArgs::missing("embed"))?;
        if let Some(texts) = self.batch_size {
            embedder = embedder.batch_size(texts.get());
        }
        if let Some(requests) = self.concurrency {
            embedder = embedder.concurrency(requests.get());
        }
        let options = EmbedOptions {
            filter: self.filter.clone(),
            max_chars: self.max_chars.map(NonZero::get),
            ..EmbedOptions::new(&self.column, &self.from)?
        };
        interrupt::wait_for_job();
        let Updated { version, rows, .. } = self.folder.open(resources)?.embed(&embedder, &options)?;
        print_for_programs(&json!({"updated": rows, "version": version}))?;
        report(format_args!("embedded {}; the collection is at version {version}", counted(rows, "row")), resources)
    }
}
