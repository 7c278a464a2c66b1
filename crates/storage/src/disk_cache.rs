//! Keeps what is read of remote files on a local disk, where any number of processes can share it.
//!
//! A source has a folder, and in it each version of each of its files has one. That holds *segments*: sparse files with
//! a place for each block and its seal. There is no lock. Writers of one place write the same bytes, and a hole, a torn
//! write or damage fails the seal, and so is fetched again. For the same reason no failure of the disk fails a read.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bytes::Bytes;
use tatami_runtime::{Error, Result, message, option};
use walkdir::WalkDir;

use crate::Location;
use crate::object::index;

/// The size of the cache if none is given: 10 GiB.
pub const DEFAULT_DISK_CACHE_BYTES: u64 = 10 << 30;

/// Everything lies in this folder within the user's, so that eviction touches nothing else.
const OWN_FOLDER: &str = "tatami-cache";
/// Gains a byte for each block that is written, so that all processes know when to trim.
const TALLY: &str = "written";

/// Reads are widened to whole blocks, so that a later one finds them however its ranges are joined.
const BLOCK: u64 = 16 << 10;
const SEAL: u64 = 8;
/// The most that a block takes on disk. It is not aligned, so it touches a page more at each end.
const STORED_BLOCK: u64 = BLOCK + 2 * 4096;
/// A segment is evicted whole. At 4 MiB, a full cache is a few thousand files to look through.
const BLOCKS_PER_SEGMENT: u64 = 256;
/// The cache is trimmed each time that one part in so many of its size has been written, and then has that part free.
const TRIM_PARTS: u64 = 16;
/// So much of a file's name starts that of its folder.
const NAME_CHARS: usize = 48;

/// The part of a disk cache that holds one source.
pub(crate) struct SourceCache {
    root: PathBuf,
    limit: u64,
    folder: PathBuf,
}

impl SourceCache {
    pub fn new(directory: &Path, limit: u64, source: &Location) -> Result<Self> {
        let root = std::path::absolute(directory)?.join(OWN_FOLDER);
        create_private(&root).map_err(|error| {
            Error::from(error).at(directory.display()).with_hint(message![option("cache_dir"), " names another folder"])
        })?;
        Ok(Self { folder: root.join(short_hex(blake3::hash(source.as_str().as_bytes()))), root, limit })
    }

    /// The part that holds one version of one file.
    pub fn file(&self, file: &Location, version: &str, size: u64) -> FileCache<'_> {
        let key = blake3::hash(format!("{size} {version} {file}").as_bytes());
        let is_plain = |letter: &char| letter.is_ascii_alphanumeric() || matches!(letter, '-' | '.');
        let name: String = file.name().chars().filter(is_plain).take(NAME_CHARS).collect();
        FileCache { source: self, folder: self.folder.join(format!("{name}_{}", short_hex(key))), key, size }
    }

    /// Removes what it holds of every file whose name `is_removed`. Only a short, plain name is shown as it is.
    pub fn forget(&self, is_removed: impl Fn(&str) -> bool) -> Result<()> {
        let remove = || -> io::Result<()> {
            for entry in fs::read_dir(&self.folder)? {
                let entry = entry?;
                if entry.file_name().to_string_lossy().split('_').next().is_some_and(&is_removed) {
                    unless_missing(fs::remove_dir_all(entry.path()))?;
                }
            }
            Ok(())
        };
        unless_missing(remove()).map_err(|error| Error::from(error).at(self.folder.display()))
    }

    fn count_written(&self, blocks: u64) -> io::Result<()> {
        let mut tally = File::options().append(true).create(true).open(self.root.join(TALLY))?;
        tally.write_all(&vec![0; index(blocks)])?;
        if tally.metadata()?.len() * STORED_BLOCK >= self.limit / TRIM_PARTS {
            tally.set_len(0)?;
            self.trim();
        }
        Ok(())
    }

    /// Removes the segments of any source that were used longest ago.
    fn trim(&self) {
        let mut segments = Vec::new();
        for entry in WalkDir::new(&self.root).min_depth(3).into_iter().flatten() {
            if let Ok(metadata) = entry.metadata() {
                segments.push((metadata.modified().ok(), metadata.blocks() * 512, entry.into_path()));
            }
        }
        segments.sort_unstable();
        let mut held: u64 = segments.iter().map(|(_, bytes, _)| bytes).sum();
        for (_, bytes, path) in segments {
            if held <= self.limit - self.limit / TRIM_PARTS {
                break;
            }
            let _ = fs::remove_file(&path);
            // The folders of the file and the source go if they are empty.
            let _ = path.ancestors().skip(1).take(2).try_for_each(fs::remove_dir);
            held -= bytes;
        }
    }
}

/// The part of a disk cache that holds one version of one file.
pub(crate) struct FileCache<'a> {
    source: &'a SourceCache,
    folder: PathBuf,
    key: blake3::Hash,
    size: u64,
}

