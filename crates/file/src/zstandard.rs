//! zstd frames, with one context a thread and no trust in the sizes that they declare.

use std::cell::RefCell;
use std::sync::{Arc, Weak};

use tatami_runtime::{Error, Result};
use zstd::zstd_safe::{self, CCtx, DCtx, ErrorCode, WriteBuf};

/// A block of at least 4 bytes yields at most 128 KiB.
const MAX_RATIO: usize = 1 << 15;
/// The most that a thread keeps between frames.
const MAX_WINDOW: usize = 2 << 20;
/// Room after the content lets zstd copy in whole vectors to the end.
const OVERSHOOT: usize = 64;

thread_local! {
    static WINDOW: RefCell<(Weak<Vec<u8>>, Vec<u8>)> = RefCell::default();
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::default();
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::default();
}

pub(crate) fn failure(code: ErrorCode) -> Error {
    Error::internal(format_args!("zstd failed: {}", zstd_safe::get_error_name(code)))
}

pub(crate) fn compress(plain: &[u8], level: i32) -> Result<Vec<u8>> {
    let mut stored = Vec::with_capacity(zstd_safe::compress_bound(plain.len()));
    COMPRESSOR.with_borrow_mut(|context| context.compress(&mut stored, plain, level)).map_err(failure)?;
    Ok(stored)
}

/// How many bytes a frame says that it holds, if it can hold that many.
pub(crate) fn content_size(stored: &[u8]) -> Result<usize> {
    let size = zstd_safe::get_frame_content_size(stored).ok().flatten().map(crate::layout::index);
    size.filter(|size| size / MAX_RATIO <= stored.len()).ok_or_else(|| Error::corrupt("a zstd frame is damaged"))
}

pub(crate) fn decompress(stored: &[u8], dictionary: &[u8]) -> Result<Vec<u8>> {
    let size = content_size(stored)?;
    let mut plain = Vec::new();
    plain.try_reserve_exact(size).map_err(Error::limit)?;
    decompress_into(&mut plain, size, stored, dictionary).map(|()| plain)
}

fn decompress_into<T: WriteBuf + ?Sized>(plain: &mut T, size: usize, stored: &[u8], dictionary: &[u8]) -> Result<()> {
    match DECOMPRESSOR.with_borrow_mut(|context| context.decompress_using_dict(plain, stored, dictionary)) {
        Ok(written) if written == size => Ok(()),
        _ => Err(Error::corrupt("a zstd frame is damaged")),
    }
}

/// Shows `read` the content of a frame.
///
/// zstd is nearly twice as fast when the dictionary lies right before the output, so each thread keeps a window that
/// starts with the dictionary that it used last.
pub(crate) fn with_content<T>(stored: &[u8], dictionary: &Arc<Vec<u8>>, read: impl FnOnce(&[u8]) -> T) -> Result<T> {
    let size = content_size(stored)?;
    let end = dictionary.len() + size + OVERSHOOT;
    if end > MAX_WINDOW {
        return decompress(stored, dictionary).map(|plain| read(&plain));
    }
    WINDOW.with_borrow_mut(|(loaded, window)| {
        window.resize(window.len().max(end), 0);
        let (before, plain) = window[..end].split_at_mut(dictionary.len());
        if loaded.as_ptr() != Arc::as_ptr(dictionary) {
            before.copy_from_slice(dictionary);
            *loaded = Arc::downgrade(dictionary);
        }
        decompress_into(plain, size, stored, before).map(|()| read(&plain[..size]))
    })
}
