//! `COPY ... TO`, through the writers that every command uses.

use std::num::NonZero;

use tatami_runtime::Place;
use tatami_sql::{Answer, CopyTarget};

use super::into_rows;
use crate::table::output_is_input;
use crate::{Error, Export, IndexRequest, Location, Resources, Result, parse_size, split_names};

/// The writer's percentage of the memory budget. The query has the rest.
const WRITER_SHARE: usize = 40;

pub(super) fn run(answer: Answer, target: &CopyTarget, replace: bool, resources: &Resources) -> Result<()> {
    let format = target.format.as_ref().map(|name| name.to_lowercase().parse()).transpose()?;
    let (mut export, mut index) = (Export { format, replace, ..Export::to(Location::parse(&target.name)?) }, None);
    for (key, value) in &target.options {
        set_option(&mut export, &mut index, key, value)
            .map_err(|error| error.at(Place::other(format_args!("the option {key} of COPY"))))?;
    }
    let rows = write(answer, export, index, resources)?;
    resources.note(format_args!("wrote {rows} {} to {}", if rows == 1 { "row" } else { "rows" }, target.name));
    Ok(())
}

fn set_option(export: &mut Export, index: &mut Option<IndexRequest>, key: &str, value: &str) -> Result<()> {
    let (columns, rows) = (&mut export.layout.columns, || value.parse().map(NonZero::get).map_err(Error::usage));
    match key {
        "force" => export.replace = value.to_lowercase().parse().map_err(Error::usage)?,
        "shard_size" => export.shard_bytes = Some(parse_size(value)?),
        "index" => index.get_or_insert_default().fields = value.parse()?,
        "stem" => index.get_or_insert_default().stem = Some(value.parse()?),
        "sort_key" => columns.sort_key = Some(value.into()),
        "bloom" => columns.bloom = split_names(value),
        "blob" => columns.blob = split_names(value),
        "compression" => columns.compression = value.parse()?,
        "row_group_rows" => columns.row_group_rows = Some(rows()?),
        "page_rows" => columns.page_rows = Some(rows()?),
        _ => {
            return Err(Error::usage("there is no such option").with_hint(
                "there are force, shard_size, index, stem, sort_key, bloom, blob, compression, row_group_rows and page_rows",
            ));
        }
    }
    if matches!(key, "force" | "shard_size") || export.format()? == crate::Format::Tatami {
        return Ok(());
    }
    Err(Error::usage("it applies only to tatami files"))
}

/// Returns the number of rows.
pub(super) fn write(
    answer: Answer,
    mut export: Export,
    index: Option<IndexRequest>,
    resources: &Resources,
) -> Result<u64> {
    let mut replaced = vec![export.output.clone()];
    if export.shard_bytes.is_some() {
        replaced.extend(export.output.list()?.into_iter().map(|shard| shard.location));
    }
    if let Some(clash) = replaced.iter().find(|output| answer.inputs().iter().any(|input| input.same_file(output))) {
        return Err(output_is_input(clash));
    }
    let mut rows = into_rows(answer);
    export.layout.index = index.map(|index| index.resolve(&mut rows, resources)).transpose()?.or(export.layout.index);
    export.write(&mut rows, &resources.share(WRITER_SHARE))?;
    Ok(rows.stats().rows)
}
