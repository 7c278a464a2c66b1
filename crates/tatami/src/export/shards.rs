//! A folder of files of about one size.

use std::fs::{self, File};
use std::path::Path;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use tatami_expr::schema::{RowChange, restate};
use tatami_file::raw_bytes;
use tatami_runtime::{Message, message, option};

use super::{Export, Format};
use crate::{Error, ErrorKind, Location, Resources, Result, Rows};

const PREFIX: &str = "part-";
/// How much is written on trial, in memory, to learn how well the rows compress.
const TRIAL_BYTES: u64 = 4 << 20;

pub(super) fn write(export: &Export, shard_bytes: u64, rows: &mut Rows, resources: &Resources) -> Result<()> {
    let folder = &export.output;
    check_replaceable(export)?;
    let mut written = Vec::new();
    let Some(path) = folder.as_path() else {
        // A bucket cannot rename a folder into place, so a failure takes back what was written.
        return fill(export, folder, shard_bytes, rows, resources, &mut written)
            .inspect_err(|_| written.iter().for_each(|shard| drop(shard.delete())));
    };
    let at_folder = |error| Error::from(error).at(folder);
    let parent = Path::new(".").join(path.parent().unwrap_or(path));
    let hidden = tempfile::Builder::new().prefix(".tatami-").tempdir_in(&parent).map_err(at_folder)?;
    let staged = hidden.path().join("new");
    fs::create_dir(&staged).map_err(at_folder)?;
    fill(export, &Location::from(staged.as_path()).shown_as(folder), shard_bytes, rows, resources, &mut written)?;
    let old = hidden.path().join("old");
    if export.replace && path.exists() {
        check_replaceable(export)?;
        fs::rename(path, &old).map_err(at_folder)?;
    }
    fs::rename(&staged, path).inspect_err(|_| drop(fs::rename(&old, path))).map_err(at_folder)?;
    File::open(&parent).and_then(|parent| parent.sync_all()).map_err(at_folder)
}

/// An export may replace an earlier set of shards, never a folder of other things.
fn check_replaceable(export: &Export) -> Result<()> {
    let folder = &export.output;
    let refusal =
        |hint: Message| Err(Error::new(ErrorKind::AlreadyExists, "it already exists").at(folder).with_hint(hint));
    let names: Vec<String> = match folder.as_path() {
        Some(path) if path.is_file() => {
            return refusal(message!["with ", option("shard_size"), ", ", option("output"), " names a folder"]);
        }
        Some(path) => fs::read_dir(path)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.file_name().display().to_string())
            .collect(),
        None => folder.list()?.iter().map(|entry| entry.location.name().to_owned()).collect(),
    };
    if folder.is_remote() && !names.is_empty() || names.iter().any(|name| !name.starts_with(PREFIX)) {
        refusal("shards need a folder of their own".into())
    } else if !names.is_empty() && !export.replace {
        refusal(message![option("force").on(), " replaces it"])
    } else {
        Ok(())
    }
}

fn fill(
    export: &Export,
    folder: &Location,
    shard_bytes: u64,
    rows: &mut Rows,
    resources: &Resources,
    written: &mut Vec<Location>,
) -> Result<()> {
    let schema = SchemaRef::new(restate(rows.schema(), rows.schema().fields().clone(), RowChange::Changed));
    let suffix = match export.format()? {
        Format::Tatami => "tatami".to_owned(),
        Format::Other(format, codec) => format!("{format}{}", codec.suffix()),
    };
    // Writers buffer, so a shard's size is foretold from the last one's, not watched. Threads then change no cut.
    let mut cutter = Cutter { rest: rows.next().transpose()?, rows, room: 0, taken: 0 };
    let mut trial = cutter.rest.as_ref().map(|batch| head(batch, shard_bytes.min(TRIAL_BYTES)));
    let trial_bytes = trial.as_ref().map_or(0, memory_bytes);
    let scratch = Location::in_memory(export.output.name());
    let mut last =
        (trial_bytes, export.write_file(&scratch, &schema, &mut trial.take().map(Ok).into_iter(), resources)?);
    loop {
        let (in_memory, on_disk) = last;
        let room = u128::from(shard_bytes) * u128::from(in_memory) / u128::from(on_disk.max(1));
        (cutter.room, cutter.taken) = (u64::try_from(room).unwrap_or(u64::MAX).max(1), 0);
        let shard = folder.join(&format!("{PREFIX}{:06}.{suffix}", written.len()));
        let size = export.write_file(&shard, &schema, &mut cutter, resources)?;
        last = (cutter.taken, size);
        written.push(shard);
        if !cutter.has_rows()? {
            return Ok(());
        }
    }
}

/// Gives batches until `room` bytes of them, as Arrow holds them, are taken.
struct Cutter<'a> {
    rows: &'a mut Rows,
    rest: Option<RecordBatch>,
    room: u64,
    taken: u64,
}

impl Cutter<'_> {
    fn has_rows(&mut self) -> Result<bool> {
        while self.rest.as_ref().is_none_or(|batch| batch.num_rows() == 0) {
            let Some(batch) = self.rows.next() else { return Ok(false) };
            self.rest = Some(batch?);
        }
        Ok(true)
    }
}

impl Iterator for Cutter<'_> {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.taken >= self.room {
            return None;
        }
        if let Err(error) = self.has_rows() {
            return Some(Err(error));
        }
        let batch = self.rest.take().filter(|batch| batch.num_rows() > 0)?;
        let piece = head(&batch, self.room - self.taken);
        self.taken += memory_bytes(&piece);
        self.rest = Some(batch.slice(piece.num_rows(), batch.num_rows() - piece.num_rows()));
        Some(Ok(piece))
    }
}

/// The fewest first rows that make up `bytes`, or all of them.
fn head(batch: &RecordBatch, bytes: u64) -> RecordBatch {
    let mut low = batch.num_rows().min(1);
    let mut high = batch.num_rows();
    while low < high {
        let middle = low.midpoint(high);
        if memory_bytes(&batch.slice(0, middle)) < bytes { low = middle + 1 } else { high = middle }
    }
    batch.slice(0, low)
}

fn memory_bytes(batch: &RecordBatch) -> u64 {
    // Never less than a byte a row, so that rows of nulls fill a shard too.
    batch.columns().iter().map(|column| raw_bytes(column, 0..column.len())).sum::<usize>().max(batch.num_rows()) as u64
}
