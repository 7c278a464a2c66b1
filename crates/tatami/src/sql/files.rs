//! Opens what statements name, as every command does.

use arrow::datatypes::{DataType, SchemaRef};
use tatami_formats::InputFormat;
use tatami_inspect::figures::counted;
use tatami_runtime::{Action, action, message, unknown_option, with_bare_names};
use tatami_sql::{BatchStream, Files, Input, Opened};

use super::open_sources;
use crate::SearchRequest;
use crate::indexing::searchable_by;
use crate::table::Foreign;
use crate::{Dataset, Error, Location, NamedOptions, ReadRequest, Resources, Result, Selection, Table};

/// The options of a read that `read_csv` cannot have. The statement chooses columns and rows, the format is CSV, and a
/// query writes no file.
const NOT_FOR_READ_CSV: [&str; 6] = ["columns", "where", "input_format", "bodies", "extract", "rejects"];

pub(super) struct AnyFile;

impl Files for AnyFile {
    fn open(&self, name: &str, resources: &Resources) -> Result<Opened> {
        match open_sources::open(name, resources).map_err(with_sql_hint)? {
            Table::Stored(dataset) => Ok(Opened::Stored(dataset)),
            Table::Foreign(foreign) => settled(foreign).map(Opened::Input),
        }
    }

    fn open_csv(&self, name: &str, options: &[(String, String)], resources: &Resources) -> Result<Box<dyn Input>> {
        open_csv(name, options, None, resources)
    }

    fn open_for_search(
        &self,
        name: &str,
        request: &SearchRequest,
        has_embedder: bool,
        resources: &Resources,
    ) -> Result<Dataset> {
        searchable_by(name, open_sources::open(name, resources), request, has_embedder, resources)
    }
}

pub(super) fn open_csv(
    name: &str,
    options: &[(String, String)],
    types: Option<&[DataType]>,
    resources: &Resources,
) -> Result<Box<dyn Input>> {
    let known: Vec<&str> = ReadRequest::NAMES.iter().copied().filter(|name| !NOT_FOR_READ_CSV.contains(name)).collect();
    let mut request = ReadRequest::default();
    for (option, value) in options {
        if !known.contains(&option.as_str()) {
            return Err(unknown_option(option, &known));
        }
        request.set(option, value.as_str()).map_err(with_bare_names)?;
    }
    let (mut options, _) = request.finish(false).map_err(with_bare_names)?;
    options.format = Some(InputFormat::Csv);
    let inputs = [name.to_owned()];
    if let Some(types) = types {
        let columns = Foreign::open(&inputs, &options, resources)?.input.schema().fields().clone();
        if columns.len() != types.len() {
            return Err(Error::usage(format_args!(
                "it has {}, but the list has {}",
                counted(columns.len() as u64, "column"),
                counted(types.len() as u64, "type")
            ))
            .at(name));
        }
        options.types = columns.iter().map(|field| field.name().clone()).zip(types.iter().cloned()).collect();
    }
    settled(Foreign::open(&inputs, &options, resources).map_err(with_sql_hint)?)
}

fn settled(mut foreign: Foreign) -> Result<Box<dyn Input>> {
    foreign.input.settle().map_err(with_sql_hint)?;
    Ok(Box::new(foreign))
}

/// The readers' hints name options, which a file in `FROM` has no place for.
fn with_sql_hint(error: Error) -> Error {
    match error.advice().filter(|hint| hint.mentions_option()).cloned() {
        Some(hint) => error.with_hint(message![
            hint,
            " (in ",
            action(Action::Convert),
            "; in SQL, read_csv('FILE', option => value) takes the options for CSV)"
        ]),
        None => error,
    }
}

impl Input for Foreign {
    fn schema(&self) -> SchemaRef {
        self.input.schema()
    }

    fn locations(&self) -> Vec<Location> {
        self.input.files().iter().map(|file| file.entry.location.clone()).collect()
    }

    fn size(&self) -> u64 {
        self.input.size()
    }

    fn read(&self, columns: &[String]) -> Result<BatchStream> {
        Ok(Box::new(self.clone().rows(&Selection { columns: Some(columns.to_vec()), ..Selection::default() })?))
    }
}
