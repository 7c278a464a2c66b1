//! Opens what statements name, as every command does.

use arrow::datatypes::{DataType, SchemaRef};
use tatami_formats::{CsvOptions, InputFormat, ReadOptions};
use tatami_runtime::{Action, action, message};
use tatami_sql::{BatchStream, CsvLayout, Files, Input, Opened};

use crate::table::Foreign;
use crate::{Dataset, Error, Location, Resources, Result, Selection, Table, open_for_search};

pub(super) struct AnyFile;

impl Files for AnyFile {
    fn open(&self, name: &str, resources: &Resources) -> Result<Opened> {
        match Table::open(&[name.to_owned()], &ReadOptions::default(), None, resources).map_err(with_sql_hint)? {
            Table::Stored(dataset) => Ok(Opened::Stored(dataset)),
            Table::Foreign(foreign) => settled(foreign).map(Opened::Input),
        }
    }

    fn open_csv(&self, name: &str, layout: &CsvLayout, resources: &Resources) -> Result<Box<dyn Input>> {
        open_csv(name, layout, None, resources)
    }

    fn open_for_search(&self, name: &str, resources: &Resources) -> Result<Dataset> {
        open_for_search(name, None, resources)
    }
}

pub(super) fn open_csv(
    name: &str,
    layout: &CsvLayout,
    types: Option<&[DataType]>,
    resources: &Resources,
) -> Result<Box<dyn Input>> {
    let byte = |c: char| {
        u8::try_from(c)
            .ok()
            .filter(u8::is_ascii)
            .ok_or_else(|| Error::usage(format_args!("the delimiter {c:?} is not ASCII")))
    };
    let csv = CsvOptions {
        delimiter: layout.delimiter.map(byte).transpose()?,
        header: layout.header,
        ..CsvOptions::default()
    };
    let mut options = ReadOptions { format: Some(InputFormat::Csv), csv, ..ReadOptions::default() };
    let inputs = [name.to_owned()];
    if let Some(types) = types {
        let columns = Foreign::open(&inputs, &options, resources)?.input.schema().fields().clone();
        if columns.len() != types.len() {
            return Err(Error::usage(format_args!(
                "it has {} columns, but {} types were given",
                columns.len(),
                types.len()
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

/// The readers' hints name options, which a statement has no place for.
fn with_sql_hint(error: Error) -> Error {
    match error.advice().filter(|hint| hint.mentions_option()).cloned() {
        Some(hint) => error.with_hint(message![
            hint,
            " (in ",
            action(Action::Convert),
            "; in SQL, read_csv('FILE', ',', 'false') sets the delimiter and the header)"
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
