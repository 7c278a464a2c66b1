//! Renames and drops columns. Neither touches a data file.

use std::sync::Arc;

use tatami_dataset::column_of_field;
use tatami_runtime::{Action, Error, Result, action, message, option};

use crate::commit::edit::Edit;
use crate::commit::protocol::settle;
use crate::format::log::Operation;
use crate::format::parts::move_vector_index;
use crate::format::settings::CHUNK_COLUMN;
use crate::read::snapshot::Snapshot;
use crate::read::watch::note_purge;
use crate::rewrite::reindex::NewIndexes;
use crate::store::collection::Collection;

impl Collection {
    /// Gives a column another name, in the key and the index too. It returns the new version.
    ///
    /// An index has more terms for a field called `title`, so it is built anew if a field gains or loses that name.
    pub fn rename(&self, from: &str, to: &str) -> Result<u64> {
        let latest = self.snapshot(None)?;
        let draft = latest.draft();
        let mut indexes = NewIndexes::new(&draft, &self.resources);
        let outcome = latest.transact(Operation::Rename, |edit| {
            let base = edit.base;
            base.check_has_named_columns()?;
            base.check_has_column(from)?;
            base.check_name(to)?;
            if base.schema().index_of(to).is_ok() {
                return Err(Error::input(format_args!("it has a column {to:?} already")).at(&self.root));
            }
            if from == CHUNK_COLUMN {
                base.check_values_may_change(from, "renamed")?;
            }
            base.check_no_rule_reads(from, "renamed")?;
            edit.state.rename_column(from, to)?;
            edit.files.iter_mut().for_each(|file| move_vector_index(file, from, Some(to)));
            edit.forget_progress(&|backfill| backfill.columns.iter().any(|name| name == from));
            edit.check_indexes()?;
            let [before, after] =
                [base.state(), &edit.state].map(|state| state.settings.as_ref()?.layout.index.clone());
            if let Some((_, index)) =
                before.zip(after).filter(|(before, after)| before.title_field() != after.title_field())
            {
                indexes.attach(edit, &index)?;
            }
            Ok(Some(()))
        });
        Ok(settle(draft, outcome)?.0.version())
    }

    /// Removes columns. Earlier versions keep them, and so does each file until it is rewritten. An index that covers
    /// one of them is built anew without it. It returns the new version.
    pub fn drop_columns(&self, columns: &[impl AsRef<str>]) -> Result<u64> {
        self.snapshot(None)?.drop_columns(&names_of(columns), false)
    }

    /// Removes columns, or some that were dropped before, and erases their values: from every file, and from tagged
    /// versions. Every other earlier version is removed. It returns the first version without them.
    pub fn purge_columns(&self, columns: &[impl AsRef<str>]) -> Result<u64> {
        self.snapshot(None)?.drop_columns(&names_of(columns), true)
    }
}

fn names_of(columns: &[impl AsRef<str>]) -> Vec<String> {
    let mut names: Vec<String> = columns.iter().map(|name| name.as_ref().to_owned()).collect();
    names.sort();
    names.dedup();
    names
}

impl Snapshot {
    fn drop_columns(&self, columns: &[String], purges: bool) -> Result<u64> {
        if columns.is_empty() {
            return Err(Error::usage("name at least one column to drop"));
        }
        let draft = self.draft();
        let mut indexes = NewIndexes::new(&draft, &self.collection().resources);
        let outcome = self.transact(if purges { Operation::Purge } else { Operation::Drop }, |edit| {
            let base = edit.base;
            base.check_has_named_columns()?;
            let mut present = Vec::new();
            for column in columns {
                if purges && base.history().has_dropped(column) && base.schema().index_of(column).is_err() {
                    continue;
                }
                base.check_has_column(column)?;
                base.check_no_rule_reads(column, "dropped")?;
                present.push(column.clone());
            }
            edit.drop_columns(&present, &mut indexes)?;
            if purges {
                edit.taint_dropped(columns)?;
                edit.purge_columns_of_tags(columns)?;
                edit.begin_purge();
            }
            Ok(Some(()))
        });
        let (latest, _) = settle(draft, outcome)?;
        if purges {
            note_purge();
            latest.finish_purge()?;
        }
        Ok(latest.version())
    }
}

