//! Takes a purge's rows out of tagged versions, which stay readable.

use std::collections::HashSet;
use std::sync::Arc;

use tatami_expr::Filter;
use tatami_runtime::{Error, ErrorKind, Result};

use crate::change::delete::is_positional;
use crate::commit::edit::Edit;
use crate::commit::protocol::settle;
use crate::format::data_file::DataFile;
use crate::format::key_segment::NewKeys;
use crate::format::log::Operation;
use crate::read::key_search::RowsByFile;
use crate::read::snapshot::Snapshot;
use crate::rewrite::merge::rewrite;
use crate::store::draft::Draft;
use crate::store::object::ObjectId;

/// A tagged version, and the rows that a purge must erase from it.
pub(crate) struct TaggedCopies {
    pub table: Snapshot,
    /// The same, with the names that the filter uses.
    pub renamed: Snapshot,
    /// Deleted already or not.
    pub rows: RowsByFile,
}

impl TaggedCopies {
    /// Starts with the rows that pass `filter` in the tagged `table`. `matched` are those that do in the `latest` version.
    pub fn find(table: Snapshot, latest: &Snapshot, filter: &Filter, matched: &RowsByFile) -> Result<Self> {
        let renamed = table.named_as(latest)?;
        // A condition on a column that came later says nothing of this version. As null, `score IS NULL` would empty it.
        let has_columns = |condition: &Filter| {
            let is_there = |column: &String| renamed.schema().index_of(column).is_ok();
            !is_positional(condition, latest) && latest.columns_named_by(condition).iter().all(is_there)
        };
        let (conditions, skipped): (Vec<Filter>, Vec<Filter>) = filter.disjuncts().into_iter().partition(has_columns);
        let mut rows = RowsByFile::new();
        if let Some(filter) = conditions.into_iter().reduce(Filter::or) {
            let whole = renamed.data_files().iter().map(|file| file.whole()).collect();
            let dataset = renamed.variant(renamed.state().clone(), whole).dataset(&latest.collection().resources);
            rows.extend(dataset.scan().filter(filter).passing_positions()?.into_iter().enumerate());
        }

        let is_unstable =
            |column: &String| [latest, &table].iter().any(|table| table.history().unstable.contains(column));
        let is_unsure = !skipped.is_empty() || latest.columns_read_by(filter).iter().any(is_unstable);
        if latest.key().is_none() && is_unsure && may_have_moved(&table, latest, matched) {
            return Err(Error::input("with no key, it cannot be told which of its rows are those to purge")
                .with_hint("choose the rows by columns that have not changed since, or delete the tag"));
        }
        Ok(Self { table, renamed, rows })
    }
}

/// Whether a merge may have moved some of the rows of `tagged` to a file of `latest` in which there are matches.
fn may_have_moved(tagged: &Snapshot, latest: &Snapshot, matched: &RowsByFile) -> bool {
    let ids = |table: &Snapshot| table.data_files().iter().map(|file| file.id()).collect::<HashSet<ObjectId>>();
    let earlier = ids(tagged);
    !earlier.is_subset(&ids(latest)) && matched.keys().any(|&index| !earlier.contains(&latest.data_files()[index].id()))
}

/// A tainted file, written anew. Every version that has just the same rows and columns in it shares the result.
struct CleanFile {
    table: Snapshot,
    source: Arc<DataFile>,
    file: Arc<DataFile>,
    keys: Option<NewKeys>,
}

impl CleanFile {
    fn replaces(&self, table: &Snapshot, file: &DataFile) -> bool {
        let deleted = |file: &DataFile| file.deleted.map(|deleted| deleted.bitmap.hash);
        file.id() == self.source.id()
            && file.parts() == self.source.parts()
            && deleted(file) == deleted(&self.source)
            && table.schema() == self.table.schema()
            && table.history().changes == self.table.history().changes
            && table.settings().zip(self.table.settings()).is_some_and(|(ours, theirs)| ours.admits(theirs))
    }
}

impl Snapshot {
    /// Rewrites the tainted files of tagged versions, and gives the latest version.
    pub(crate) fn rewrite_tagged(&self) -> Result<Self> {
        let draft = self.draft();
        let mut clean = Vec::new();
        let outcome = self.transact(Operation::Purge, |edit| {
            let base = edit.base;
            let tainted = base.state().extensions.tags.versions.iter().filter(|(_, tagged)| tagged.tainted);
            for (&version, _) in tainted {
                let table = base.tagged(version)?;
                write_missing(&table, &mut clean, &draft)?;
                let mut edited = Edit::new(&table);
                edited.use_clean_files(&clean)?;
                // The key index has the hashes of the purged keys.
                let segments = std::mem::take(&mut edited.state.keys);
                edited.add_merged_keys(&segments)?;
                edit.store_tagged(edited, true)?;
            }
            edit.use_clean_files(&clean)?;
            let has_changed = edit.state.extensions.tags != base.state().extensions.tags;
            Ok(has_changed.then(|| edit.tagged_objects.clone()))
        });
        if let Ok((_, Some(objects))) = &outcome {
            draft.keep(objects.iter().copied());
        }
        match settle(draft, outcome) {
            Err(error) if error.kind() == ErrorKind::NotFound && self.is_overtaken_by_vacuum()? => self.current(),
            outcome => Ok(outcome?.0),
        }
    }
}

fn write_missing(table: &Snapshot, clean: &mut Vec<CleanFile>, draft: &Draft) -> Result<()> {
    for source in table.data_files().iter().filter(|file| file.tainted) {
        if !clean.iter().any(|clean| clean.replaces(table, source)) {
            let (file, keys) = rewrite(table, source.clone(), None, draft)?;
            clean.push(CleanFile { table: table.clone(), source: source.clone(), file: file.into(), keys });
        }
    }
    Ok(())
}

impl Edit<'_> {
    fn use_clean_files(&mut self, clean: &[CleanFile]) -> Result<()> {
        let mut keys = Vec::new();
        for file in self.files.iter_mut().filter(|file| file.tainted) {
            if let Some(clean) = clean.iter().find(|clean| clean.replaces(self.base, file)) {
                *file = clean.file.clone();
                keys.extend(&clean.keys);
            }
        }
        self.state.keys.extend(NewKeys::join(&self.draft, &keys, &self.files)?);
        Ok(())
    }
}
