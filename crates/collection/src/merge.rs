//! Rewrites neighbouring files as one, without their deleted rows.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use roaring::RoaringBitmap;
use tatami_dataset::{Dataset, FileWriter, Fragment};
use tatami_expr::schema::unify;
use tatami_expr::{Keys, compare_keys};
use tatami_runtime::{Error, ErrorKind, Result, Unit};

use crate::categories::Categories;
use crate::data_file::DataFile;
use crate::draft::Draft;
use crate::edit::Edit;
use crate::fill::Fill;
use crate::keys::NewKeys;
use crate::new_file::{NewFile, Order, Written};
use crate::objects::{Kind, Stored};
use crate::origins::{Origins, RowsByInput, span};
use crate::tiers::{self, Size};
use crate::{Collection, Operation, Settings, Snapshot};

/// The percentage of the memory budget for reading the files of a merge. Its writer needs most of the rest.
const READER_SHARE: usize = 15;

/// Merged files may be due again, and races may spoil a plan. This ends the work while others keep adding.
const MAX_ROUNDS: usize = 8;

/// What merging did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Merged {
    /// The latest version.
    pub version: u64,
    /// How many merges were committed.
    pub merges: usize,
    /// How many data files there were.
    pub files_before: usize,
    /// How many there are.
    pub files_after: usize,
}

impl Collection {
    /// Merges into as few files as can be, and drops every deleted row.
    pub fn compact(&self) -> Result<Merged> {
        self.snapshot(None)?.merge_by(tiers::thorough)
    }
}

impl Snapshot {
    /// Merges files wherever a tier has too many. It follows each add.
    pub fn merge_due(&self) -> Result<Merged> {
        self.merge_by(tiers::due)
    }

    fn merge_by(&self, plan: fn(&[Size]) -> Vec<Range<usize>>) -> Result<Merged> {
        self.check_writable()?;
        let (mut latest, mut merges) = (self.finish_purge()?.0, 0);
        for _ in 0..MAX_ROUNDS {
            let size = |file: &Arc<DataFile>| Size {
                live_bytes: file.live_bytes(),
                live_rows: file.live_rows(),
                deleted_rows: file.deleted_rows(),
            };
            let planned = plan(&latest.data_files().iter().map(size).collect::<Vec<_>>());
            if planned.is_empty() {
                break;
            }
            let done;
            (latest, done) = latest.merge(&planned, Operation::Merge)?;
            merges += done;
        }
        let (files_before, files_after) = (self.data_files().len(), latest.data_files().len());
        Ok(Merged { version: latest.version(), merges, files_before, files_after })
    }

    /// Merges each run of this version's files, unless another writer has replaced one of them. Returns the latest
    /// version, and how many were committed.
    pub(crate) fn merge(&self, runs: &[Range<usize>], operation: Operation) -> Result<(Self, usize)> {
        self.check_writable()?;
        let runs: Vec<_> = runs.iter().map(|run| &self.data_files()[run.clone()]).collect();
        let size = |files: &&[Arc<DataFile>]| {
            (files.len(), files.iter().fold(0, |sum, file| file.stored.length.saturating_add(sum)))
        };
        let (mut latest, mut merges) = (self.clone(), 0);
        for batch in tiers::batches(&runs, self.collection().resources.memory, size) {
            let draft = Draft::new(&latest);
            let outcome = self.merge_together(batch, &latest, &draft, operation);
            match draft.settle(outcome) {
                Ok((after, done)) => (latest, merges) = (after, merges + done.unwrap_or(0)),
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
        let (collection, files) = (self.collection(), runs.concat());
        let rows = files.iter().map(|file| file.live_rows()).sum();
        collection.resources.begin(&format!("merging {} files", files.len()), Some(rows), Unit::Items);
        let merges = collection.io_resources().map(runs, |files| Merge::write(self, files, None, draft))?;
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
    let Merge { file, keys, .. } = Merge::write(table, &files, fill, draft)?;
    Ok((file, keys))
}

/// A merged file, and what it was made of.
struct Merge<'a> {
    from: &'a Snapshot,
    sources: Vec<Source<'a>>,
    order: Order,
    file: DataFile,
    keys: Option<NewKeys>,
}

struct Source<'a> {
    file: &'a DataFile,
    deleted: RoaringBitmap,
    /// How many live rows the sources before it have.
    start: u32,
}

impl Source<'_> {
    /// Where those of `rows` that were live come among the live rows of all sources.
    fn arrivals(&self, rows: &RoaringBitmap) -> RoaringBitmap {
        let live = (rows & span(0..self.file.rows)) - &self.deleted;
        let (mut deleted, mut skipped) = (self.deleted.iter().peekable(), 0);
        let arrival = |row: u32| {
            while deleted.next_if(|&deleted| deleted < row).is_some() {
                skipped += 1;
            }
            self.start + row - skipped
        };
        live.iter().map(arrival).collect()
    }
}

