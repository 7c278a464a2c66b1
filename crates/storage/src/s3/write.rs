//! Uploads: one PUT for a small object, and parts sent while the next is written for a large one.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::time::SystemTime;

use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path;
use object_store::{Attribute, Attributes, GetOptions, MultipartId, ObjectStore, PutMode, PutOptions, PutResult};
use tatami_runtime::{Error, ErrorKind, Result};

use super::session::{Pending, Purpose};
use super::{Bucket, bare, failure, key_of};
use crate::output::Unfinished;
use crate::{Entry, Location, Upload};

const FIRST_PART_BYTES: usize = 8 << 20;
/// S3's limit. Parts double in size every [`PARTS_PER_SIZE`], so an object can reach about 480 GiB.
const MAX_PARTS: usize = 10_000;
const PARTS_PER_SIZE: usize = 2_000;
const PARTS_IN_FLIGHT: usize = 4;
/// A larger body gets the time that a slow line needs.
const QUICK_BYTES: usize = 1 << 20;
/// The metadata by which an upload knows its own object.
const UPLOAD_TOKEN: Attribute = Attribute::Metadata(Cow::Borrowed("tatami-upload"));

pub(super) struct RemoteUpload {
    bucket: Bucket,
    location: Location,
    key: Path,
    replace: bool,
    token: String,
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
        // From the system, since forked workers would share the state of a generator.
        let token = format!("{:016x}", getrandom::u64().map_err(Error::internal)?);
        Ok(Self { bucket, location, key, replace, token, buffer, size: 0, sending, sent, multipart: None })
    }

    fn attributes(&self) -> Attributes {
        Attributes::from_iter([(UPLOAD_TOKEN, self.token.clone())])
    }

    fn parts(&self) -> usize {
        self.sent.len() + self.sending.len()
    }

    fn multipart_id(&mut self) -> Result<MultipartId> {
        if let Some((id, _)) = &self.multipart {
            return Ok(id.clone());
        }
        let (key, options) = (self.key.clone(), self.attributes().into());
        let id = self
            .bucket
            .call(|client| async move { client.create_multipart_opts(&key, options).await.map_err(failure) })?;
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
        self.sending.push_back(self.bucket.start(Purpose::Upload, send)?);
        Ok(())
    }

    fn wait_until(&mut self, in_flight: usize) -> Result<()> {
        for part in self.sending.drain(..self.sending.len().saturating_sub(in_flight)) {
            self.sent.push(part.wait_unless_cancelled()?);
        }
        Ok(())
    }

    fn put_whole(&mut self) -> Result<PutResult> {
        let purpose = if self.buffer.len() > QUICK_BYTES { Purpose::Upload } else { Purpose::General };
        let (key, bytes) = (self.key.clone(), std::mem::take(&mut self.buffer).into());
        let mode = if self.replace { PutMode::Overwrite } else { PutMode::Create };
        let options = PutOptions { mode, attributes: self.attributes(), ..PutOptions::default() };
        self.bucket
            .start(purpose, |client| async move { client.put_opts(&key, bytes, options).await.map_err(failure) })?
            .wait()
    }

    fn complete(&mut self) -> Result<PutResult> {
        let (id, key, parts) = (self.multipart_id()?, self.key.clone(), std::mem::take(&mut self.sent));
        let purpose = if self.replace { Purpose::General } else { Purpose::CompleteIfAbsent };
        self.bucket
            .start(purpose, |client| async move { client.complete_multipart(&key, &id, parts).await.map_err(failure) })?
            .wait()
    }

    /// Gives the ETag if the commit worked despite `error`: a request that is sent again can collide with itself.
    fn recover(&self, error: Error) -> Result<Option<String>> {
        let (key, options) = (self.key.clone(), GetOptions { head: true, ..GetOptions::default() });
        let found = self.bucket.ask(|client| async move {
            client.get_opts(&key, options).await.map(|found| (found.attributes, found.meta.e_tag)).map_err(failure)
        });
        match found {
            Ok((attributes, etag)) if attributes.get(&UPLOAD_TOKEN).is_some_and(|token| **token == self.token) => {
                Ok(etag)
            }
            Ok(_) if !self.replace => Err(Error::new(ErrorKind::AlreadyExists, "the object already exists")),
            _ => Err(error),
        }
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

    fn commit(mut self: Box<Self>, _: bool) -> Result<Entry> {
        let stored = if self.multipart.is_some() {
            self.send_part()?;
            self.wait_until(0)?;
            self.complete()
        } else {
            self.put_whole()
        };
        let etag = stored.map(|stored| stored.e_tag).or_else(|error| self.recover(error))?;
        self.multipart.take().into_iter().for_each(|(_, unfinished)| unfinished.finish());
        Ok(Entry { location: self.location, size: self.size, modified: SystemTime::now(), etag: bare(etag.as_deref()) })
    }
}
