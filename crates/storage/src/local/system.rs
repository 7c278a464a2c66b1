//! The few system calls that the standard library lacks.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;

use crate::object::index;

/// Reads a range into a new buffer without zeroing it first. The result is short if the file is.
pub(super) fn read_range(file: &File, range: &Range<u64>) -> io::Result<Vec<u8>> {
    let length = index(range.end - range.start);
    let mut bytes = Vec::<u8>::new();
    bytes.try_reserve_exact(length)?;
    while bytes.len() < length {
        let done = bytes.len();
        let offset = range.start + bytes.len() as u64;
        let spare = bytes.spare_capacity_mut().as_mut_ptr().cast();
        // SAFETY: the vector has room for `length - done` more bytes, and pread writes no more than that.
        let count = unsafe { libc::pread(file.as_raw_fd(), spare, (length - done).min(1 << 30), offset.cast_signed()) };
        match usize::try_from(count).map_err(|_| io::Error::last_os_error()) {
            Ok(0) => break,
            // SAFETY: pread has initialised `count` bytes after the first `done`.
            Ok(count) => unsafe { bytes.set_len(done + count) },
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(bytes)
}

/// How many descriptors the process may hold.
pub(super) fn descriptor_limit() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: 256, rlim_max: 256 };
    // SAFETY: the pointer is to a live rlimit, which a failed call leaves as it is.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &raw mut limit) };
    limit.rlim_cur
}

/// Starts writing a range to the disk without waiting, so that the final sync has little left to do.
#[cfg(target_os = "linux")]
pub(super) fn start_writeback(file: &File, range: Range<u64>) {
    let offset = range.start.cast_signed();
    let length = (range.end - range.start).cast_signed();
    // SAFETY: the call touches no memory of ours. It is only a hint: the final sync reports any failure.
    unsafe { libc::sync_file_range(file.as_raw_fd(), offset, length, libc::SYNC_FILE_RANGE_WRITE) };
}

#[cfg(not(target_os = "linux"))]
pub(super) fn start_writeback(_: &File, _: Range<u64>) {}