impl<'a> Merge<'a> {
    /// A `fill` is for a single file.
    fn write(from: &'a Snapshot, files: &'a [Arc<DataFile>], fill: Option<&Fill<'_>>, draft: &Draft) -> Result<Self> {
        let (collection, settings) = (from.collection(), from.settings().cloned().unwrap_or_default());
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
            (concatenate(&dataset, batches, &settings, draft)?, Order::default())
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
        let written = Written::open(collection, stored, &settings)?;
        let keys = written.hashes()?.map(|hashes| NewKeys::of_file(draft, written.file.slot, hashes)).transpose()?;

        let loaded = collection
            .io_resources()
            .map(files, |file| Ok((file.load_deleted(collection)?, file.origins.load(collection, file.rows)?)))?;
        // A row that has values from two inputs belongs to neither, so that replacing one does not lose the other's.
        let filled = fill.map(Fill::positions).unwrap_or_default();
        let (mut sources, mut origins, mut start) = (Vec::new(), RowsByInput::new(), 0);
        for (file, (deleted, inputs)) in files.iter().zip(loaded) {
            let source = Source { file, deleted, start };
            for (path, rows) in inputs {
                *origins.entry(path).or_default() |= source.arrivals(&(rows - &filled));
            }
            start += u32::try_from(file.live_rows()).map_err(Error::internal)?;
            sources.push(source);
        }
        let origins = Origins::write(draft, order.of_inputs(origins), start)?;
        Ok(Self { from, sources, order, file: DataFile { origins, ..written.file }, keys })
    }

    /// Puts the file in the place of its sources, with whatever they have lost since they were read.
    fn apply(&self, edit: &mut Edit<'_>) -> Result<bool> {
        let is_source = |file: &Arc<DataFile>, source: &Source<'_>| file.id() == source.file.id();
        let holds_sources =
            |files: &[Arc<DataFile>]| files.iter().zip(&self.sources).all(|(file, source)| is_source(file, source));
        let Some(first) = edit.files.windows(self.sources.len()).position(holds_sources) else { return Ok(false) };
        // A restore may have narrowed the columns.
        let schema = &edit.state.columns.schema;
        if schema != self.from.schema()
            && !unify(schema, self.from.schema()).is_ok_and(|both| both.fields() == schema.fields())
        {
            return Ok(false);
        }
        let (mut file, mut lost) = (self.file.clone(), RoaringBitmap::new());
        for (now, source) in edit.files[first..].iter().zip(&self.sources) {
            // A purge that began meanwhile has to rewrite this file in its turn.
            file.tainted |= now.tainted && **now != *source.file;
            if now.deleted == source.file.deleted {
                continue;
            }
            let deleted = now.load_deleted(edit.base.collection())?;
            // Or it may have brought back rows that we left out.
            if !source.deleted.is_subset(&deleted) {
                return Ok(false);
            }
            lost |= source.arrivals(&deleted);
        }
        edit.files.splice(first..first + self.sources.len(), [file.into()]);
        edit.delete([(first, &self.order.positions(lost))]).map(|_| true)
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
) -> Result<Stored> {
    let (output, receipt) = draft.create(Kind::Rows)?;
    let mut writer = FileWriter::merging(output, dataset, &settings.file_layout(), &draft.collection.resources)?;
    for batch in batches {
        writer.write(&batch?)?;
    }
    writer.commit()?;
    receipt.finish()
}