impl Edit<'_> {
    fn drop_columns(&mut self, columns: &[String], indexes: &mut NewIndexes<'_>) -> Result<()> {
        let base = self.base;
        let root = &base.collection().root;
        if columns.len() == base.schema().fields().len() {
            return Err(Error::input("a collection needs at least one column").at(root));
        }
        for column in columns {
            base.check_may_drop(column)?;
            self.state.drop_column(column)?;
            self.files.iter_mut().for_each(|file| move_vector_index(file, column, None));
        }
        self.forget_progress(&|backfill| backfill.columns.iter().any(|name| columns.contains(name)));

        let Some(settings) = &mut self.state.settings else { return Ok(()) };
        if let Some(index) = settings.layout.index.clone() {
            let is_dropped = |column: usize| columns.contains(base.schema().field(column).name());
            let mut kept = index.clone();
            kept.fields.retain(|field| !column_of_field(base.schema(), &field.name).is_some_and(is_dropped));
            if kept.fields.is_empty() {
                let other = action(Action::Index).on(root).with(option("index").choose("..."));
                return Err(Error::input(format_args!(
                    "the index covers only {index}, and would be left with nothing"
                ))
                .at(root)
                .with_hint(message!["index another column first, with ", other]));
            }
            if kept != index {
                settings.set_index(&kept)?;
                indexes.attach(self, &kept)?;
            }
        }
        self.check_indexes()
    }

    /// Fails unless every index has its columns.
    pub fn check_indexes(&self) -> Result<()> {
        for kind in self.state.settings.iter().flat_map(|settings| settings.layout.indexes()) {
            kind.check(&self.state.columns.schema).map_err(|error| error.at(&self.base.collection().root))?;
        }
        Ok(())
    }

    /// Lets go of the parts that hold only dropped columns, and marks the files that still hold some of `columns`. It
    /// says whether anything changed.
    fn taint_dropped(&mut self, columns: &[String]) -> Result<bool> {
        let history = &self.state.extensions.history;
        let mut has_changed = false;
        for file in &mut self.files {
            let before = file.clone();
            file.parts_mut().drop_unused(history);
            for column in columns {
                if file.hides_values_of(column, history)? {
                    Arc::make_mut(file).tainted = true;
                }
            }
            has_changed |= *file != before;
        }
        Ok(has_changed)
    }

    fn purge_columns_of_tags(&mut self, columns: &[String]) -> Result<()> {
        let base = self.base;
        for tagged in base.all_tagged()? {
            // It may know the columns by earlier names.
            let renamed = tagged.named_as(base)?;
            let own_name = |column| renamed.history().name_at(tagged.history().epoch(), column).map(str::to_owned);
            let mut names: Vec<String> = columns.iter().filter_map(|column| own_name(column)).collect();
            // A name that was used again after a drop leads only to the later column, and the dropped one must go too.
            for field in tagged.schema().fields() {
                let dropped_as = tagged.history().dropped_in(base.history(), field.name());
                let is_purged = columns.iter().any(|column| dropped_as == Some(column.as_str()));
                if is_purged && !names.contains(field.name()) {
                    names.push(field.name().clone());
                }
            }
            let present: Vec<String> =
                names.iter().filter(|name| tagged.schema().index_of(name).is_ok()).cloned().collect();
            // Its files may still hold those that were dropped before it.
            names.extend(columns.iter().filter(|column| tagged.history().has_dropped(column)).cloned());
            let mut edited = Edit::new(&tagged);
            let draft = tagged.draft();
            edited
                .drop_columns(&present, &mut NewIndexes::new(&draft, &base.collection().resources))
                .map_err(|error| error.at(base.place_of_tag(tagged.version())).with_hint("delete the tag first"))?;
            edited.draft.adopt(draft);
            if edited.taint_dropped(&names)? || !present.is_empty() {
                self.store_tagged(edited, true)?;
            }
        }
        Ok(())
    }
}
