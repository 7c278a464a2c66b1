//! Refuses a change to a column that the collection relies on.

use std::collections::HashSet;

use tatami_dataset::{FILE_COLUMN, ROW_COLUMN};
use tatami_runtime::{Action, Error, Message, Result, action, message, option};

use crate::format::settings::CHUNK_COLUMN;
use crate::read::snapshot::Snapshot;

impl Snapshot {
    /// Fails unless it has columns, and each has a name of its own, by which parts can tell them apart.
    pub(crate) fn check_has_named_columns(&self) -> Result<()> {
        let root = &self.collection().root;
        if self.settings().is_none() {
            return Err(Error::input("nothing has been added to it yet").at(root));
        }
        let mut seen = HashSet::new();
        match self.schema().fields().iter().find(|field| !seen.insert(field.name())) {
            Some(field) => {
                let cause = format!("it has two columns called {:?}, so its columns cannot be changed", field.name());
                Err(Error::input(cause).at(root))
            }
            None => Ok(()),
        }
    }

    pub(crate) fn check_has_column(&self, column: &str) -> Result<()> {
        if self.schema().index_of(column).is_ok() {
            return Ok(());
        }
        let known = self.schema().fields().iter().map(|field| field.name().as_str());
        Err(Error::unknown_column(column, known).at(&self.collection().root))
    }

    /// Fails if a new column cannot have this name.
    pub(crate) fn check_name(&self, column: &str) -> Result<()> {
        if column.is_empty() || [ROW_COLUMN, FILE_COLUMN].contains(&column) {
            return Err(Error::usage(format_args!("a column cannot be called {column:?}")).at(&self.collection().root));
        }
        Ok(())
    }

    /// Fails if the values of `column` identify or order the rows. `change` is what was to be done, such as "dropped".
    pub(crate) fn check_values_may_change(&self, column: &str, change: &str) -> Result<()> {
        let Some(settings) = self.settings() else { return Ok(()) };
        let role = if settings.columns_of_key(self.schema()).iter().any(|key| key == column) {
            "holds the key"
        } else if settings.layout.columns.sort_key.as_deref() == Some(column) {
            "is the sort key"
        } else if settings.chunked && column == CHUNK_COLUMN {
            "numbers the chunks"
        } else {
            return Ok(());
        };
        Err(self.refusal(column, role.into(), change))
    }

    pub(crate) fn check_may_drop(&self, column: &str) -> Result<()> {
        self.check_values_may_change(column, "dropped")?;
        if self.settings().is_some_and(|settings| settings.newest.as_deref() == Some(column)) {
            return Err(self.refusal(column, message!["is the column of ", option("newest")], "dropped"));
        }
        Ok(())
    }

    /// Fails if a blocked rule reads `column`. A rule is stored as it was written, so it could not follow.
    pub(crate) fn check_no_rule_reads(&self, column: &str, change: &str) -> Result<()> {
        for rule in self.state().extensions.blocklist.rules(self.collection())? {
            let Ok(predicate) = rule.bind(self.schema()) else { continue };
            let is_read = predicate.columns().into_iter().any(|index| self.schema().field(index).name() == column);
            // A query names a field as `title:word`.
            let is_queried = predicate.matches().iter().any(|query| query.contains(':') && query.contains(column));
            if is_read || is_queried {
                let blocked = action(Action::CollectionBlocked).on(&self.collection().root);
                return Err(self
                    .refusal(column, format!("is in the blocked rule {:.80}", rule.to_string()).into(), change)
                    .with_hint(message!["unblock the rule first: ", blocked, " lists them"]));
            }
        }
        Ok(())
    }

    pub(crate) fn refusal(&self, column: &str, role: Message, change: &str) -> Error {
        Error::input(message![format!("column {column:?} "), role, format!(", so it cannot be {change}")])
            .at(&self.collection().root)
    }
}
