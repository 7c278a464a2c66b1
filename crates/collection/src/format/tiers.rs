//! Which files and segments to merge. Only those of like size are, so a row is rewritten a few times in all.
//!
//! The constants are rules of thumb. The test below bounds the number of files and of rewrites that they lead to.

use std::ops::Range;

/// The most rows that tatami puts in one data file.
pub(crate) const MAX_FILE_ROWS: u32 = 1 << 23;
/// The largest file that a merge makes.
const MAX_MERGED_BYTES: u64 = 2 << 30;
const MAX_MERGED_FILES: usize = 512;
/// This many files of one tier make one of the next.
const FILES_PER_TIER: usize = 8;
/// A merge of the first tier rewrites its largest file for the sake of seven small ones, and the copy that it leaves
/// stays until a vacuum. So that tier ends at the size of a few of the smallest files.
const FIRST_TIER_BYTES: u64 = 16 << 10;
/// What rewriting a small file may hold for each of its compressed bytes.
const MEMORY_PER_STORED_BYTE: u64 = 64;
const SEGMENTS_PER_TIER: usize = 4;
/// Segments below this many entries are all of one tier.
pub(crate) const SMALL_SEGMENT: u64 = 256;

/// What the choice needs to know of a file.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FileSize {
    pub live_bytes: u64,
    pub live_rows: u64,
    pub deleted_rows: u64,
}

impl FileSize {
    fn is_full(&self) -> bool {
        self.live_bytes > MAX_MERGED_BYTES / 2 || self.live_rows > u64::from(MAX_FILE_ROWS / 2)
    }
}

pub(crate) fn tier(bytes: u64) -> u32 {
    (bytes / FIRST_TIER_BYTES).checked_ilog(FILES_PER_TIER as u64).map_or(0, |log| log + 1)
}

/// The merges that are due after an add. Only neighbours merge, so that rows keep their order.
pub(crate) fn due(files: &[FileSize]) -> Vec<Range<usize>> {
    let mut merges = Vec::new();
    let mut start = 0;
    for stretch in files.chunk_by(|a, b| !a.is_full() && !b.is_full()) {
        let end = start + stretch.len();
        while let Some(last) = (start..end).max_by_key(|&index| tier(files[index].live_bytes)) {
            // Up to the last file of the highest tier, with any small ones that are caught between.
            for pack in packs(files, start..last + 1) {
                let is_as_large_as_can_be = pack.end <= last;
                if pack.len() >= FILES_PER_TIER || (pack.len() > 1 && is_as_large_as_can_be) {
                    merges.push(pack);
                } else {
                    let wasteful = pack.filter(|&index| files[index].deleted_rows > files[index].live_rows);
                    merges.extend(wasteful.map(|index| index..index + 1));
                }
            }
            start = last + 1;
        }
    }
    merges
}

/// The merges that leave as few files as can be, and no deleted row.
pub(crate) fn thorough(files: &[FileSize]) -> Vec<Range<usize>> {
    packs(files, 0..files.len())
        .into_iter()
        .filter(|pack| pack.len() > 1 || files[pack.start].deleted_rows > 0)
        .collect()
}

/// Cuts `range` into runs of neighbours, each as long as the limits on a merged file allow.
fn packs(files: &[FileSize], range: Range<usize>) -> Vec<Range<usize>> {
    let mut packs = Vec::<Range<usize>>::new();
    let mut bytes = 0;
    let mut rows = 0;
    for (index, file) in range.clone().zip(&files[range]) {
        bytes = file.live_bytes.saturating_add(bytes);
        rows += file.live_rows;
        match packs.last_mut() {
            Some(pack)
                if bytes <= MAX_MERGED_BYTES && rows <= MAX_FILE_ROWS.into() && pack.len() < MAX_MERGED_FILES =>
            {
                pack.end += 1
            }
            _ => {
                packs.push(index..index + 1);
                bytes = file.live_bytes;
                rows = file.live_rows;
            }
        }
    }
    packs
}

/// Divides `jobs`, each of some files and bytes, into batches that are small enough to run side by side in `memory`.
/// A small job mostly waits, for a sync or the network. A large one is a batch by itself.
pub(crate) fn batches<T>(jobs: &[T], memory: usize, size: impl Fn(&T) -> (usize, u64)) -> impl Iterator<Item = &[T]> {
    let mut rest = jobs;
    std::iter::from_fn(move || {
        let mut files = 0;
        let mut bytes = 0;
        let fits = |job: &&T| {
            let (job_files, job_bytes) = size(job);
            files += job_files;
            bytes = job_bytes.saturating_add(bytes);
            files <= MAX_MERGED_FILES && bytes <= memory as u64 / MEMORY_PER_STORED_BYTE
        };
        rest.split_off(..rest.iter().take_while(fits).count().max(1))
    })
}

/// Removes and returns the segments of the highest tier that has too many, and all smaller ones.
pub(crate) fn take_crowded<T>(segments: &mut Vec<T>, entries: impl Fn(&T) -> u64) -> Vec<T> {
    let tier = |segment: &T| (entries(segment) / SMALL_SEGMENT).checked_ilog(SEGMENTS_PER_TIER as u64);
    let is_crowded =
        |of: &Option<u32>| segments.iter().filter(|segment| tier(segment) == *of).count() >= SEGMENTS_PER_TIER;
    let highest = segments.iter().map(tier).filter(is_crowded).max();
    segments.extract_if(.., |segment| Some(tier(segment)) <= highest).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steady_adds_leave_few_files_and_rewrite_each_byte_a_few_times() {
        let mut random = fastrand::Rng::with_seed(1);
        for largest in [1 << 18, 1 << 22, 1 << 26] {
            let mut files = Vec::new();
            let mut added = 0;
            let mut rewritten = 0;
            for _ in 0..3000 {
                let live_bytes = random.u64(1..largest) >> random.u32(0..6);
                files.push(FileSize { live_bytes, live_rows: 1, deleted_rows: 0 });
                added += live_bytes;
                while let Some(merge) = due(&files).pop() {
                    let live_bytes = files[merge.clone()].iter().map(|file| file.live_bytes).sum();
                    assert!(live_bytes <= MAX_MERGED_BYTES);
                    files.splice(merge, [FileSize { live_bytes, live_rows: 1, deleted_rows: 0 }]);
                    rewritten += live_bytes;
                }
            }
            assert!(files.len() as u64 <= 49 + 2 * added / MAX_MERGED_BYTES, "{} files", files.len());
            assert!(rewritten <= 8 * added, "each byte was rewritten {} times", rewritten / added);
        }
    }
}
