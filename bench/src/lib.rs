//! What the benchmark programs share.

pub mod peer;

use std::time::Instant;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The result of `job`, and the seconds that it took.
pub fn timed<T>(job: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let started = Instant::now();
    let result = job()?;
    Ok((result, started.elapsed().as_secs_f64()))
}
