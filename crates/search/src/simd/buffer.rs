//! Scratch arrays that a thread reuses. Most queries take microseconds: too short to allocate and clear their own.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};

/// A larger buffer is freed, not kept. The largest that a usual query needs, a window of MaxScore's sums, has half this
/// size.
const KEPT_BYTES: usize = 256 << 10;
/// A thread keeps at most this many. A usual query needs a few dozen, but each prefix holds four while it runs, and a
/// long query has thousands.
const MAX_KEPT_BUFFERS: usize = 128;
/// How many values a kernel may write past the last one that counts: a group of 64, and one vector more.
const SLACK: usize = 80;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

thread_local! {
    static SPARE: RefCell<Vec<Vec<CacheLine>>> = const { RefCell::new(Vec::new()) };
}

/// An aligned array that starts with arbitrary values. Its user keeps track of how many count.
pub(crate) struct ScratchBuffer<T> {
    lines: Vec<CacheLine>,
    values: PhantomData<T>,
}

impl<T: Pod> ScratchBuffer<T> {
    /// A buffer with room for `count` values, and some vectors more.
    #[inline]
    pub(crate) fn new(count: usize) -> Self {
        let mut buffer = Self { lines: SPARE.with_borrow_mut(Vec::pop).unwrap_or_default(), values: PhantomData };
        buffer.reserve(count);
        buffer
    }

    /// A buffer whose first `count` values are zero.
    pub(crate) fn zeroed(count: usize) -> Self {
        let mut buffer = Self::new(count);
        buffer[..count].fill(T::zeroed());
        buffer
    }

    /// Makes room for `count` values in all, and some vectors more. What the buffer holds is kept.
    #[inline]
    pub(crate) fn reserve(&mut self, count: usize) {
        let lines = ((count + SLACK) * size_of::<T>()).div_ceil(size_of::<CacheLine>());
        if self.lines.len() < lines {
            self.grow(lines);
        }
    }

    #[cold]
    fn grow(&mut self, lines: usize) {
        self.lines.resize(lines, CacheLine::zeroed());
    }
}

impl<T: Pod> Deref for ScratchBuffer<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.lines)
    }
}

impl<T: Pod> DerefMut for ScratchBuffer<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.lines)
    }
}

impl<T> Drop for ScratchBuffer<T> {
    #[inline]
    fn drop(&mut self) {
        if size_of_val(self.lines.as_slice()) <= KEPT_BYTES {
            SPARE.with_borrow_mut(|spare| {
                if spare.len() < MAX_KEPT_BUFFERS {
                    spare.push(std::mem::take(&mut self.lines));
                }
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_keeps_only_so_many_buffers() {
        let buffers: Vec<ScratchBuffer<u32>> = (0..2 * MAX_KEPT_BUFFERS).map(ScratchBuffer::new).collect();
        drop(buffers);
        assert_eq!(SPARE.with_borrow(Vec::len), MAX_KEPT_BUFFERS);
    }
}
