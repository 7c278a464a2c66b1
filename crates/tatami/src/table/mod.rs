//! Anything that can be read as rows: a dataset, or inputs in other formats.

mod foreign;
mod glance;
mod own;
mod rearrange;
mod rows;

use arrow::datatypes::SchemaRef;
use tatami_dataset::Opens;
use tatami_formats::{ReadOptions, Rejects, splayed};

pub use foreign::Foreign;
pub(crate) use foreign::{select, select_batches, with_own_format};
pub(crate) use own::{is_named_as_own, vector_specs_of, with_own_files};
pub(crate) use rearrange::CategoryKeeper;
pub use rows::Rows;

use crate::{Dataset, Error, Location, Place, Resources, Result, Selection, VectorSpec};

/// One or more inputs, as one table.
#[expect(clippy::large_enum_variant, reason = "a job has one or two")]
pub enum Table {
    /// tatami's own files, which are pruned and can be searched.
    Stored(Dataset),
    /// Other formats, or a mixture, which are streamed.
    Foreign(Foreign),
}

impl Table {
    /// The percentage of a job's memory that its input gets, when the job also writes a file.
    pub const MEMORY_SHARE: usize = 15;

    /// Opens files, folders, globs, URLs or `-`.
    pub fn open(inputs: &[String], options: &ReadOptions, version: Option<u64>, resources: &Resources) -> Result<Self> {
        options.check()?;
        if let [name] = inputs
            && !tatami_formats::is_pipe(name)
            && options.format.is_none()
            && options.types.is_empty()
            && options.rejects.is_none()
            && options.chunk.is_none()
            && !is_splayed(name)
            && let location = Location::parse(name)?
            // A look at a file on the web may take a whole download, so its name is believed.
            && (location.can_list() || tatami_formats::InputFormat::from_name(location.name()).is_none())
            && let Some(dataset) = location.open_dataset(version, resources)?
        {
            return Ok(Self::Stored(dataset));
        }
        if version.is_some() {
            return Err(Error::usage("only a collection has versions").at(inputs.join(" ")));
        }
        Ok(Self::Foreign(Foreign::open(inputs, options, resources)?))
    }

    /// The columns. For JSON, CSV and Ion this reads the input through, since a late row can widen a type.
    pub fn schema(&mut self) -> Result<SchemaRef> {
        match self {
            Self::Stored(dataset) => Ok(dataset.schema().clone()),
            Self::Foreign(foreign) => foreign.input.settle().map(|()| foreign.input.schema()),
        }
    }

    /// Streams a selection, for a caller that cannot start again.
    pub fn rows(&mut self, selection: &Selection) -> Result<Rows> {
        match self {
            Self::Stored(dataset) => {
                let batches = selection.scan(dataset).batches()?;
                let total = batches.known_rows();
                Ok(Rows::from(batches).reporting("reading", total, dataset.resources()))
            }
            Self::Foreign(foreign) => foreign.rows(selection),
        }
    }

    /// Runs `job` on a selection. Types are guessed from the first rows, and it runs again if one turns out too narrow.
    pub fn attempt<T>(&mut self, selection: &Selection, mut job: impl FnMut(Rows) -> Result<T>) -> Result<T> {
        match self {
            Self::Stored(_) => job(self.rows(selection)?),
            Self::Foreign(foreign) => foreign.attempt(selection, job),
        }
    }

    /// Names the row at fault by its input, and by its number from 1 among the rows that `selection` took of that.
    /// `error` counts all those rows from 0.
    pub(crate) fn at_input_row(&self, error: Error, selection: &Selection) -> Error {
        let Some(row) = error.row() else { return error };
        let origin = match self {
            Self::Stored(dataset) => Some((dataset.location(), row)),
            Self::Foreign(foreign) => foreign.origin_of(row, selection),
        };
        match origin {
            Some((input, row)) => {
                error.with_row_as(&[Place::file(input), Place::other(format!("new row {}", row + 1))])
            }
            None => error,
        }
    }

    /// Makes the file of rejected records appear, once the job has succeeded, and says how many it holds.
    pub fn commit_rejects(&self) -> Result<()> {
        match self {
            Self::Stored(_) => Ok(()),
            Self::Foreign(foreign) => commit_rejects(foreign.options.rejects.as_ref(), &foreign.resources),
        }
    }

