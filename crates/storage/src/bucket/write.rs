//! Uploads: one PUT for a small object, and parts sent while the next is written for a large one.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use object_store::multipart::PartId;
use object_store::{PutMode, PutOptions};
use tatami_runtime::{Error, ErrorKind, Result};

use super::client::{BucketClient, BucketRight, Service, UploadPart, UploadTarget};
use super::{Bucket, bare, key_of};
use crate::output::UploadCleanup;
use crate::remote::{Attempt, Patience, PendingRequest, RemoteSession, Variables};
use crate::{Entry, Location, Upload};

const MIB: usize = 1 << 20;
/// The size of an upload's first parts. S3 takes none under 5 MiB but the last.
const FIRST_PART_BYTES: usize = 8 * MIB;
/// S3's limits.
const MAX_PARTS: usize = 10_000;
const PART_MIB: std::ops::RangeInclusive<usize> = 5..=5120;
/// Parts double in size this often, so an object can reach about 480 GiB.
const PARTS_PER_SIZE: usize = 2_000;
/// Where parts cannot grow, this size lets an object reach 312 GiB.
const EQUAL_PART_BYTES: usize = 32 * MIB;
const PART_SIZE_VARIABLE: &str = "TATAMI_PART_MIB";

/// How a large object is cut.
#[derive(Clone, Copy)]
pub(super) struct PartSizes {
    /// The size of every part but the last, if they must not grow.
    equal: Option<usize>,
    in_flight: usize,
}

impl PartSizes {
    pub(super) fn new(service: &Service, variables: &Variables) -> Result<Self> {
        let equal = match (variables.count(PART_SIZE_VARIABLE)?, service) {
            (Some(size), _) if PART_MIB.contains(&size.get()) => Some(size.get() * MIB),
            (Some(_), _) => return Err(Error::usage(format_args!("{PART_SIZE_VARIABLE} must be from 5 to 5120"))),
            (None, Service::S3(settings)) if settings.needs_equal_parts() => Some(EQUAL_PART_BYTES),
            (None, _) => None,
        };
        let in_flight = match service {
            // Google takes the parts only in order.
            Service::Google(_) => 1,
            _ if equal.is_some_and(|size| size > FIRST_PART_BYTES) => 2,
            _ => 4,
        };
        Ok(Self { equal, in_flight })
    }

    fn of(self, number: usize) -> usize {
        self.equal.unwrap_or(FIRST_PART_BYTES << (number / PARTS_PER_SIZE))
    }
}

pub(super) struct BucketUpload {
    bucket: Bucket,
    location: Location,
    target: Arc<UploadTarget>,
    buffer: Vec<u8>,
    /// How many bytes came before those in `buffer`.
    offset: u64,
    /// Declared before `multipart`, so that a drop stops the parts before it aborts the upload.
    sending: VecDeque<PendingRequest<PartId>>,
    sent: Vec<PartId>,
    multipart: Option<(Arc<str>, UploadCleanup)>,
}

/// Starts one step of an upload, with its retries.
fn start<T, F>(
    bucket: &Bucket,
    step: impl Fn(Arc<dyn BucketClient>) -> F + Send + Sync + 'static,
) -> Result<PendingRequest<T>>
where
    T: Send + 'static,
    F: Future<Output = Attempt<T>> + Send,
{
    let bucket = bucket.clone();
    RemoteSession::start(async move {
        bucket.try_hard(step).await.map_err(|failure| bucket.explain(BucketRight::Write, failure))
    })
}

impl BucketUpload {
    pub(super) fn new(bucket: &Bucket, location: &Location, replace: bool) -> Result<Self> {
        let key = key_of(location)?;
        if key.as_ref().is_empty() {
            return Err(Error::usage("this is a bucket, not a file"));
        }
        // From the system, since forked workers would share the state of a generator.
        let token = format!("{:016x}", getrandom::u64().map_err(Error::internal)?);
        Ok(Self {
            bucket: bucket.clone(),
            location: location.clone(),
            target: Arc::new(UploadTarget { key, replace, token_name: bucket.service.token_name(), token }),
            buffer: Vec::new(),
            offset: 0,
            sending: VecDeque::new(),
            sent: Vec::new(),
            multipart: None,
        })
    }

    fn parts(&self) -> usize {
        self.sent.len() + self.sending.len()
    }

    fn take_buffer(&mut self) -> Bytes {
        self.offset += self.buffer.len() as u64;
        std::mem::take(&mut self.buffer).into()
    }

    /// The name of the upload in parts, which is begun if it has not been.
    fn upload_name(&mut self) -> Result<Arc<str>> {
        if let Some((name, _)) = &self.multipart {
            return Ok(name.clone());
        }
        let target = self.target.clone();
        let begin = move |client: Arc<dyn BucketClient>| {
            let target = target.clone();
            async move { client.begin(&target).await }
        };
        let name: Arc<str> = start(&self.bucket, begin)?.wait()?.into();

        let hasty = Bucket { patience: Patience::BRIEF, ..self.bucket.clone() };
        let upload = (self.target.clone(), name.clone());
        let abort = move |client: Arc<dyn BucketClient>| {
            let (target, name) = upload.clone();
            async move { client.abort(&target, &name).await }
        };
        let unfinished = UploadCleanup::new(move || drop(start(&hasty, abort).and_then(PendingRequest::wait)));
        self.multipart = Some((name.clone(), unfinished));
        Ok(name)
    }

