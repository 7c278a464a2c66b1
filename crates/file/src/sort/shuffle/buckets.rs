//! Rows in a scratch file, dealt into buckets by some bits of their keys.
//!
//! A task takes a chunk of rows and writes a block for each bucket. A block starts with the place of its bucket's
//! previous one, so any amount of rows takes one file descriptor and a few bytes of memory for each bucket.
//!
//! Blocks are not compressed, since most never leave the page cache. Each is written by itself:
//! on a virtual machine, joining them into writes of 2 MB made a shuffled export up to half again as slow.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::RecordBatch;
use arrow::buffer::Buffer;
use arrow::compute::interleave_record_batch;
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;
use tatami_runtime::{Error, Pipeline, Resources, Result};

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
    /// What holding and sorting them takes.
    pub bytes: usize,
}

impl Bucket {
    /// Its blocks, the last first.
    pub fn pieces(&self) -> impl Iterator<Item = Result<RecordBatch>> {
        let mut next = self.last;
        std::iter::from_fn(move || {
            let place = std::mem::take(&mut next);
            (place.length > 0).then(|| {
                let (piece, previous) = read_block(&self.file, place)?;
                next = previous;
                Ok(piece)
            })
        })
    }

    /// Deals its rows into buckets of about `bytes` each, or as near to that as one pass gets.
    pub fn split(&self, bytes: usize, job: &ShuffleJob) -> Result<Vec<Self>> {
        let mut dealer = Dealer::new(job, self.depth, self.bytes.div_ceil(bytes.max(1)) as u64)?;
        for piece in self.pieces() {
            let piece = piece?;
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
        let empty = Bucket { file: file.clone(), last: BlockPlace::default(), depth: depth + bits, rows: 0, bytes: 0 };
        let contents = Mutex::new(ScratchContents { end: 0, buckets: vec![empty; 1 << bits] });
        // Each thread has two chunks queued, and one may be twice the usual size.
        let running = Pipeline::new(&job.resources.share(DEALING_SHARE).at_bytes_per_thread(4 * chunk_bytes));
        let scratch = Arc::new(ScratchFile { file, depth, bits, contents });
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
        // One buffer serves every block, and so stays in the processor's cache.
        let mut block = Vec::new();
        for (bucket, rows) in hands.iter().enumerate().filter(|(_, rows)| !rows.is_empty()) {
            let batch = interleave_record_batch(&sources, rows)?;
            block.resize(HEADER_BYTES, 0);
            StreamWriter::try_new(&mut block, batch.schema_ref())?.write(&batch)?;
            self.append(bucket, rows.len(), &mut block)?;
        }
        Ok(())
    }

    /// Fills in the block's header, and writes it.
    fn append(&self, bucket: usize, rows: usize, block: &mut [u8]) -> Result<()> {
        let mut contents = self.contents.lock().unwrap_or_else(PoisonError::into_inner);
        let place = BlockPlace { offset: contents.end, length: block.len() };
        contents.end += block.len() as u64;
        let bucket = &mut contents.buckets[bucket];
        let previous = std::mem::replace(&mut bucket.last, place);
        bucket.rows += rows;
        bucket.bytes += block.len() + rows * BYTES_PER_ROW;
        drop(contents);
        block[..8].copy_from_slice(&previous.offset.to_le_bytes());
        block[8..HEADER_BYTES].copy_from_slice(&(previous.length as u64).to_le_bytes());
        self.file.write_all_at(block, place.offset).map_err(Error::scratch)
    }
}

/// A block's rows, and the place of the block before it.
fn read_block(file: &File, place: BlockPlace) -> Result<(RecordBatch, BlockPlace)> {
    let mut bytes = vec![0; place.length];
    file.read_exact_at(&mut bytes, place.offset).map_err(Error::scratch)?;
    let (words, _) = bytes.as_chunks();
    let length = index(u64::from_le_bytes(words[1]));
    let previous = BlockPlace { offset: u64::from_le_bytes(words[0]), length };
    let piece = StreamDecoder::new().decode(&mut Buffer::from_vec(bytes).slice(HEADER_BYTES))?;
    Ok((piece.ok_or_else(|| Error::internal("a block of the shuffle's scratch file has no rows"))?, previous))
}
