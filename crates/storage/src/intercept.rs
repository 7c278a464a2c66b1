//! A store that shows each call to a hook, which may count it, delay it or make it fail.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use tatami_runtime::{Error, ErrorKind, Result};

use crate::{Depth, Entry, Listing, Location, OpenFile, Store, Upload};

/// A call to a [`Store`], or to a file that it opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "named after the methods")]
pub enum Call {
    Stat,
    List,
    Open,
    Read,
    Create,
    Write,
    Commit,
    Delete,
}

/// How a call fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// It has no effect.
    Refused,
    /// It is applied, but reported to have failed.
    ReplyLost,
}

type Hook = Arc<dyn Fn(Call, &Location) -> Option<Fault> + Send + Sync>;

impl Location {
    /// The same location, with `hook` run before every call that is made through it or what derives from it.
    #[must_use]
    pub fn intercept(&self, hook: impl Fn(Call, &Location) -> Option<Fault> + Send + Sync + 'static) -> Self {
        self.with_store(Arc::new(Intercepted { inner: self.store().clone(), hook: Arc::new(hook), at: self.clone() }))
    }
}

struct Intercepted<T> {
    inner: T,
    hook: Hook,
    at: Location,
}

impl<T> Intercepted<T> {
    fn wrap<U>(&self, inner: U, at: &Location) -> Intercepted<U> {
        Intercepted { inner, hook: self.hook.clone(), at: at.clone() }
    }
}

fn run<R>(hook: &Hook, call: Call, at: &Location, apply: impl FnOnce() -> Result<R>) -> Result<R> {
    match hook(call, at) {
        None => return apply(),
        Some(Fault::ReplyLost) => drop(apply()),
        Some(Fault::Refused) => {}
    }
    Err(Error::new(ErrorKind::Io, format_args!("injected fault in {call:?}")))
}

impl Store for Intercepted<Arc<dyn Store>> {
    fn is_remote(&self) -> bool {
        self.inner.is_remote()
    }

    fn can_list(&self) -> bool {
        self.inner.can_list()
    }

    fn can_write(&self) -> bool {
        self.inner.can_write()
    }

    fn unredacted(&self, file: &Location) -> Option<String> {
        self.inner.unredacted(file)
    }

    fn check_commits(&self, folder: &Location) -> Result<()> {
        self.inner.check_commits(folder)
    }

    fn stat(&self, file: &Location) -> Result<Option<Entry>> {
        run(&self.hook, Call::Stat, file, || self.inner.stat(file))
    }

    fn list(&self, folder: &Location, prefix: &str, depth: Depth) -> Result<Listing> {
        run(&self.hook, Call::List, folder, || self.inner.list(folder, prefix, depth))
    }

    fn open(&self, file: &Location, pin: Option<&Entry>) -> Result<Arc<dyn OpenFile>> {
        Ok(Arc::new(self.wrap(run(&self.hook, Call::Open, file, || self.inner.open(file, pin))?, file)))
    }

    fn create(&self, file: &Location, replace: bool) -> Result<Box<dyn Upload>> {
        Ok(Box::new(self.wrap(run(&self.hook, Call::Create, file, || self.inner.create(file, replace))?, file)))
    }

    fn create_folder(&self, folder: &Location) -> Result<()> {
        run(&self.hook, Call::Create, folder, || self.inner.create_folder(folder))
    }

    fn delete(&self, files: &[Location]) -> Result<()> {
        files.chunks(1).try_for_each(|file| run(&self.hook, Call::Delete, &file[0], || self.inner.delete(file)))
    }
}

impl OpenFile for Intercepted<Arc<dyn OpenFile>> {
    fn entry(&self) -> Result<Entry> {
        self.inner.entry()
    }

    fn read_tail(&self, length: u64) -> Result<Bytes> {
        run(&self.hook, Call::Read, &self.at, || self.inner.read_tail(length))
    }

    fn read(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        run(&self.hook, Call::Read, &self.at, || self.inner.read(ranges))
    }

    fn check_reads(&self) -> Result<()> {
        self.inner.check_reads()
    }
}

impl Upload for Intercepted<Box<dyn Upload>> {
    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        run(&self.hook, Call::Write, &self.at, || self.inner.write(bytes))
    }

    fn commit(self: Box<Self>, sync_folder: bool) -> Result<Entry> {
        let Self { inner, hook, at } = *self;
        run(&hook, Call::Commit, &at, || inner.commit(sync_folder))
    }
}