    fn send_part(&mut self) -> Result<()> {
        let number = self.parts();
        if number == MAX_PARTS {
            return Err(Error::limit(format_args!("an object has at most {MAX_PARTS} parts"))
                .with_hint(format_args!("{PART_SIZE_VARIABLE} sets their size")));
        }
        let name = self.upload_name()?;
        self.wait_until(self.bucket.parts.in_flight - 1)?;
        let part = UploadPart { number, offset: self.offset, bytes: self.take_buffer() };
        let step = (self.target.clone(), name, Arc::new(part));
        let send = move |client: Arc<dyn BucketClient>| {
            let (target, name, part) = step.clone();
            async move { client.put_part(&target, &name, &part).await }
        };
        self.sending.push_back(start(&self.bucket, send)?);
        Ok(())
    }

    fn wait_until(&mut self, in_flight: usize) -> Result<()> {
        for part in self.sending.drain(..self.sending.len().saturating_sub(in_flight)) {
            self.sent.push(part.wait_unless_cancelled()?);
        }
        Ok(())
    }

    fn put_whole(&mut self) -> Result<Option<String>> {
        let step = (self.target.clone(), self.take_buffer());
        let put = move |client: Arc<dyn BucketClient>| {
            let (target, bytes) = step.clone();
            let mode = if target.replace { PutMode::Overwrite } else { PutMode::Create };
            let options = PutOptions { mode, attributes: target.attributes(), ..PutOptions::default() };
            async move { Ok(client.objects().put_opts(&target.key, bytes.into(), options).await?.e_tag) }
        };
        start(&self.bucket, put)?.wait()
    }

    fn complete(&mut self) -> Result<Option<String>> {
        let is_google = matches!(*self.bucket.service, Service::Google(_));
        let mut last = None;
        if is_google {
            // Google ends an upload with its last part.
            last = Some(UploadPart { number: self.parts(), offset: self.offset, bytes: self.take_buffer() });
        } else {
            self.send_part()?;
        }
        self.wait_until(0)?;
        let step = Arc::new((self.target.clone(), self.upload_name()?, std::mem::take(&mut self.sent), last));
        let complete = move |client: Arc<dyn BucketClient>| {
            let step = step.clone();
            async move {
                let (target, name, parts, last) = &*step;
                client.complete(target, name, parts, last.as_ref()).await
            }
        };
        start(&self.bucket, complete)?.wait()
    }

    /// Gives the ETag if the commit worked despite `error`: a request that is sent again can collide with itself.
    fn recover(&self, error: Error) -> Result<Option<String>> {
        let patience = if error.kind() == ErrorKind::AlreadyExists { self.bucket.patience } else { Patience::BRIEF };
        let bucket = Bucket { patience, ..self.bucket.clone() };
        let target = self.target.clone();
        let found = RemoteSession::start(async move {
            let found = bucket.head(&target.key).await?;
            let is_ours = found.attributes.get(&target.token_attribute()).is_some_and(|token| **token == target.token);
            Ok((is_ours, found.meta.e_tag))
        });
        match found.and_then(PendingRequest::wait_unless_cancelled) {
            Ok((true, etag)) => Ok(etag),
            // The winner of a race can take the loser's parts with it. A plain PUT must be refused in so many words,
            // since a collection learns from that whether the server keeps writers apart.
            Ok((false, _)) if !self.target.replace && self.multipart.is_some() => Err(self.location.already_exists()),
            _ => Err(error),
        }
    }
}

impl Upload for BucketUpload {
    fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        loop {
            let room = self.bucket.parts.of(self.parts()) - self.buffer.len();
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
        let stored = if self.multipart.is_some() { self.complete() } else { self.put_whole() };
        let etag = stored.or_else(|error| self.recover(error))?;
        if let Some((_, unfinished)) = self.multipart.take() {
            unfinished.finish();
        }
        Ok(Entry {
            location: self.location,
            size: self.offset,
            modified: SystemTime::now(),
            etag: bare(etag.as_deref()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn r2_gets_parts_of_one_size_and_s3_growing_ones() {
        let sizes = |endpoint: &str| {
            let variables = [("AWS_NO_SIGN_REQUEST", "1"), ("AWS_ENDPOINT_URL", endpoint)];
            let variables = Variables::new(variables.map(|(name, value)| (name.to_owned(), value.to_owned())));
            let parts = Bucket::new("s3", "bucket", &variables).unwrap().parts;
            (0..MAX_PARTS).map(|number| parts.of(number)).collect::<Vec<_>>()
        };
        assert_eq!(sizes("https://account.r2.cloudflarestorage.com"), [EQUAL_PART_BYTES; MAX_PARTS]);
        assert_eq!(sizes("").iter().sum::<usize>() >> 30, 484);
    }
}
