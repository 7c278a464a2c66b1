//! From a name to a dataset: the files behind it, and their common schema.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use tatami_expr::Clutter;
use tatami_expr::schema::{RowChange, needs_rewrite, restate, types_option, unify};
use tatami_file::has_magic;
use tatami_runtime::{Action, Error, ErrorKind, FILE_SUFFIX, Place, Resources, Result, action, message};
use tatami_storage::{Entry, Location};

use crate::{Dataset, Fragment, folders};

/// How a name is told to be a collection's or that of plain files.
///
/// Only the crate of collections, which lies above this one, can tell. It gives the one implementation, for
/// [`Location`] and with a type of its own as `By`, and the compiler finds that wherever [`Dataset::open`] is called.
pub trait Opens<By> {
    /// The dataset of this name, at `version` if one is given. `None` if it holds some other format.
    fn open_dataset(&self, version: Option<u64>, resources: &Resources) -> Result<Option<Dataset>>;
}

impl Dataset {
    /// Opens a file, a glob of files or a collection, at `version` if one is given.
    pub fn open<By>(location: &Location, version: Option<u64>, resources: &Resources) -> Result<Self>
    where
        Location: Opens<By>,
    {
        location.open_dataset(version, resources)?.ok_or_else(|| {
            Error::input("this is not a tatami file, a glob of them or a collection")
                .at(location)
                .with_hint(message![action(Action::Convert).on(location).on("OUT.tatami"), " makes one"])
        })
    }

    /// Opens one tatami file.
    #[doc(hidden)]
    pub fn of_file(location: &Location, resources: &Resources) -> Result<Self> {
        let fragment = Fragment::open(location.open()?)?;
        Self::from_files(location, vec![fragment], resources)
    }

    /// Opens a remote file with tatami's suffix, without the round trip that asks whether it exists. `None` if there is
    /// no such file.
    #[doc(hidden)]
    pub fn of_remote_file(location: &Location, resources: &Resources) -> Result<Option<Self>> {
        if !location.is_remote() || !location.name().ends_with(FILE_SUFFIX) {
            return Ok(None);
        }
        match Self::of_file(location, resources) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            opened => opened.map(Some),
        }
    }

    /// Opens the files that were found at `location`. `None` if they are of some other format.
    #[doc(hidden)]
    pub fn of_entries(location: &Location, entries: &[Entry], resources: &Resources) -> Result<Option<Self>> {
        let Some(first) = entries.first() else {
            return Err(Error::new(ErrorKind::NotFound, "no file was found").at(location));
        };
        if !entries.iter().all(|entry| entry.location.name().ends_with(FILE_SUFFIX)) && !is_lone_file(first, entries)? {
            return Ok(None);
        }
        let open = |entry: &Entry| Fragment::open(entry.open()?);
        let fragments = location.io_resources(resources).map(entries, open)?;
        Self::from_files(location, fragments, resources).map(Some)
    }

    pub(crate) fn from_files(location: &Location, mut fragments: Vec<Fragment>, resources: &Resources) -> Result<Self> {
        let schema = folders::add_columns(location, common_schema(&fragments)?, &mut fragments)?;
        let key = common_sort_key(&fragments)?;
        Ok(Self::from_fragments(location.clone(), schema, key, fragments, resources))
    }
}

/// Says which files of a folder are skipped as unfinished.
///
/// A user may have chosen such a name for a finished file, and must learn that its rows are missing.
pub fn note_unfinished(folder: &Location, entries: &[Entry], resources: &Resources) {
    let mut unfinished = entries.iter().map(|entry| &entry.location).filter(|file| {
        file.name().ends_with(FILE_SUFFIX) && Clutter::of(file.names_beneath(folder)) == Some(Clutter::Unfinished)
    });
    if let Some(example) = unfinished.next() {
        let which = match unfinished.count() {
            0 => example.to_string(),
            others => format!("{} files, such as {example}", others + 1),
        };
        resources.note(format_args!("{folder}: skipped {which}: a name that starts with _ marks unfinished work"));
    }
}

/// A folder's files, less hidden ones, such as a writer's unfinished output, and less the companions of tatami files.
pub fn table_files(folder: &Location, mut entries: Vec<Entry>) -> Vec<Entry> {
    let clutter = |entry: &Entry| Clutter::of(entry.location.names_beneath(folder));
    let is_own = |entry: &Entry| entry.location.name().ends_with(FILE_SUFFIX);
    let has_own = entries.iter().any(is_own);
    entries.retain(|entry| match clutter(entry) {
        None => true,
        Some(Clutter::Hidden) => false,
        Some(Clutter::Companion) if is_own(entry) => true,
        // A folder of other formats is left whole, for their readers to sort out.
        Some(_) => !has_own,
    });
    entries
}

/// Whether the only entry is a tatami file under another name.
fn is_lone_file(first: &Entry, entries: &[Entry]) -> Result<bool> {
    Ok(entries.len() == 1 && has_magic(&first.open()?)?)
}

/// The column that every file is sorted by, if there is one.
fn common_sort_key(fragments: &[Fragment]) -> Result<Option<String>> {
    let mut keys = fragments.iter().map(|file| Ok(file.sort_key()?.map(Field::name))).collect::<Result<Vec<_>>>()?;
    keys.dedup();
    Ok(if let [only] = keys[..] { only.cloned() } else { None })
}

fn common_schema(fragments: &[Fragment]) -> Result<SchemaRef> {
    let schemas = fragments.iter().map(Fragment::written_schema).collect::<Result<Vec<_>>>()?;
    let first = *schemas.first().ok_or_else(|| Error::internal("a dataset of no files"))?;
    if schemas.len() == 1 {
        return Ok(first.clone());
    }
    let mut schema = restate(first, first.fields().clone(), RowChange::Changed);
    for (file, &next) in schemas.iter().enumerate().skip(1) {
        if next != schemas[file - 1] {
            schema = unify_stored(&schema, next).map_err(|error| {
                let earlier = schemas[..file].iter().position(|earlier| unify_stored(earlier, next).is_err());
                error.at(Place::two_files(fragments[earlier.unwrap_or(0)].location(), fragments[file].location()))
            })?;
        }
    }
    Ok(Arc::new(schema))
}

/// Like [`unify`], for files that are read in place, by their own statistics.
fn unify_stored(first: &Schema, second: &Schema) -> Result<Schema> {
    let both = unify(first, second)?;
    if first.fields() == second.fields() {
        return Ok(both);
    }
    let types: HashMap<_, _> = both.fields().iter().rev().map(|field| (field.name(), field.data_type())).collect();
    for field in first.fields().iter().chain(second.fields()) {
        let name = field.name();
        let wider = types[field.name()];
        if needs_rewrite(field.data_type(), wider) {
            return Err(Error::input(format_args!(
                "column {name:?} has type {} in one file and {wider} in another",
                field.data_type()
            ))
            .with_hint(message![
                action(Action::Convert),
                " with ",
                types_option(name, wider),
                " joins them"
            ]));
        }
    }
    Ok(both)
}