impl FileCache<'_> {
    /// Reads ranges that are not empty. `fetch` is called at most once, for the blocks that are missing.
    pub fn read(
        &self,
        ranges: &[Range<u64>],
        fetch: impl FnOnce(&[Range<u64>]) -> Result<Vec<Bytes>>,
    ) -> Result<Vec<Bytes>> {
        let blocks_of = |range: &Range<u64>| range.start / BLOCK..range.end.div_ceil(BLOCK);
        let mut numbers: Vec<u64> = ranges.iter().flat_map(blocks_of).collect();
        numbers.sort_unstable();
        numbers.dedup();
        let mut blocks = self.held(&numbers);

        let missing: Vec<u64> =
            numbers.iter().zip(&blocks).filter(|(_, held)| held.is_none()).map(|(&n, _)| n).collect();
        if !missing.is_empty() {
            let runs = missing.chunk_by(|a, b| a + 1 == *b);
            let runs: Vec<_> = runs.map(|run| run[0] * BLOCK..self.bytes_of(run[run.len() - 1]).end).collect();
            let replies = fetch(&runs)?;
            let cut = replies.iter().flat_map(|reply| reply.chunks(index(BLOCK)).map(|block| reply.slice_ref(block)));
            let fetched: Vec<(u64, Bytes)> = missing.into_iter().zip(cut).collect();
            let _ = self.keep(&fetched);
            let _ = self.source.count_written(fetched.len() as u64);
            for (place, (_, block)) in blocks.iter_mut().filter(|held| held.is_none()).zip(fetched) {
                *place = Some(block);
            }
        }

        let assemble = |range: &Range<u64>| {
            let first = numbers.partition_point(|&number| number < range.start / BLOCK);
            let mut bytes = Vec::with_capacity(index(range.end - range.start));
            for (number, block) in blocks_of(range).zip(blocks[first..].iter().flatten()) {
                let within = |offset: u64| index(offset.saturating_sub(number * BLOCK)).min(block.len());
                bytes.extend_from_slice(&block[within(range.start)..within(range.end)]);
            }
            bytes.into()
        };
        Ok(ranges.iter().map(assemble).collect())
    }

    /// Each of these ascending blocks, if the disk has it whole.
    fn held(&self, numbers: &[u64]) -> Vec<Option<Bytes>> {
        let mut blocks = Vec::with_capacity(numbers.len());
        for numbers in numbers.chunk_by(|&a, &b| in_one_segment(a, b)) {
            let segment = File::open(self.segment_of(numbers[0])).ok();
            if let Some(segment) = &segment {
                // Eviction goes by this time.
                let _ = segment.set_modified(SystemTime::now());
            }
            blocks.extend(numbers.iter().map(|&number| self.read_block(segment.as_ref()?, number)));
        }
        blocks
    }

    fn read_block(&self, segment: &File, number: u64) -> Option<Bytes> {
        let Range { start, end } = self.bytes_of(number);
        let mut block = vec![0; index(end - start + SEAL)];
        segment.read_exact_at(&mut block, place_of(number)).ok()?;
        let seal = block.split_off(index(end - start));
        (seal == self.seal(number, &block)).then(|| block.into())
    }

    fn keep(&self, blocks: &[(u64, Bytes)]) -> io::Result<()> {
        create_private(&self.folder)?;
        for blocks in blocks.chunk_by(|a, b| in_one_segment(a.0, b.0)) {
            let segment =
                File::options().write(true).create(true).truncate(false).open(self.segment_of(blocks[0].0))?;
            for (number, block) in blocks {
                segment.write_all_at(&[block, &self.seal(*number, block)[..]].concat(), place_of(*number))?;
            }
        }
        Ok(())
    }

    fn bytes_of(&self, number: u64) -> Range<u64> {
        number * BLOCK..self.size.min((number + 1) * BLOCK)
    }

    fn segment_of(&self, number: u64) -> PathBuf {
        self.folder.join((number / BLOCKS_PER_SEGMENT).to_string())
    }

    fn seal(&self, number: u64, block: &[u8]) -> [u8; index(SEAL)] {
        let mut seal = [0; _];
        let mut hasher = blake3::Hasher::new_keyed(self.key.as_bytes());
        hasher.update(block).update(&number.to_le_bytes()).finalize_xof().fill(&mut seal);
        seal
    }
}

fn in_one_segment(first: u64, second: u64) -> bool {
    first / BLOCKS_PER_SEGMENT == second / BLOCKS_PER_SEGMENT
}

/// Where a block lies in its segment.
fn place_of(number: u64) -> u64 {
    number % BLOCKS_PER_SEGMENT * (BLOCK + SEAL)
}

fn short_hex(hash: blake3::Hash) -> String {
    hash.to_hex()[..32].to_owned()
}

/// Other users of the machine may have no right to the bucket.
fn create_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// Another process may be removing the same files.
fn unless_missing(outcome: io::Result<()>) -> io::Result<()> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}
