//! Range requests, all pinned to one ETag.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use object_store::path::Path;
use object_store::{GetOptions, GetRange, ObjectMeta};
use tatami_runtime::{ErrorKind, Result};

use super::client::{BucketRight, Service};
use super::{Bucket, bare, describe, key_of};
use crate::object::changed;
use crate::remote::{Attempt, RemoteSession, RequestFailure, read_in_pieces};
use crate::{Entry, Location, OpenFile};

/// How many ranges of one read are under way at once, so that their round trips overlap. Chosen, not measured.
const IN_FLIGHT: usize = 64;

#[derive(Clone)]
pub(super) struct BucketFile(Arc<PinnedObject>);

struct PinnedObject {
    bucket: Bucket,
    location: Location,
    key: Path,
    pin: OnceLock<Entry>,
}

impl BucketFile {
    pub(super) fn new(bucket: &Bucket, location: &Location, pin: Option<&Entry>) -> Result<Self> {
        let pin = pin.cloned().map_or_else(OnceLock::new, OnceLock::from);
        Ok(Self(Arc::new(PinnedObject {
            bucket: bucket.clone(),
            location: location.clone(),
            key: key_of(location)?,
            pin,
        })))
    }

    async fn get(self, range: Option<GetRange>) -> Result<Bytes> {
        self.try_get(range).await.map_err(|failure| self.0.bucket.explain(BucketRight::Read, failure))
    }

    async fn try_get(&self, range: Option<GetRange>) -> Attempt<Bytes> {
        let PinnedObject { bucket, key, pin, .. } = &*self.0;
        let if_match = pin.get().map(|entry| format!("\"{}\"", entry.etag));
        let options = &GetOptions { range, if_match, ..GetOptions::default() };
        let fetched = bucket.try_hard(|client| async move {
            let _connection = RemoteSession::current()?.connection().await;
            let reply = client.objects().get_opts(key, options.clone()).await?;
            Ok((reply.meta.clone(), reply.bytes().await?))
        });
        let (object, bytes) = fetched.await?;
        self.pin_to(&object)?;
        Ok(bytes)
    }

    fn pin_to(&self, object: &ObjectMeta) -> Result<&Entry> {
        let pinned = self.0.pin.get_or_init(|| describe(self.0.location.clone(), object));
        if pinned.etag == bare(object.e_tag.as_deref()) { Ok(pinned) } else { Err(changed()) }
    }
}

/// An empty object has no range to give. Some servers refuse the request, and others send a reply that fits no range.
fn may_be_about_the_range(failure: &RequestFailure) -> bool {
    match failure {
        RequestFailure::Refused(refusal) => refusal.status.as_u16() == 416 || refusal.code() == Some("InvalidRange"),
        RequestFailure::Final(error) => error.kind() == ErrorKind::Io,
        RequestFailure::Unreachable(_) | RequestFailure::Broken(_) => false,
    }
}

impl OpenFile for BucketFile {
    fn entry(&self) -> Result<Entry> {
        if let Some(entry) = self.0.pin.get() {
            return Ok(entry.clone());
        }
        let file = self.clone();
        RemoteSession::ask(async move {
            let PinnedObject { bucket, key, .. } = &*file.0;
            let reply = bucket.head(key).await.map_err(|failure| bucket.explain(BucketRight::Read, failure))?;
            file.pin_to(&reply.meta).cloned()
        })
    }

    fn read_tail(&self, length: u64) -> Result<Bytes> {
        if length == 0 || self.0.pin.get().is_some_and(|entry| entry.size == 0) {
            return Ok(Bytes::new());
        }
        let range = match *self.0.bucket.service {
            _ if length == u64::MAX => None,
            // Azure counts a range only from the start.
            Service::Azure(_) => match self.entry()?.size {
                0 => return Ok(Bytes::new()),
                size => Some((size.saturating_sub(length)..size).into()),
            },
            _ => Some(GetRange::Suffix(length)),
        };
        let file = self.clone();
        match RemoteSession::ask(async move { Ok(file.try_get(range).await) })? {
            Ok(bytes) => Ok(bytes),
            Err(failure) if may_be_about_the_range(&failure) && self.entry()?.size == 0 => Ok(Bytes::new()),
            Err(failure) => Err(self.0.bucket.explain(BucketRight::Read, failure)),
        }
    }

    fn read(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let file = self.clone();
        RemoteSession::ask(read_in_pieces(ranges.to_vec(), IN_FLIGHT, move |range| {
            file.clone().get(Some(range.into()))
        }))
    }

    fn check_reads(&self) -> Result<()> {
        Ok(())
    }
}
