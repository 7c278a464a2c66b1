//! Uploads: one PUT for a small object, and parts sent while the next is written for a large one.

use std::collections::VecDeque;
use std::time::SystemTime;

use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path;
use object_store::{MultipartId, ObjectStore, PutMode, PutResult};
use tatami_runtime::{Error, Result};

use super::session::{Pending, Purpose};
use super::{Bucket, bare, failure, key_of};
use crate::output::Unfinished;
use crate::{Entry, Location, Store, Upload};

const FIRST_PART_BYTES: usize = 8 << 20;
/// S3's limit. Parts double in size every [`PARTS_PER_SIZE`], so an object can reach about 480 GiB.
const MAX_PARTS: usize = 10_000;
const PARTS_PER_SIZE: usize = 2_000;
const PARTS_IN_FLIGHT: usize = 4;

pub(super) struct RemoteUpload {
    bucket: Bucket,
    location: Location,
    key: Path,
    replace: bool,
    buffer: Vec<u8>,
    size: u64,
    /// Declared before `multipart`, so that a drop stops the parts before it aborts the upload.
    sending: VecDeque<Pending<PartId>>,
    sent: Vec<PartId>,
    multipart: Option<(MultipartId, Unfinished)>,
}

impl RemoteUpload {
    pub(super) fn new(bucket: &Bucket, location: &Location, replace: bool) -> Result<Self> {
        let key = key_of(location)?;
        if key.as_ref().is_empty() {
            return Err(Error::usage("this is a bucket, not a file"));
        }
        let (bucket, location) = (bucket.clone(), location.clone());
        let (buffer, sending, sent) = Default::default();
        Ok(Self { bucket, location, key, replace, buffer, size: 0, sending, sent, multipart: None })
    }

    fn parts(&self) -> usize {
        self.sent.len() + self.sending.len()
    }

    fn multipart_id(&mut self) -> Result<MultipartId> {
        if let Some((id, _)) = &self.multipart {
            return Ok(id.clone());
        }
        let key = self.key.clone();
        let id = self.bucket.call(|client| async move { client.create_multipart(&key).await.map_err(failure) })?;
        let (bucket, key, aborted) = (self.bucket.clone(), self.key.clone(), id.clone());
        let abort = move || {
            drop(bucket.call(|client| async move { client.abort_multipart(&key, &aborted).await.map_err(failure) }))
        };
        Ok(self.multipart.insert((id, Unfinished::new(abort))).0.clone())
    }

    fn send_part(&mut self) -> Result<()> {
        let (id, key, number) = (self.multipart_id()?, self.key.clone(), self.parts());
        if number == MAX_PARTS {
            return Err(Error::limit(format_args!("an object on S3 has at most {MAX_PARTS} parts")));
        }
        self.wait_until(PARTS_IN_FLIGHT - 1)?;
        let part = std::mem::take(&mut self.buffer).into();
        let send = |client: object_store::aws::AmazonS3| async move {
            client.put_part(&key, &id, number, part).await.map_err(failure)
        };
        self.sending.push_back(self.bucket.start(Purpose::General, send)?);
        Ok(())
    }

    fn wait_until(&mut self, in_flight: usize) -> Result<()> {
        for part in self.sending.drain(..self.sending.len().saturating_sub(in_flight)) {
            self.sent.push(part.wait()?);
        }
        Ok(())
    }

    fn put_whole(&mut self) -> Result<PutResult> {
        let (key, bytes) = (self.key.clone(), std::mem::take(&mut self.buffer).into());
        let mode = if self.replace { PutMode::Overwrite } else { PutMode::Create };
        self.bucket.call(|client| async move { client.put_opts(&key, bytes, mode.into()).await.map_err(failure) })
    }

    fn complete(&mut self) -> Result<PutResult> {
        self.send_part()?;
        self.wait_until(0)?;
        let (id, key, parts) = (self.multipart_id()?, self.key.clone(), std::mem::take(&mut self.sent));
        let purpose = if self.replace { Purpose::General } else { Purpose::CompleteIfAbsent };
        let request = self
            .bucket
            .start(purpose, |client| async move { client.complete_multipart(&key, &id, parts).await.map_err(failure) });
        request?.wait().map_err(|error| {
            match !self.replace && matches!(self.bucket.stat(&self.location), Ok(Some(_))) {
                true => self.location.already_exists(),
                false => error,
            }
        })
    }
}

impl Upload for RemoteUpload {
    fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        self.size += bytes.len() as u64;
        loop {
            let room = (FIRST_PART_BYTES << (self.parts() / PARTS_PER_SIZE)) - self.buffer.len();
            let (now, later) = bytes.split_at(room.min(bytes.len()));
            self.buffer.extend_from_slice(now);
            if later.is_empty() {
                return Ok(());
            }
            self.send_part()?;
            bytes = later;
        }
    }

    fn commit(mut self: Box<Self>) -> Result<Entry> {
        let stored = if self.multipart.is_some() { self.complete()? } else { self.put_whole()? };
        self.multipart.take().into_iter().for_each(|(_, unfinished)| unfinished.finish());
        Ok(Entry {
            location: self.location,
            size: self.size,
            modified: SystemTime::now(),
            etag: bare(stored.e_tag.as_deref()),
        })
    }
}
