//! Lets the tasks of a scan read and decompress each block once, though a page or a blob frame may reach over several.
//!
//! The first task that needs a block *claims* it, and reads it. Tasks that need it later wait for that read and share
//! its bytes. A claim is dropped once every task whose rows the block covers has ended.

use std::ops::{Deref, Range};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use hashbrown::HashMap;
use tatami_runtime::Result;
use tatami_runtime::fork::{Mutex, MutexGuard};
use tatami_storage::{Block, cache};

use super::Reader;

/// How much decompressed text all scans are keeping for later tasks.
static KEPT_BYTES: AtomicUsize = AtomicUsize::new(0);

/// Text that counts toward [`KEPT_BYTES`] for as long as it lives.
pub(super) struct KeptText(Vec<u8>);

impl KeptText {
    /// Past a quarter of the cache's limit, a task decompresses what it needs and keeps nothing.
    pub fn has_room() -> bool {
        (KEPT_BYTES.load(Relaxed) as u64) < cache::limit() / 4
    }

    pub fn new(text: &[u8]) -> Self {
        KEPT_BYTES.fetch_add(text.len(), Relaxed);
        Self(text.to_vec())
    }
}

impl Deref for KeptText {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for KeptText {
    fn drop(&mut self) {
        KEPT_BYTES.fetch_sub(self.0.len(), Relaxed);
    }
}

/// Blocks that are read in one round trip, by the first thread that needs one of them.
#[derive(Default)]
struct BlockFetch {
    blocks: OnceLock<Vec<Block>>,
    stored: OnceLock<Result<Vec<Bytes>>>,
}

/// What the first task to decompress a block leaves for the others.
#[derive(Default)]
pub(super) struct SharedOutput {
    pub text: OnceLock<Result<KeptText>>,
    pub dictionary: OnceLock<Result<Arc<Vec<u8>>>>,
}

/// A block that this task or an earlier one has undertaken to read.
#[derive(Clone)]
pub(super) struct Claim {
    fetch: Arc<BlockFetch>,
    place: usize,
    /// Whether this task came first.
    pub is_own: bool,
    /// `None` if no other task needs the block.
    pub decoded: Option<Arc<SharedOutput>>,
}

impl Claim {
    pub fn stored(&self, reader: &Reader) -> Result<&Bytes> {
        let read = || reader.0.file.blocks(self.fetch.blocks.wait());
        self.fetch.stored.get_or_init(read).as_ref().map(|stored| &stored[self.place]).map_err(Clone::clone)
    }
}

/// The claims of one group's tasks.
#[derive(Default)]
pub(crate) struct SharedClaims(Mutex<ClaimTable>);

#[derive(Default)]
struct ClaimTable {
    /// The rows of the tasks that have not ended.
    tasks: Vec<Range<usize>>,
    /// Each with the rows that it reaches over.
    claims: HashMap<Block, (Claim, Range<usize>)>,
}

fn overlapping<'a>(tasks: &'a [Range<usize>], reach: &'a Range<usize>) -> impl Iterator<Item = &'a Range<usize>> {
    let first = tasks.partition_point(|task| task.end <= reach.start);
    tasks[first..].iter().take_while(|task| task.start < reach.end)
}

impl SharedClaims {
    /// Announces a task. They come in row order.
    pub fn expect(&self, rows: Range<usize>) {
        self.0.lock().tasks.push(rows);
    }

    /// Puts `pieces`, which are in row order, in the place of the task with these rows.
    pub fn split(&self, rows: &Range<usize>, pieces: impl Iterator<Item = Range<usize>>) {
        let tasks = &mut self.0.lock().tasks;
        if let Some(task) = tasks.iter().position(|task| task == rows) {
            tasks.splice(task..=task, pieces);
        }
    }

    /// Ends a task, and lets go of what no other can need.
    pub fn release(&self, rows: &Range<usize>) {
        let ClaimTable { tasks, claims } = &mut *self.0.lock();
        tasks.retain(|task| task != rows);
        claims.retain(|_, (_, reach)| overlapping(tasks, reach).next().is_some());
    }
}

/// The claims of one read, as they are being made. It holds the lock, so other tasks see them only once it is dropped.
pub(super) struct ClaimBatch<'a> {
    table: Option<MutexGuard<'a, ClaimTable>>,
    fetch: Arc<BlockFetch>,
    blocks: Vec<Block>,
}

impl<'a> ClaimBatch<'a> {
    pub fn new(shared: Option<&'a SharedClaims>) -> Self {
        Self { table: shared.map(|shared| shared.0.lock()), fetch: Arc::default(), blocks: Vec::new() }
    }

    pub fn is_for_scan(&self) -> bool {
        self.table.is_some()
    }

    /// `reach` is the rows of the group that may need the block.
    pub fn claim(&mut self, block: Block, reach: Range<usize>) -> Claim {
        if let Some((claim, _)) = self.table.as_ref().and_then(|table| table.claims.get(&block)) {
            return Claim { is_own: false, ..claim.clone() };
        }
        let mut claim = Claim { fetch: self.fetch.clone(), place: self.blocks.len(), is_own: true, decoded: None };
        self.blocks.push(block);
        if let Some(table) = self.table.as_mut().filter(|table| overlapping(&table.tasks, &reach).nth(1).is_some()) {
            claim.decoded = Some(Arc::default());
            table.claims.insert(block, (claim.clone(), reach));
        }
        claim
    }

    /// Later claims are read apart from those made so far.
    pub fn end_fetch(&mut self) {
        let blocks = std::mem::take(&mut self.blocks);
        std::mem::take(&mut self.fetch).blocks.get_or_init(|| blocks);
    }
}

impl Drop for ClaimBatch<'_> {
    fn drop(&mut self) {
        self.end_fetch();
    }
}
