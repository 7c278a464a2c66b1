//! Rewrites neighbouring files as one, without their deleted rows, and with their side parts folded in.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use roaring::RoaringBitmap;
use tatami_dataset::{Dataset, FileWriter, Fragment};
use tatami_expr::schema::unify;
use tatami_expr::{Keys, compare_keys};
use tatami_runtime::{Error, ErrorKind, Result, Unit};

use crate::commit::edit::Edit;
use crate::commit::protocol::settle;
use crate::format::bitmap::span;
use crate::format::data_file::DataFile;
use crate::format::key_segment::NewKeys;
use crate::format::log::Operation;
use crate::format::origins::{Origins, RowsByInput};
use crate::format::progress::Progress;
use crate::format::settings::Settings;
use crate::format::tiers;
use crate::read::snapshot::Snapshot;
use crate::rewrite::categories::Categories;
use crate::rewrite::fill::Fill;
use crate::rewrite::new_file::{NewFile, Permutation, WrittenFile};
use crate::store::draft::Draft;
use crate::store::object::{ObjectKind, ObjectRef};

/// The percentage of the memory budget for reading the files of a merge. Its writer needs most of the rest.
const READER_SHARE: usize = 15;

impl Snapshot {
    /// Merges each run of this version's files, unless another writer has replaced one of them. Returns the latest
    /// version, and how many were committed.
    pub(crate) fn merge(&self, runs: &[Range<usize>], operation: Operation) -> Result<(Self, usize)> {
        self.check_writable()?;
        let runs: Vec<_> = runs.iter().map(|run| &self.data_files()[run.clone()]).collect();
        let size = |files: &&[Arc<DataFile>]| {
            (files.len(), files.iter().fold(0, |sum, file| file.bytes().saturating_add(sum)))
        };
        let mut latest = self.clone();
        let mut merges = 0;
        for batch in tiers::batches(&runs, self.collection().resources.memory, size) {
            let draft = latest.draft();
            let outcome = self.merge_together(batch, &latest, &draft, operation);
            match settle(draft, outcome) {
                Ok((after, done)) => {
                    latest = after;
                    merges += done.unwrap_or(0);
                }
                Err(error) if error.kind() == ErrorKind::NotFound => match self.newer()? {
                    // A vacuum has removed what we read or wrote.
                    Some(newer) if newer.head().last_vacuum > self.version() => return Ok((newer, merges)),
                    _ => return Err(error),
                },
                Err(error) => return Err(error),
            }
        }
        Ok((latest, merges))
    }

    /// Writes the merged files side by side, and commits them as one version after `latest`.
    fn merge_together(
        &self,
        runs: &[&[Arc<DataFile>]],
        latest: &Self,
        draft: &Draft,
        operation: Operation,
    ) -> Result<(Self, Option<usize>)> {
        let collection = self.collection();
        let files = runs.concat();
        let rows = files.iter().map(|file| file.live_rows()).sum();
        let task = match files.len() {
            1 => "rewriting 1 file".to_owned(),
            count => format!("merging {count} files"),
        };
        collection.resources.begin(&task, Some(rows), Unit::Items);
        let merges = collection.io_resources().map(runs, |files| MergedFile::write(self, files, None, draft))?;
        let merged: Vec<_> = merges.iter().map(|merge| Arc::new(merge.file.clone())).collect();
        let keys = NewKeys::join(draft, &merges.iter().flat_map(|merge| &merge.keys).collect::<Vec<_>>(), &merged)?;
        latest.transact(operation, |edit| {
            edit.merge_segments()?;
            let done = merges.iter().map(|merge| merge.apply(edit).map(usize::from)).sum::<Result<usize>>()?;
            edit.state.keys.extend(keys);
            Ok((done > 0).then_some(done))
        })
    }
}

/// Writes a file of `table` again, without its deleted rows and with the values of `fill`.
pub(crate) fn rewrite(
    table: &Snapshot,
    file: Arc<DataFile>,
    fill: Option<&Fill<'_>>,
    draft: &Draft,
) -> Result<(DataFile, Option<NewKeys>)> {
    let files = [file];
    let MergedFile { file, keys, .. } = MergedFile::write(table, &files, fill, draft)?;
    Ok((file, keys))
}

/// A merged file, and what it was made of.
struct MergedFile<'a> {
    from: &'a Snapshot,
    sources: Vec<MergeSource<'a>>,
    order: Permutation,
    file: DataFile,
    keys: Option<NewKeys>,
}

struct MergeSource<'a> {
    file: &'a DataFile,
    deleted: RoaringBitmap,
    /// How many live rows the sources before it have.
    start: u32,
}

impl MergeSource<'_> {
    /// Translates positions in this file to numbers among the live rows of all sources. Deleted rows are left out.
    fn arrivals(&self, rows: &RoaringBitmap) -> RoaringBitmap {
        let live = (rows & span(0..self.file.rows)) - &self.deleted;
        let mut deleted = self.deleted.iter().peekable();
        let mut skipped = 0;
        let arrival = |row: u32| {
            while deleted.next_if(|&deleted| deleted < row).is_some() {
                skipped += 1;
            }
            self.start + row - skipped
        };
        live.iter().map(arrival).collect()
    }
}

