//! Scratch arrays that a thread reuses. Most queries take microseconds: too short to allocate and clear their own.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};

/// A larger buffer is freed, not kept.
const KEPT_BYTES: usize = 256 << 10;
/// How many values a kernel may write past the last that it means.
const SLACK: usize = 80;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([u8; 64]);

thread_local! {
    static SPARE: RefCell<Vec<Vec<Line>>> = const { RefCell::new(Vec::new()) };
}

/// An aligned array that starts with arbitrary values. Its user keeps count of those that it means.
pub(crate) struct Buffer<T> {
    lines: Vec<Line>,
    values: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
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
        let lines = ((count + SLACK) * size_of::<T>()).div_ceil(size_of::<Line>());
        if self.lines.len() < lines {
            self.grow(lines);
        }
    }

    #[cold]
    fn grow(&mut self, lines: usize) {
        self.lines.resize(lines, Line::zeroed());
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.lines)
    }
}

impl<T: Pod> DerefMut for Buffer<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.lines)
    }
}

impl<T> Drop for Buffer<T> {
    #[inline]
    fn drop(&mut self) {
        if size_of_val(self.lines.as_slice()) <= KEPT_BYTES {
            SPARE.with_borrow_mut(|spare| spare.push(std::mem::take(&mut self.lines)));
        }
    }
}
