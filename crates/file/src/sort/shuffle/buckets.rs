//! Rows in a scratch file, dealt into buckets by some bits of their keys.
//!
//! A task takes a chunk of rows and writes a block for each bucket. A block starts with the place of its bucket's
//! previous one, so any amount of rows takes one file descriptor and a few bytes of memory for each bucket.
//!
//! Blocks are not compressed: even zstd's quickest levels take longer than all the rest of a shuffle.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::RecordBatch;
use arrow::buffer::Buffer;
use arrow::compute::interleave_record_batch;
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;
use tatami_runtime::{Error, Pipeline, Place, Resources, Result, scratch_hint};

use super::{BYTES_PER_ROW, ShuffleJob, keyed_rows, row_bytes};
use crate::layout::index;

/// The percentages of the memory budget for one chunk, and for all that are being dealt.
const CHUNK_SHARE: usize = 8;
const DEALING_SHARE: usize = 65;
const MAX_CHUNK_BYTES: usize = 32 << 20;
/// Smaller blocks would be slow to read back, each from another place, and their columns have a fixed cost.
const MIN_BLOCK_BYTES: usize = 32 << 10;
const MIN_BLOCK_BYTES_PER_COLUMN: usize = 2 << 10;
const MIN_BUCKETS: usize = 4;
const MAX_BUCKETS: usize = 256;
/// Blocks are written together up to this size, which nearly halves the time that the page cache takes.
const WRITE_BYTES: usize = 2 << 20;
/// An offset and a length. Arrow's buffers stay aligned after it.
const HEADER_BYTES: usize = 16;

pub(super) fn chunk_bytes(resources: &Resources) -> usize {
    resources.share(CHUNK_SHARE).memory.clamp(1, MAX_CHUNK_BYTES)
}

/// Where a block lies. A length of zero stands for none.
#[derive(Clone, Copy, Default)]
struct BlockPlace {
    offset: u64,
    length: usize,
}

/// The rows whose keys start with the same `depth` bits.
#[derive(Clone)]
pub(super) struct Bucket {
    file: Arc<File>,
    last: BlockPlace,
    depth: u32,
    pub rows: usize,
    stored_bytes: usize,
}

/// Buffers that tasks have finished with. Fresh memory would take longer to map than to fill.
#[derive(Default)]
pub(super) struct SpareBuffers(Mutex<Vec<Vec<u8>>>);

impl SpareBuffers {
    /// Frees them all.
    pub fn clear(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }

    fn take(&self) -> Vec<u8> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).pop().unwrap_or_default()
    }

    fn give(&self, bytes: Vec<u8>) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(bytes);
    }
}

impl Bucket {
    /// What holding and sorting its rows takes.
    pub fn bytes(&self) -> usize {
        self.stored_bytes + self.rows * BYTES_PER_ROW
    }

    /// Calls `work` with its blocks. They lie in one buffer, which then goes back to the `spares`.
    pub fn with_pieces<T>(&self, spares: &SpareBuffers, work: impl FnOnce(Vec<RecordBatch>) -> Result<T>) -> Result<T> {
        let mut bytes = spares.take();
        if !(self.stored_bytes..2 * self.stored_bytes).contains(&bytes.len()) {
            // The next bucket is about as large, and should fit too.
            bytes = vec![0; self.stored_bytes + self.stored_bytes / 8];
        }
        let mut blocks = Vec::new();
        let mut next = self.last;
        let mut filled = 0;
        while next.length > 0 {
            let block = filled..filled + next.length;
            filled = block.end;
            next = read_block(&self.file, next, &mut bytes[block.clone()])?;
            blocks.push(block);
        }
        let buffer = Buffer::from_vec(bytes);
        let pieces = blocks.into_iter().map(|block| decode(&buffer.slice_with_length(block.start, block.len())));
        let result = work(pieces.collect::<Result<_>>()?);
        buffer.into_vec().into_iter().for_each(|bytes| spares.give(bytes));
        result
    }

    /// Deals its rows into buckets of about `bytes` each, or as near to that as one pass gets.
    pub fn split(&self, bytes: usize, job: &ShuffleJob) -> Result<Vec<Self>> {
        let mut dealer = Dealer::new(job, self.depth, self.bytes().div_ceil(bytes.max(1)) as u64)?;
        let mut next = self.last;
        while next.length > 0 {
            let mut block = vec![0; next.length];
            next = read_block(&self.file, next, &mut block)?;
            let piece = decode(&Buffer::from_vec(block))?;
            // The columns of a block share one buffer, which Arrow would count once for each.
            let bytes = row_bytes(&piece).iter().map(|bytes| bytes + BYTES_PER_ROW).sum();
            dealer.push(piece, bytes)?;
        }
        dealer.finish()
    }
}

/// Deals rows into buckets, on all threads.
pub(super) struct Dealer {
    scratch: Arc<ScratchFile>,
    chunk: Vec<RecordBatch>,
    chunk_bytes: usize,
    running: Pipeline<()>,
    resources: Resources,
}

struct ScratchFile {
    file: Arc<File>,
    /// How many bits of the keys are the same in all rows, and how many more choose the bucket.
    depth: u32,
    bits: u32,
    contents: Mutex<ScratchContents>,
    spares: SpareBuffers,
}

/// A block that has not been written yet.
struct NewBlock {
    bucket: usize,
    rows: usize,
    range: Range<usize>,
}

struct ScratchContents {
    end: u64,
    buckets: Vec<Bucket>,
}