impl<'a> MergedFile<'a> {
    /// Writes the live rows of `files` as one file. With a `fill`, there must be just one of them.
    fn write(from: &'a Snapshot, files: &'a [Arc<DataFile>], fill: Option<&Fill<'_>>, draft: &Draft) -> Result<Self> {
        let collection = from.collection();
        let settings = from.settings().cloned().unwrap_or_default();
        let dataset = from.dataset_of(files, &collection.resources.share(READER_SHARE));
        collection.io_resources().map(dataset.fragments(), Fragment::prefetch)?;
        let is_purging = files.iter().any(|file| file.tainted);
        let categories = if is_purging { Categories::of(&dataset)? } else { Categories::default() };
        let is_sorted = is_in_order(&dataset, &settings)?;
        let batches = dataset.scan().batches()?.map(|batch| {
            let batch = categories.prune(batch?)?;
            collection.resources.advance(batch.num_rows() as u64);
            Ok(batch)
        });
        let (stored, order) = if is_sorted && fill.is_none() {
            (concatenate(&dataset, batches, &settings, draft)?, Permutation::default())
        } else {
            // Rows that interleave get new numbers throughout, and filled ones new text, so the index is built anew.
            let mut file = NewFile::new(draft, dataset.schema(), &settings)?;
            match fill {
                Some(fill) => {
                    let live = span(0..files[0].rows) - files[0].load_deleted(collection)?;
                    fill.apply(batches, live.into_iter(), |batch| file.write(&batch))?;
                }
                None => batches.into_iter().try_for_each(|batch| file.write(&batch?))?,
            }
            file.commit()?
        };
        let written = WrittenFile::open(collection, stored, &settings, from.history().epoch())?;
        let keys = written.hashes()?.map(|hashes| NewKeys::of_file(draft, written.file.slot, hashes)).transpose()?;

        let loaded = collection
            .io_resources()
            .map(files, |file| Ok((file.load_deleted(collection)?, file.origins.load(collection, file.rows)?)))?;
        // A row that has values from two inputs belongs to neither, so that replacing one does not lose the other's.
        let filled = fill.map(Fill::positions).unwrap_or_default();
        let mut sources = Vec::new();
        let mut origins = RowsByInput::new();
        let mut done = BTreeMap::<_, RoaringBitmap>::new();
        let mut start = 0;
        for (file, (deleted, inputs)) in files.iter().zip(loaded) {
            let source = MergeSource { file, deleted, start };
            for (path, rows) in inputs {
                *origins.entry(path).or_default() |= source.arrivals(&(rows - &filled));
            }
            for progress in &file.parts().progress {
                *done.entry(&progress.backfill).or_default() |= source.arrivals(&progress.load(collection, file.rows)?);
            }
            start += u32::try_from(file.live_rows()).map_err(Error::internal)?;
            sources.push(source);
        }
        let origins = Origins::write(draft, order.of_inputs(origins), start)?;
        let mut file = DataFile { origins, ..written.file };
        for (backfill, rows) in done {
            file.extensions.parts.progress.push(Progress::write(
                draft,
                backfill.clone(),
                order.positions(rows),
                start,
            )?);
        }
        Ok(Self { from, sources, order, file, keys })
    }

    /// Puts the file in the place of its sources, with whatever they have lost since they were read.
    fn apply(&self, edit: &mut Edit<'_>) -> Result<bool> {
        let is_source = |file: &Arc<DataFile>, source: &MergeSource<'_>| {
            file.id() == source.file.id() && file.parts() == source.file.parts()
        };
        let holds_sources =
            |files: &[Arc<DataFile>]| files.iter().zip(&self.sources).all(|(file, source)| is_source(file, source));
        let Some(first) = edit.files.windows(self.sources.len()).position(holds_sources) else { return Ok(false) };
        // The merged file may hold a column that has been dropped since, and that a purge believes erased.
        if edit.state.extensions.history.changes != self.from.history().changes {
            return Ok(false);
        }
        // A restore may have narrowed the columns.
        let schema = &edit.state.columns.schema;
        if schema != self.from.schema()
            && !unify(schema, self.from.schema()).is_ok_and(|both| both.fields() == schema.fields())
        {
            return Ok(false);
        }
        let mut file = self.file.clone();
        let mut lost = RoaringBitmap::new();
        for (now, source) in edit.files[first..].iter().zip(&self.sources) {
            // A purge that began meanwhile has to rewrite this file in its turn.
            file.tainted |= now.tainted && **now != *source.file;
            if now.deleted == source.file.deleted {
                continue;
            }
            let deleted = now.load_deleted(edit.base.collection())?;
            // A restore may have brought back rows that the merged file lacks.
            if !source.deleted.is_subset(&deleted) {
                return Ok(false);
            }
            lost |= source.arrivals(&deleted);
        }
        edit.files.splice(first..first + self.sources.len(), [file.into()]);
        edit.delete([(first, &self.order.positions(lost))])?;
        Ok(true)
    }
}

/// Whether the files' rows, one file after another, are in the order of the sort key, if there is one.
fn is_in_order(dataset: &Dataset, settings: &Settings) -> Result<bool> {
    let Some(key) = &settings.layout.columns.sort_key else { return Ok(true) };
    let seams: Vec<u64> =
        (1..dataset.fragments().len()).map(|file| dataset.first_row(file).0).flat_map(|row| [row - 1, row]).collect();
    let seams = dataset.take_columns(&seams, &dataset.projection(Some(&[key]))?)?;
    let keys = Keys::of(seams.column(0))?;
    Ok((1..seams.num_rows()).all(|row| compare_keys(keys.get(row - 1), keys.get(row)).is_le()))
}

/// Encodes the columns anew, with fresh dictionaries, and joins the postings without reading the text.
fn concatenate(
    dataset: &Dataset,
    batches: impl Iterator<Item = Result<RecordBatch>>,
    settings: &Settings,
    draft: &Draft,
) -> Result<ObjectRef> {
    let (output, receipt) = draft.create(ObjectKind::Rows)?;
    let mut writer =
        FileWriter::merging(output, dataset, &settings.file_layout(dataset.schema()), &draft.collection.resources)?;
    for batch in batches {
        writer.write(&batch?)?;
    }
    writer.commit()?;
    receipt.finish()
}
