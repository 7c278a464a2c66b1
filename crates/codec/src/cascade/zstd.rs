//! zstd frames. Contexts are slow to make, so each thread keeps its own.

use std::cell::RefCell;
use std::io::Cursor;

use tatami_runtime::{Error, Result};
use zstd::zstd_safe::{CCtx, DCtx, compress_bound, get_error_name};

use crate::wire::{Input, Put, damaged, ensure};

/// No frame grows by more: a block takes four bytes or more, and gives 128 KiB or less.
const MAX_RATIO: usize = 32 << 10;

thread_local! {
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::new(CCtx::create());
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

/// Appends `plain` as a counted frame, or as it is if that is no larger.
pub fn compress(plain: &[u8], level: i32, out: &mut Vec<u8>) -> Result<()> {
    let mut frame = Vec::with_capacity(compress_bound(plain.len()));
    COMPRESSOR
        .with_borrow_mut(|context| context.compress(&mut frame, plain, level))
        .map_err(|code| Error::internal(format_args!("zstd: {}", get_error_name(code))))?;
    out.put_counted(if frame.len() < plain.len() { &frame } else { plain });
    Ok(())
}

/// Appends the `length` bytes that [`compress`] was given.
pub fn decompress(input: &mut Input, length: usize, out: &mut Vec<u8>) -> Result<()> {
    let frame = input.counted()?;
    if frame.len() == length {
        out.extend_from_slice(frame);
        return Ok(());
    }
    ensure(length / MAX_RATIO <= frame.len(), "a frame is too short")?;
    out.reserve(length);
    let start = out.len() as u64;
    let mut tail = Cursor::new(out);
    tail.set_position(start);
    let written = DECOMPRESSOR
        .with_borrow_mut(|context| context.decompress(&mut tail, frame))
        .map_err(|code| damaged(get_error_name(code)))?;
    ensure(written == length, "a frame has the wrong size")
}