impl Dealer {
    /// For rows whose keys start with the same `depth` bits, of which `wanted` buckets would be enough.
    pub fn new(job: &ShuffleJob, depth: u32, wanted: u64) -> Result<Self> {
        let chunk_bytes = chunk_bytes(&job.resources);
        let block_bytes = MIN_BLOCK_BYTES.max(job.columns * MIN_BLOCK_BYTES_PER_COLUMN);
        let most = (chunk_bytes / block_bytes).clamp(MIN_BUCKETS, MAX_BUCKETS).ilog2();
        let bits = most.min(wanted.max(1).ilog2() + 1);
        let file = Arc::new(job.resources.spill_file()?);
        let empty =
            Bucket { file: file.clone(), last: BlockPlace::default(), depth: depth + bits, rows: 0, stored_bytes: 0 };
        let contents = Mutex::new(ScratchContents { end: 0, buckets: vec![empty; 1 << bits] });
        // Each thread has two chunks queued, and one may be twice the usual size.
        let running = Pipeline::new(&job.resources.share(DEALING_SHARE).at_bytes_per_thread(4 * chunk_bytes));
        let scratch = Arc::new(ScratchFile { file, depth, bits, contents, spares: SpareBuffers::default() });
        Ok(Self { scratch, chunk: Vec::new(), chunk_bytes: 0, running, resources: job.resources.clone() })
    }

    /// Adds rows that take `bytes` of memory.
    pub fn push(&mut self, piece: RecordBatch, bytes: usize) -> Result<()> {
        self.chunk.push(piece);
        self.chunk_bytes += bytes;
        if self.chunk_bytes >= chunk_bytes(&self.resources) {
            // Only huge rows make such a chunk, and no more of them may wait.
            let is_huge = self.chunk_bytes > 2 * chunk_bytes(&self.resources);
            self.end_chunk();
            while (is_huge || self.running.is_full())
                && let Some(done) = self.running.pop()
            {
                done?;
            }
        }
        Ok(())
    }

    /// The buckets that have rows, in the order of their keys.
    pub fn finish(mut self) -> Result<Vec<Bucket>> {
        self.end_chunk();
        while let Some(done) = self.running.pop() {
            done?;
        }
        let contents = self.scratch.contents.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(contents.buckets.iter().filter(|bucket| bucket.rows > 0).cloned().collect())
    }

    fn end_chunk(&mut self) {
        self.chunk_bytes = 0;
        let chunk = std::mem::take(&mut self.chunk);
        let scratch = self.scratch.clone();
        self.running.push(move || scratch.deal(&chunk));
    }
}

impl ScratchFile {
    fn deal(&self, chunk: &[RecordBatch]) -> Result<()> {
        let mut hands = vec![Vec::new(); 1 << self.bits];
        for (key, piece, row) in keyed_rows(chunk) {
            let bucket = key.rotate_left(self.depth) >> (u64::BITS - self.bits);
            hands[index(bucket)].push((piece as usize, row as usize));
        }
        let sources: Vec<_> = chunk.iter().collect();
        let mut bytes = self.spares.take();
        let mut blocks = Vec::new();
        for (bucket, rows) in hands.iter().enumerate().filter(|(_, rows)| !rows.is_empty()) {
            let batch = interleave_record_batch(&sources, rows)?;
            let start = bytes.len();
            bytes.resize(start + HEADER_BYTES, 0);
            StreamWriter::try_new(&mut bytes, batch.schema_ref())?.write(&batch)?;
            bytes.resize(bytes.len().next_multiple_of(HEADER_BYTES), 0);
            blocks.push(NewBlock { bucket, rows: rows.len(), range: start..bytes.len() });
            if bytes.len() >= WRITE_BYTES {
                self.append(&mut bytes, &mut blocks)?;
            }
        }
        self.append(&mut bytes, &mut blocks)?;
        self.spares.give(bytes);
        Ok(())
    }

    /// Fills in the headers of the `blocks` in `bytes`, writes them, and empties both.
    fn append(&self, bytes: &mut Vec<u8>, blocks: &mut Vec<NewBlock>) -> Result<()> {
        let mut contents = self.contents.lock().unwrap_or_else(PoisonError::into_inner);
        let offset = contents.end;
        contents.end += bytes.len() as u64;
        for NewBlock { bucket, rows, range } in blocks.drain(..) {
            let bucket = &mut contents.buckets[bucket];
            let place = BlockPlace { offset: offset + range.start as u64, length: range.len() };
            let previous = std::mem::replace(&mut bucket.last, place);
            bucket.rows += rows;
            bucket.stored_bytes += place.length;
            let header = [previous.offset, previous.length as u64].map(u64::to_le_bytes);
            bytes[range][..HEADER_BYTES].copy_from_slice(header.as_flattened());
        }
        // The file system takes one write to a file at a time, and threads that wait for it there would spin.
        self.file.write_all_at(bytes, offset).map_err(scratch_error)?;
        bytes.clear();
        Ok(())
    }
}

/// Reads a block into `bytes`, and returns the place of the one before it.
fn read_block(file: &File, place: BlockPlace, bytes: &mut [u8]) -> Result<BlockPlace> {
    file.read_exact_at(bytes, place.offset).map_err(scratch_error)?;
    let (words, _) = bytes.as_chunks();
    Ok(BlockPlace { offset: u64::from_le_bytes(words[0]), length: index(u64::from_le_bytes(words[1])) })
}

fn decode(block: &Buffer) -> Result<RecordBatch> {
    let piece = StreamDecoder::new().decode(&mut block.slice(HEADER_BYTES))?;
    piece.ok_or_else(|| Error::internal("a block of the shuffle's scratch file has no rows"))
}

fn scratch_error(error: std::io::Error) -> Error {
    Error::from(error).at(Place::other("the shuffle's scratch file")).with_hint(scratch_hint())
}