    /// The size of its files.
    pub fn bytes(&self) -> Result<u64> {
        match self {
            Self::Stored(dataset) => dataset.fragments().iter().map(|fragment| fragment.bytes()).sum(),
            Self::Foreign(foreign) => Ok(foreign.input.size()),
        }
    }

    /// `specs`, each with the model that made the inputs' vectors in its column. It fails if any column that `selection`
    /// keeps would have vectors of two models.
    pub(crate) fn with_models(&self, specs: &[VectorSpec], selection: &Selection) -> Result<Vec<VectorSpec>> {
        let inputs = match self {
            Self::Stored(dataset) => vec![(dataset.location(), dataset.vector_specs()?.to_vec())],
            Self::Foreign(foreign) => {
                let files = foreign.input.files();
                let specs = foreign.resources.map(files, vector_specs_of)?;
                files.iter().map(|file| &file.entry.location).zip(specs).collect()
            }
        };
        let mut known = specs.to_vec();
        for (location, recorded) in inputs {
            for spec in recorded.into_iter().filter(|spec| selection.keeps_column(&spec.column)) {
                spec.with_model_of(&known).map_err(|error| error.at(location))?;
                if !known.contains(&spec) {
                    known.push(spec);
                }
            }
        }
        specs.iter().map(|spec| spec.with_model_of(&known)).collect()
    }

    pub(crate) fn files(&self) -> Vec<&Location> {
        match self {
            Self::Stored(dataset) => dataset.fragments().iter().map(|fragment| fragment.location()).collect(),
            Self::Foreign(foreign) => foreign.input.files().iter().map(|file| &file.entry.location).collect(),
        }
    }

    /// Fails if writing to `output` would replace one of its files.
    pub fn refuse_as_output(&self, output: &Location) -> Result<()> {
        if let Self::Foreign(foreign) = self
            && let Some(rejects) = &foreign.options.rejects
            && rejects.location().canonical() == output.canonical()
        {
            return Err(Error::usage("the output is also the file for rejects").at(output));
        }
        // A bucket refuses to describe a missing object to one who may write it but not list it.
        let size = match output.is_remote() {
            true => None,
            false => match output.stat()? {
                Some(existing) => Some(existing.size),
                None => return Ok(()),
            },
        };
        let clashes = match self {
            Self::Stored(dataset) => dataset.fragments().iter().any(|fragment| fragment.location().same_file(output)),
            Self::Foreign(foreign) => (foreign.input.files().iter())
                .filter(|file| size.is_none_or(|size| file.entry.size == size) || file.is_table())
                .any(|file| file.entry.location.same_file(output)),
        };
        if clashes { Err(output_is_input(output)) } else { Ok(()) }
    }
}

/// Fails if one of `inputs` lies within `folder`, which an export is about to replace.
pub(crate) fn refuse_inputs_within<'a>(
    folder: &Location,
    inputs: impl IntoIterator<Item = &'a Location>,
) -> Result<()> {
    let resolved = |location: &Location| location.as_path()?.canonicalize().ok();
    let Some(path) = resolved(folder) else { return Ok(()) };
    // An input may be a link from within the folder, or into it.
    let is_within = |input: &&Location| {
        std::path::Path::new(&input.canonical()).starts_with(&path)
            || resolved(input).is_some_and(|input| input.starts_with(&path))
    };
    inputs.into_iter().find(is_within).map_or(Ok(()), |input| Err(output_is_input(input)))
}

/// The error for an output that would replace an input.
pub fn output_is_input(output: &Location) -> Error {
    Error::input("the output is also an input").at(output).with_hint("write to another name")
}

pub(crate) fn commit_rejects(rejects: Option<&Rejects>, resources: &Resources) -> Result<()> {
    if let Some(rejects) = rejects {
        let count = rejects.commit()?;
        let file = rejects.location();
        resources.note(format_args!("{count} bad record{} set aside in {file}", if count == 1 { "" } else { "s" }));
    }
    Ok(())
}

/// A partitioned table is named `ROOT/TABLE`, which is no path that exists.
fn is_splayed(name: &str) -> bool {
    !matches!(splayed::SplayedTable::detect(name.as_ref()), Ok(None))
}
