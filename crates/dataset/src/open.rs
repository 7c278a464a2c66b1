//! From a name to a dataset: a file, a glob, a folder of files or a collection.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use tatami_expr::Clutter;
use tatami_expr::schema::{RowChange, needs_rewrite, restate, types_argument, unify};
use tatami_file::{Reader, has_magic};
use tatami_runtime::{Error, ErrorKind, Resources, Result};
use tatami_storage::{Entry, Location};

use crate::collection::{Collection, Snapshot};
use crate::dataset::side_by_side;
use crate::{Dataset, Fragment, folders};

const SUFFIX: &str = ".tatami";

impl Dataset {
    /// Opens a file, a glob of files or a collection, at `version` if one is given.
    pub fn open(location: &Location, version: Option<u64>, resources: &Resources) -> Result<Self> {
        Self::open_if_stored(location, version, resources)?.ok_or_else(|| {
            Error::input("this is not a tatami file, a glob of them or a collection")
                .at(location)
                .with_hint(format_args!("`tatami convert {location} OUT.tatami` makes one"))
        })
    }

    /// Like [`Dataset::open`], but `None` if `location` holds some other format.
    pub fn open_if_stored(location: &Location, version: Option<u64>, resources: &Resources) -> Result<Option<Self>> {
        let from_readers = |readers: Vec<Reader>| match version {
            None => Self::from_files(location, readers.into_iter().map(Fragment::from_reader).collect(), resources)
                .map(Some),
            Some(_) => Err(Error::usage("only a collection has versions").at(location)),
        };
        let from_collection =
            |latest: Snapshot| Ok(Some(latest.at(version.unwrap_or(latest.version()))?.dataset(resources)));
        let entries = if location.is_glob() {
            location.glob()?
        } else if let Some(latest) = Collection::signed_table(location, resources)? {
            return from_collection(latest);
        } else if let Some(reader) = open_by_name(location)? {
            return from_readers(vec![reader]);
        } else {
            match look_at(location, resources)? {
                Place::Files(entries) => entries,
                Place::Collection(latest) => return from_collection(latest),
            }
        };
        let Some(first) = entries.first() else {
            return Err(Error::new(ErrorKind::NotFound, "no file was found").at(location));
        };
        if !entries.iter().all(|entry| entry.location.name().ends_with(SUFFIX)) && !is_lone_file(first, &entries)? {
            return Ok(None);
        }
        from_readers(location.io_resources(resources).map(&entries, |entry| Reader::open(entry.open()?))?)
    }

    pub(crate) fn from_files(location: &Location, mut fragments: Vec<Fragment>, resources: &Resources) -> Result<Self> {
        let readers = fragments.iter().map(|fragment| fragment.reader().cloned()).collect::<Result<Vec<_>>>()?;
        let schema = folders::add_columns(location, common_schema(&readers)?, &mut fragments)?;
        let key_of = |reader: &Reader| reader.sort_key().map(|column| reader.schema().field(column).name().clone());
        let key = readers.first().and_then(key_of);
        let key = key.filter(|key| readers.iter().all(|reader| key_of(reader).as_ref() == Some(key)));
        Ok(Self::from_fragments(location.clone(), schema, key, fragments, resources))
    }
}

enum Place {
    Files(Vec<Entry>),
    Collection(Snapshot),
}

/// Finds out whether a name is that of a file, a collection or some other folder.
fn look_at(location: &Location, resources: &Resources) -> Result<Place> {
    let latest = || Collection::at(location, resources)?.latest();
    // A name with no suffix is likely a collection's, so a bucket is asked both questions at once. A web server
    // is not, since it may answer for any name beneath a file's.
    let is_likely = location.is_remote() && location.can_list() && !location.name().contains('.');
    let (file, early) =
        if is_likely { side_by_side(location, || location.stat(), || Some(latest())) } else { (location.stat(), None) };
    if let Some(file) = file? {
        return Ok(Place::Files(vec![file]));
    }
    if let Some(latest) = early.unwrap_or_else(latest)? {
        return Ok(Place::Collection(latest));
    }
    let (collection, entries) = (Collection::at(location, resources)?, location.list()?);
    if entries.iter().any(|entry| collection.is_marker(entry)) {
        return collection.snapshot(None).map(Place::Collection);
    }
    if !entries.is_empty() {
        collection.check_may_be_unsigned().map_err(|error| error.at(location))?;
    }
    note_unfinished(location, &entries, resources);
    Ok(Place::Files(table_files(location, entries)))
}

/// A user may have chosen such a name for a finished file, and must learn that its rows are missing.
fn note_unfinished(folder: &Location, entries: &[Entry], resources: &Resources) {
    let mut unfinished = entries.iter().map(|entry| &entry.location).filter(|file| {
        file.name().ends_with(SUFFIX) && Clutter::of(file.names_beneath(folder)) == Some(Clutter::Unfinished)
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
pub(crate) fn table_files(folder: &Location, mut entries: Vec<Entry>) -> Vec<Entry> {
    let clutter = |entry: &Entry| Clutter::of(entry.location.names_beneath(folder));
    let is_own = |entry: &Entry| entry.location.name().ends_with(SUFFIX);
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

/// On S3 this saves the round trip that asks whether the file exists.
fn open_by_name(location: &Location) -> Result<Option<Reader>> {
    if !location.is_remote() || !location.name().ends_with(SUFFIX) {
        return Ok(None);
    }
    match location.open().and_then(Reader::open) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        opened => opened.map(Some),
    }
}

/// Whether the only entry is a tatami file under another name.
fn is_lone_file(first: &Entry, entries: &[Entry]) -> Result<bool> {
    Ok(entries.len() == 1 && has_magic(&first.open()?)?)
}

fn common_schema(readers: &[Reader]) -> Result<SchemaRef> {
    let first = readers.first().ok_or_else(|| Error::internal("a dataset of no files"))?.schema();
    if readers.len() == 1 {
        return Ok(first.clone());
    }
    let mut schema = restate(first, first.fields().clone(), RowChange::Changed);
    for (place, reader) in readers.iter().enumerate().skip(1) {
        if reader.schema() != readers[place - 1].schema() {
            schema = unify_stored(&schema, reader.schema()).map_err(|error| {
                let clashes = |earlier: &&Reader| unify_stored(earlier.schema(), reader.schema()).is_err();
                let earlier = readers[..place].iter().find(clashes).unwrap_or(&readers[0]);
                error.at(format_args!("{} and {}", earlier.object().location(), reader.object().location()))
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
        let (name, wider) = (field.name(), types[field.name()]);
        if needs_rewrite(field.data_type(), wider) {
            return Err(Error::input(format_args!(
                "column {name:?} has type {} in one file and {wider} in another",
                field.data_type()
            ))
            .with_hint(format_args!("`tatami convert` with --types {} joins them", types_argument(name, wider))));
        }
    }
    Ok(both)
}
