//! Timing, and the table of results.

use std::path::Path;

use tatami_bench::{Result, timed};

/// The fewest seconds that `job` took in three runs.
pub fn best_of_three<T>(mut job: impl FnMut() -> Result<T>) -> Result<f64> {
    (0..3).try_fold(f64::INFINITY, |best, _| Ok(best.min(timed(&mut job)?.1)))
}

/// The size of a file, or of the files in a folder.
pub fn megabytes(path: &Path) -> Result<f64> {
    if path.is_dir() {
        return path.read_dir()?.map(|entry| megabytes(&entry?.path())).sum();
    }
    Ok(path.metadata()?.len() as f64 / 1e6)
}

pub fn heading(title: &str, peer: &str) {
    println!("\n{title:<32}{peer:>12}{:>12}{:>10}", "tatami", "gain");
}

/// Less is better in every figure, so a gain below 1 means that the peer wins.
pub fn line(name: &str, peer: f64, tatami: f64) {
    println!("{name:<32}{peer:>12.2}{tatami:>12.2}{:>9.2}x", peer / tatami);
}
