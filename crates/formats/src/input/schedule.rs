//! Reading files on all threads, in order and within the memory budget.
//!
//! A file is a sequence of [`WorkUnit`]s, which can be worked on side by side. A worker takes one, and collects its
//! pieces up to a share of the memory. If the unit is longer, the consumer streams the rest when it gets there.

use std::iter;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread::{self, JoinHandle};

use tatami_runtime::{Error, Resources, Result};

use super::InputFile;
use crate::batch::BATCH_BYTES;
use crate::read::{ReadPiece, WorkUnit, WorkUnits, lazy};

/// Smaller files are opened and decompressed by the workers, several to a task. A rule of thumb.
const SMALL_FILE_BYTES: u64 = 4 << 20;
/// Small local files share a task until it has this many bytes or [`TASK_FILES`] files. Both are rules of thumb.
const TASK_BYTES: u64 = 512 << 10;
const TASK_FILES: usize = 256;
/// The most that a worker reads ahead of the consumer, however large the budget. A rule of thumb.
const MAX_PREFETCH_BYTES: usize = 256 << 20;

/// Pieces, each with the index of its file.
pub(super) type FilePieces<T> = Box<dyn Iterator<Item = Result<(usize, ReadPiece<T>)>> + Send>;

/// Reads the files at `places`, each through `open`.
pub(super) fn in_order<T: Send + 'static>(
    files: &Arc<[InputFile]>,
    places: Vec<usize>,
    resources: &Resources,
    open: impl Fn(usize) -> Result<WorkUnits<T>> + Send + Sync + 'static,
) -> FilePieces<T> {
    let groups = group_small(files, places);
    let resources = if resources.threads > 1 && wait_for_network(files) {
        for_opening(files, resources)
    } else {
        resources.clone()
    };
    let resources = resources.at_bytes_per_thread(4 * BATCH_BYTES);
    let is_threaded = resources.threads > 1;
    let is_large = groups.iter().any(|group| !is_small(&files[group[0]]));
    let prefetch =
        if is_threaded { (resources.memory / (2 * resources.threads + 1)).min(MAX_PREFETCH_BYTES) } else { 0 };

    let files = files.clone();
    let open = Arc::new(open);
    let tasks = groups.into_iter().flat_map(move |group| -> Box<dyn Iterator<Item = FilePieces<T>> + Send> {
        let is_one_task = is_small(&files[group[0]]);
        let files = files.clone();
        let open = open.clone();
        let units = group.into_iter().flat_map(move |place| file_units(&files[place], place, open(place)));
        if is_one_task { Box::new(iter::once(Box::new(units.flatten()) as FilePieces<T>)) } else { Box::new(units) }
    });
    let started =
        resources.stream(ahead(tasks.map(Ok), is_threaded && is_large), move |unit| Ok(start(unit, prefetch)));
    let cancel = resources.cancel.clone();
    let pieces = started.flat_map(move |started| {
        lazy(move || {
            let (pieces, rest) = started?;
            Ok(pieces.into_iter().chain(rest.map(|rest| ahead(rest, is_threaded)).into_iter().flatten()))
        })
    });
    Box::new(until_error(pieces.map(move |piece| cancel.check().and(piece))))
}

/// Whether reading the files is a matter of round trips.
pub(super) fn wait_for_network(files: &[InputFile]) -> bool {
    files.iter().all(|file| is_small(file) && file.entry.location.is_remote())
}

/// Enough threads to look at the start or the end of each file.
pub(super) fn for_opening(files: &[InputFile], resources: &Resources) -> Resources {
    let remote = files.iter().map(|file| &file.entry.location).find(|location| location.is_remote());
    remote.map_or_else(|| resources.clone(), |location| location.io_resources(resources))
}

fn is_small(file: &InputFile) -> bool {
    file.entry.size < SMALL_FILE_BYTES && file.table.is_none()
}

fn group_small(files: &[InputFile], places: Vec<usize>) -> Vec<Vec<usize>> {
    let mut groups = Vec::<Vec<usize>>::new();
    let mut room = 0;
    for place in places {
        let file = &files[place];
        let is_shared = is_small(file) && !file.entry.location.is_remote();
        match groups.last_mut() {
            Some(group) if is_shared && file.entry.size < room && group.len() < TASK_FILES => group.push(place),
            _ => {
                groups.push(vec![place]);
                room = if is_shared { TASK_BYTES } else { 0 };
            }
        }
        room = room.saturating_sub(file.entry.size);
    }
    groups
}

/// The file's work units. An error in opening it becomes a unit too. Every error names the file, and ends its unit.
fn file_units<T: Send + 'static>(
    file: &InputFile,
    place: usize,
    units: Result<WorkUnits<T>>,
) -> impl Iterator<Item = FilePieces<T>> + Send + use<T> {
    let location = file.entry.location.clone();
    until_error(lazy(move || units)).map(move |unit: Result<WorkUnit<T>>| -> FilePieces<T> {
        let location = location.clone();
        let pieces = until_error(lazy(move || unit));
        Box::new(pieces.map(move |piece| piece.map(|piece| (place, piece)).map_err(|error| error.at(&location))))
    })
}

fn until_error<T>(mut items: impl Iterator<Item = Result<T>>) -> impl Iterator<Item = Result<T>> {
    let mut failed = false;
    iter::from_fn(move || if failed { None } else { items.next().inspect(|item| failed = item.is_err()) })
}

/// The pieces that a worker has read of a work unit, and the rest of the unit if there is any.
type Prefetched<T> = (Vec<Result<(usize, ReadPiece<T>)>>, Option<FilePieces<T>>);

/// Collects about `budget` bytes of a work unit, and hands back what is left of it.
fn start<T>(mut unit: FilePieces<T>, budget: usize) -> Prefetched<T> {
    let mut pieces = Vec::new();
    let mut bytes = 0;
    while bytes < budget {
        match unit.next() {
            Some(Ok(piece)) => {
                bytes += piece.1.bytes;
                pieces.push(Ok(piece));
            }
            last => {
                pieces.extend(last);
                return (pieces, None);
            }
        }
    }
    (pieces, Some(unit))
}

/// Runs an iterator on a thread of its own, one item ahead of its consumer.
fn ahead<T: Send + 'static>(
    items: impl Iterator<Item = Result<T>> + Send + 'static,
    is_threaded: bool,
) -> Box<dyn Iterator<Item = Result<T>> + Send> {
    if !is_threaded {
        return Box::new(items);
    }
    let (sender, receiver) = mpsc::sync_channel(1);
    let produce = move || drop(until_error(items).try_for_each(|item| sender.send(item)));
    match thread::Builder::new().spawn(produce) {
        Ok(thread) => Box::new(BackgroundIterator { receiver: Some(receiver), thread: Some(thread) }),
        Err(error) => Box::new(iter::once(Err(error.into()))),
    }
}

struct BackgroundIterator<T> {
    receiver: Option<Receiver<Result<T>>>,
    thread: Option<JoinHandle<()>>,
}

impl<T> Iterator for BackgroundIterator<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        // The channel also closes if the thread panics, which must not pass for the end of the input.
        let item = self.receiver.as_ref()?.recv().ok();
        item.or_else(|| self.thread.take()?.join().err().map(|_| Err(Error::internal("a reading thread panicked"))))
    }
}

impl<T> Drop for BackgroundIterator<T> {
    fn drop(&mut self) {
        self.receiver = None;
        drop(self.thread.take().map(JoinHandle::join));
    }
}
