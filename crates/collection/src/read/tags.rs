//! Reads versions by their tags.

use std::fmt;
use std::str::FromStr;

use tatami_runtime::{Action, Error, ErrorKind, Place, Resources, Result, action, message};
use tatami_storage::Location;

use crate::format::parts::move_vector_index;
use crate::format::tagged::TaggedTable;
use crate::read::snapshot::Snapshot;
use crate::store::collection::Collection;

const MAX_TAG_BYTES: usize = 100;

/// A version, by its number or by a tag.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Version {
    /// As the log shows it.
    Number(u64),
    /// A name that [`Collection::tag`] gave it.
    Tag(String),
}

impl Version {
    /// Its number in the collection at `location`, which is read only for a tag.
    pub fn number_in(&self, location: &Location, resources: &Resources) -> Result<u64> {
        if let Self::Number(number) = self {
            return Ok(*number);
        }
        let latest = if location.is_glob() { None } else { Collection::at(location, resources)?.latest()? };
        latest
            .ok_or_else(|| Error::usage("only a collection has tags, and there is none here").at(location))?
            .number_of(self)
    }
}

impl From<u64> for Version {
    fn from(number: u64) -> Self {
        Self::Number(number)
    }
}

impl FromStr for Version {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.parse() {
            Ok(number) => Ok(Self::Number(number)),
            Err(_) => check_tag(text).map(|()| Self::Tag(text.to_owned())),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Tag(name) => name.fmt(f),
        }
    }
}

pub(crate) fn check_tag(name: &str) -> Result<()> {
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
    let is_number = name.chars().all(|c| c.is_ascii_digit());
    if is_plain && !is_number && name.starts_with(char::is_alphanumeric) && name.len() <= MAX_TAG_BYTES {
        return Ok(());
    }
    Err(Error::usage(format_args!("\"{name:.120}\" cannot be a tag")).with_hint(format_args!(
        "a tag has up to {MAX_TAG_BYTES} letters, digits, dots, hyphens and underscores, starts with a letter or a \
         digit, and is no whole number"
    )))
}

impl Snapshot {
    /// The tags that this version knows, each with the version that it names, by name.
    pub fn tags(&self) -> Vec<(String, u64)> {
        self.state().extensions.tags.names.clone().into_iter().collect()
    }

    /// Whether an earlier version can still be read.
    pub fn keeps(&self, version: u64) -> bool {
        version >= self.oldest_version() || self.state().extensions.tags.versions.contains_key(&version)
    }

    /// The number that `version` stands for.
    pub fn number_of(&self, version: &Version) -> Result<u64> {
        let name = match version {
            Version::Number(number) => return Ok(*number),
            Version::Tag(name) => name,
        };
        let root = &self.collection().root;
        self.state().extensions.tags.names.get(name).copied().ok_or_else(|| {
            Error::new(ErrorKind::NotFound, format_args!("there is no tag {name:?}"))
                .at(root)
                .with_hint(message![action(Action::CollectionTags).on(root), " lists the tags"])
        })
    }

    /// A tagged version, from the copy of its table that this version points at.
    pub(crate) fn tagged(&self, version: u64) -> Result<Self> {
        let collection = self.collection();
        let tagged = self.state().extensions.tags.versions.get(&version).ok_or_else(|| collection.expired(version))?;
        let (manifest, table) = collection
            .root
            .side_by_side(|| collection.manifest(version), || collection.read_record::<TaggedTable>(&tagged.table));
        Ok(Self::of_tagged(collection, &manifest?, table?, tagged.revised))
    }

    /// Every tagged version, oldest first.
    pub(crate) fn all_tagged(&self) -> Result<Vec<Self>> {
        let versions = self.state().extensions.tags.versions.keys();
        self.collection().io_resources().map(versions, |&version| self.tagged(version))
    }

    /// Names a tagged version in errors.
    pub(crate) fn place_of_tag(&self, version: u64) -> Place {
        let mut names = self.state().extensions.tags.names.iter().filter(|(_, tagged)| **tagged == version);
        Place::other(format_args!("the tag {:?}", names.next().map_or("", |(name, _)| name)))
    }

    /// The same rows, with the names that their columns have in a `later` version. A column that was dropped since
    /// stays, unless another has been given its name.
    pub(crate) fn named_as(&self, later: &Self) -> Result<Self> {
        let mut state = self.state().clone();
        let mut files = self.data_files().to_vec();
        for (from, to) in self.history().renames_to(later.history()) {
            if state.columns.schema.index_of(to).is_ok() {
                state.drop_column(to)?;
                files.iter_mut().for_each(|file| move_vector_index(file, to, None));
            }
            if state.columns.schema.index_of(from).is_ok() {
                state.rename_column(from, to)?;
                files.iter_mut().for_each(|file| move_vector_index(file, from, Some(to)));
            }
        }
        Ok(self.variant(state, files))
    }
}
