//! zstd frames, with or without a dictionary of raw content, and with no trust in the sizes that they declare.
//!
//! zstd is much faster when the dictionary lies right before the text, so both directions work in a *window* that
//! starts with the dictionary.

mod dictionary;
mod sketch;

use std::cell::RefCell;
use std::io::Cursor;
use std::sync::{Arc, Weak};

pub use dictionary::choose_dictionary;
pub use sketch::fingerprints;
use tatami_runtime::{Error, Result};
use zstd::zstd_safe::{self, CCtx, CParameter, DCtx, DictAttachPref, DictContentType, ErrorCode, WriteBuf};

use crate::wire::{PageInput, Put};

/// A block of at least 4 bytes yields at most 128 KiB.
const MAX_RATIO: usize = 1 << 15;
/// Longer text gains too little from a window to be copied through one.
const MAX_WINDOW: usize = 2 << 20;
/// Room after the content lets zstd copy in whole vectors to the end.
const OVERSHOOT: usize = 64;
/// With a dictionary to match against, shorter matches of text save nothing and crowd out the longer ones. This and the
/// next three are rules of thumb.
const MIN_TEXT_MATCH: u32 = 6;
const MIN_CODES_MATCH: u32 = 4;
/// A larger hash table finds more, but is copied for every frame, so only frames this long get one.
const LARGE_TABLE_BYTES: usize = 48 << 10;
const LARGE_HASH_LOG: u32 = 19;

// Contexts are slow to make, so each thread keeps its own.
thread_local! {
    static WINDOW: RefCell<(Weak<Vec<u8>>, Vec<u8>)> = RefCell::default();
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::default();
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::default();
}

fn failure(code: ErrorCode) -> Error {
    Error::internal(format_args!("zstd failed: {}", zstd_safe::get_error_name(code)))
}

fn damaged() -> Error {
    Error::corrupt("a zstd frame is damaged")
}

/// One frame, with its content size stated.
pub fn compress(plain: &[u8], level: i32) -> Result<Vec<u8>> {
    let mut stored = Vec::with_capacity(zstd_safe::compress_bound(plain.len()));
    COMPRESSOR.with_borrow_mut(|context| context.compress(&mut stored, plain, level)).map_err(failure)?;
    Ok(stored)
}

/// What is being compressed.
#[derive(Clone, Copy)]
pub enum Content {
    /// Text, or any other bytes.
    Text,
    /// [Word codes](crate::words) and their spelling.
    WordCodes,
}

/// Compresses a text to a frame.
pub type Compress<'a> = &'a mut dyn FnMut(&[u8]) -> Result<Vec<u8>>;

/// Lends `work` the means to compress many texts of at most `longest` bytes against one dictionary, which may be empty.
pub fn with_compressor<T>(
    dictionary: &[u8],
    level: i32,
    content: Content,
    longest: usize,
    work: impl FnOnce(Compress) -> Result<T>,
) -> Result<T> {
    if dictionary.is_empty() {
        return work(&mut |plain| compress(plain, level));
    }
    let mut window = vec![0; dictionary.len() + longest.min(MAX_WINDOW)];
    let (before, room) = window.split_at_mut(dictionary.len());
    before.copy_from_slice(dictionary);
    let mut context = CCtx::create();
    context.set_parameter(CParameter::CompressionLevel(level)).map_err(failure)?;
    match content {
        Content::Text => {
            context.set_parameter(CParameter::MinMatch(MIN_TEXT_MATCH)).map_err(failure)?;
            context.set_parameter(CParameter::ForceAttachDict(DictAttachPref::ForceCopy)).map_err(failure)?;
            if longest >= LARGE_TABLE_BYTES {
                context.set_parameter(CParameter::HashLog(LARGE_HASH_LOG)).map_err(failure)?;
            }
        }
        // These frames are so short that copying the dictionary's tables for each would take longer than compressing.
        Content::WordCodes => _ = context.set_parameter(CParameter::MinMatch(MIN_CODES_MATCH)).map_err(failure)?,
    }
    context.ref_dictionary(before, DictContentType::RawContent).map_err(failure)?;
    work(&mut |plain| {
        let plain = match room.get_mut(..plain.len()) {
            Some(near) => {
                near.copy_from_slice(plain);
                near
            }
            None => plain,
        };
        let mut stored = Vec::with_capacity(zstd_safe::compress_bound(plain.len()));
        context.compress2(&mut stored, plain).map_err(failure)?;
        Ok(stored)
    })
}

/// How many bytes a frame says that it holds, if it can hold that many.
pub fn content_size(stored: &[u8]) -> Result<usize> {
    let size = zstd_safe::get_frame_content_size(stored).ok().flatten().and_then(|size| usize::try_from(size).ok());
    size.filter(|size| size / MAX_RATIO <= stored.len()).ok_or_else(damaged)
}

/// The frame that `stored` starts with.
pub fn first_frame(stored: &[u8]) -> Result<&[u8]> {
    zstd_safe::find_frame_compressed_size(stored).ok().and_then(|length| stored.get(..length)).ok_or_else(damaged)
}

/// Appends the content of a frame.
fn append_content(stored: &[u8], dictionary: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let size = content_size(stored)?;
    let start = out.len() as u64;
    out.try_reserve(size).map_err(|_| Error::limit(format_args!("there is no memory for a frame of {size} bytes")))?;
    let mut tail = Cursor::new(out);
    tail.set_position(start);
    fill(&mut tail, size, stored, dictionary)
}

/// The content of a frame.
pub fn decompress(stored: &[u8], dictionary: &[u8]) -> Result<Vec<u8>> {
    let mut plain = Vec::new();
    append_content(stored, dictionary, &mut plain)?;
    Ok(plain)
}

fn fill<T: WriteBuf + ?Sized>(plain: &mut T, size: usize, stored: &[u8], dictionary: &[u8]) -> Result<()> {
    match DECOMPRESSOR.with_borrow_mut(|context| context.decompress_using_dict(plain, stored, dictionary)) {
        Ok(written) if written == size => Ok(()),
        _ => Err(damaged()),
    }
}

/// Shows `read` the content of a frame. The thread's window keeps the dictionary for the next call.
pub fn with_content<T>(stored: &[u8], dictionary: &Arc<Vec<u8>>, read: impl FnOnce(&[u8]) -> T) -> Result<T> {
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
        fill(plain, size, stored, before)?;
        Ok(read(&plain[..size]))
    })
}

/// Appends `plain` as counted bytes: its `frame`, or itself if that is no smaller.
pub(crate) fn put_smaller(plain: &[u8], frame: &[u8], out: &mut Vec<u8>) {
    out.put_counted(if frame.len() < plain.len() { frame } else { plain });
}

/// [`put_smaller`], with no dictionary.
pub(crate) fn put(plain: &[u8], level: i32, out: &mut Vec<u8>) -> Result<()> {
    put_smaller(plain, &compress(plain, level)?, out);
    Ok(())
}

/// Appends the `length` bytes that [`put_smaller`] was given.
pub(crate) fn take(
    input: &mut PageInput,
    length: usize,
    dictionary: Option<&Arc<Vec<u8>>>,
    out: &mut Vec<u8>,
) -> Result<()> {
    let stored = input.counted()?;
    if stored.len() == length {
        out.extend_from_slice(stored);
        return Ok(());
    }
    match dictionary {
        _ if content_size(stored)? != length => Err(damaged()),
        Some(dictionary) => with_content(stored, dictionary, |plain| out.extend_from_slice(plain)),
        None => append_content(stored, &[], out),
    }
}
