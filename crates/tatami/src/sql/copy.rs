//! `COPY ... TO`, through the writers that every command uses.

use tatami_formats::OutputFormat;
use tatami_runtime::{unknown_option, with_bare_names, wrong_value};
use tatami_sql::{Answer, CopyTarget};

use super::into_rows;
use crate::table::{output_is_input, refuse_inputs_within};
use crate::typed::parse_size;
use crate::{
    Error, Export, Format, IndexRequest, Location, NamedOptions, OptionValue, Resources, Result, WriteRequest,
};

/// The writer's percentage of the memory budget. The query has the rest.
const WRITER_SHARE: usize = 40;

pub(super) fn run(answer: Answer, target: &CopyTarget, replace: bool, resources: &Resources) -> Result<()> {
    let format = target.format.as_ref().map(|name| name.to_lowercase().parse()).transpose()?;
    let mut export = Export { format, replace, ..Export::to(Location::parse(&target.name)?) };
    let mut request = WriteRequest::default();
    for (name, value) in &target.options {
        set_option(&mut export, &mut request, name, value).map_err(with_bare_names)?;
    }
    let options = request.for_write(export.replace).map_err(with_bare_names)?;
    export.layout.columns = options.columns;
    export.layout.vectors = options.vectors;
    let rows = write(answer, export, options.index, resources)?;
    resources.note(format_args!("wrote {rows} {} to {}", if rows == 1 { "row" } else { "rows" }, target.name));
    Ok(())
}

fn set_option(export: &mut Export, request: &mut WriteRequest, name: &str, value: &str) -> Result<()> {
    match name {
        "force" => export.replace = OptionValue::from(value).flag().map_err(|error| wrong_value("force", &error))?,
        "shard_size" => {
            export.shard_bytes = Some(parse_size(value).map_err(|error| wrong_value("shard_size", &error))?)
        }
        "shards" => {
            let shards = OptionValue::from(value).positive_number().map_err(|error| wrong_value("shards", &error))?;
            export.shards = Some(shards as u64);
        }
        "partition_by" => export.partition_by = OptionValue::from(value).names()?,
        // Statements that were written for other engines often spell out what tatami does anyway.
        "header" if OptionValue::from(value).flag().is_ok_and(|is_on| is_on) => {}
        "header" => return Err(Error::usage("the header cannot be left out")),
        "compression" if matches!(export.format()?, Format::Other(OutputFormat::Parquet, _)) => {
            if !value.eq_ignore_ascii_case("zstd") {
                return Err(Error::usage(format_args!("Parquet is written with zstd, not {value}")));
            }
        }
        _ if !WriteRequest::takes(name) => {
            let own = ["format", "force", "shard_size", "shards", "partition_by"];
            return Err(unknown_option(name, &[&own, WriteRequest::NAMES].concat()));
        }
        _ if export.format()? != Format::Tatami => {
            return Err(Error::usage(format_args!("the option {name} applies only to tatami files")));
        }
        _ => request.set(name, value)?,
    }
    Ok(())
}

/// Returns the number of rows.
pub(super) fn write(
    answer: Answer,
    mut export: Export,
    index: Option<IndexRequest>,
    resources: &Resources,
) -> Result<u64> {
    if answer.inputs().iter().any(|input| input.same_file(&export.output)) {
        return Err(output_is_input(&export.output));
    }
    if export.is_folder() {
        refuse_inputs_within(&export.output, answer.inputs())?;
    }
    let mut rows = into_rows(answer);
    export.layout.index = index.map(|index| index.resolve(&mut rows, resources)).transpose()?.or(export.layout.index);
    export.write(&mut rows, &resources.share(WRITER_SHARE))?;
    Ok(rows.stats().rows)
}
