//! Tables that follow the objects in a bucket or a folder: each a signed collection at `ROOT/db/DB/TABLE`.

mod definition;
mod index;
mod sync;

use serde_json::Value;
use tatami_storage::Depth;

pub use definition::{MAX_DEFINITION_BYTES, is_definition_key};
pub use sync::Synced;

use crate::collection::{Collection, KEY_VARIABLE, SigningKey};
use crate::{Error, ErrorKind, Location, Resources, Result};
use definition::Definition;
use tatami_runtime::{Action, Place, action, message, option};

/// The least memory that a table gets while several are synced at once. A rule of thumb.
const TABLE_MEMORY: usize = 256 << 20;

/// The tables under `ROOT/db/DB`.
#[derive(Clone, Debug)]
pub struct Database {
    root: Location,
    name: String,
    key: SigningKey,
    allow_unsafe: bool,
    resources: Resources,
}

impl Database {
    /// Takes the signing key from the environment. `allow_unsafe` allows Ion input and, with no key, the public one.
    pub fn open(root: &Location, name: &str, allow_unsafe: bool, resources: &Resources) -> Result<Self> {
        let key = SigningKey::from_environment()?.or(allow_unsafe.then_some(SigningKey::PUBLIC)).ok_or_else(|| {
            Error::input(format_args!("tables are signed, and {KEY_VARIABLE} is not set"))
                .with_hint(SigningKey::hint())
                .and_hint(message!["or ", option("unsafe").on(), " signs with a key that everyone knows"])
        })?;
        Ok(Self {
            root: root.clone(),
            name: checked_name(name)?.to_owned(),
            key,
            allow_unsafe,
            resources: resources.clone(),
        })
    }

    /// Stores the definition in `file`, replacing any earlier one, and syncs its table.
    pub fn create(&self, file: &Location) -> Result<Synced> {
        let definition = Definition::read(file).map_err(|error| error.at(file))?;
        let table = self.table(&definition.name, &self.resources)?;
        // A definition that could never sync must not replace one that can.
        let plan = self.plan(&definition, &table).map_err(|error| error.at(file))?;
        let snapshot = table.define(&definition.to_json()?, |earlier| plan.check_settings(earlier))?;
        self.apply(plan, snapshot)
    }

    /// Syncs every table, several at a time. One that fails stops no other.
    pub fn sync(&self) -> Result<Vec<Result<Synced>>> {
        let folders = self.folder().listing("", Depth::Children)?.folders;
        let names: Vec<&str> = folders.iter().map(Location::name).filter(|name| checked_name(name).is_ok()).collect();
        let at_once =
            self.root.io_resources(&self.resources).at_bytes_per_thread(TABLE_MEMORY).threads.min(names.len()).max(1);
        let each = Resources {
            threads: self.resources.threads.div_ceil(at_once),
            memory: self.resources.memory / at_once,
            ..self.resources.clone()
        };
        let sync = |name: &str| {
            Ok(self
                .sync_table(name, &each)
                .map_err(|error| error.at(Place::other(format_args!("table {name}"))))
                .transpose())
        };
        let outcomes: Vec<_> =
            Resources { threads: at_once, ..each.clone() }.map(names, sync)?.into_iter().flatten().collect();
        if outcomes.is_empty() {
            return Err(Error::new(ErrorKind::NotFound, "the database has no tables").at(self.folder()).with_hint(
                message![action(Action::SdbCreate).on(&self.root).on(&self.name).on("DEFINITION.json"), " makes one"],
            ));
        }
        Ok(outcomes)
    }

    /// A table's index, once its signature has been checked.
    pub fn describe(&self, table: &str) -> Result<Value> {
        let table = self.table(table, &self.resources)?;
        let snapshot = table
            .latest()?
            .ok_or_else(|| Error::new(ErrorKind::NotFound, "there is no such table").at(table.location()))?;
        match self.current_index(&snapshot)? {
            Some(index) => Ok(index),
            None => self.derive_index(&snapshot),
        }
    }

    /// `None` if the folder holds no table: a `create` may be under way, or have been killed.
    fn sync_table(&self, name: &str, resources: &Resources) -> Result<Option<Synced>> {
        let table = self.table(name, resources)?;
        let Some(snapshot) = table.latest()? else { return Ok(None) };
        let Some(definition) = snapshot.definition().map(Definition::from_json).transpose()? else { return Ok(None) };
        self.apply(self.plan(&definition, &table)?, snapshot).map(Some)
    }

    fn folder(&self) -> Location {
        self.root.join("db").join(&self.name)
    }

    fn table(&self, name: &str, resources: &Resources) -> Result<Collection> {
        Ok(Collection::with_key(&self.folder().join(checked_name(name)?), Some(self.key.clone()), resources))
    }
}

/// Names become folders, so they must not lead anywhere else.
fn checked_name(name: &str) -> Result<&str> {
    let is_plain = |c: char| c.is_alphanumeric() || "_-.".contains(c);
    if name.is_empty() || name.starts_with('.') || !name.chars().all(is_plain) {
        return Err(Error::input(format_args!("{name:?} cannot name a database or a table"))
            .with_hint("use letters, digits, _, - and dots, and no dot at the start"));
    }
    Ok(name)
}
