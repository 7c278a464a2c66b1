//! Range requests, all pinned to one ETag.

use std::ops::Range;
use std::sync::OnceLock;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::aws::AmazonS3;
use object_store::path::Path;
use object_store::{GetOptions, GetRange, ObjectMeta, ObjectStore};
use tatami_runtime::Result;

use super::session::Session;
use super::{Bucket, bare, describe, failure, key_of};
use crate::object::{changed, index};
use crate::{Entry, Location, OpenFile};

/// One connection is slower than the network, so a longer range is fetched in pieces.
const PIECE_BYTES: u64 = 4 << 20;
const IN_FLIGHT: usize = 64;

pub(super) struct RemoteFile {
    bucket: Bucket,
    location: Location,
    key: Path,
    pin: OnceLock<Entry>,
}

impl RemoteFile {
    pub(super) fn new(bucket: &Bucket, location: &Location, pin: Option<&Entry>) -> Result<Self> {
        let pin = pin.cloned().map_or_else(OnceLock::new, OnceLock::from);
        Ok(Self { bucket: bucket.clone(), location: location.clone(), key: key_of(location)?, pin })
    }

    fn get_and_pin(&self, options: GetOptions) -> Result<Bytes> {
        let key = self.key.clone();
        let (object, bytes) = self.bucket.ask(|client| get(client, key, options))?;
        self.pin_to(&object).map(|()| bytes)
    }

    fn pin_to(&self, object: &ObjectMeta) -> Result<()> {
        let pinned = self.pin.get_or_init(|| describe(self.location.clone(), object));
        if pinned.etag == bare(object.e_tag.as_deref()) { Ok(()) } else { Err(changed()) }
    }
}

async fn get(client: AmazonS3, key: Path, options: GetOptions) -> Result<(ObjectMeta, Bytes)> {
    let (head, _connection) = (options.head, Session::current()?.connection().await);
    let reply = client.get_opts(&key, options).await.map_err(failure)?;
    Ok((reply.meta.clone(), if head { Bytes::new() } else { reply.bytes().await.map_err(failure)? }))
}

fn pieces(range: &Range<u64>) -> impl Iterator<Item = Range<u64>> {
    range.clone().step_by(index(PIECE_BYTES)).map(|start| start..range.end.min(start + PIECE_BYTES))
}

impl OpenFile for RemoteFile {
    fn entry(&self) -> Result<Entry> {
        match self.pin.get() {
            Some(entry) => Ok(entry.clone()),
            None => self.get_and_pin(GetOptions { head: true, ..GetOptions::default() }).and_then(|_| self.entry()),
        }
    }

    fn read_tail(&self, length: u64) -> Result<Bytes> {
        if length == 0 || self.pin.get().is_some_and(|entry| entry.size == 0) {
            return Ok(Bytes::new());
        }
        let range = (length < u64::MAX).then_some(GetRange::Suffix(length));
        self.get_and_pin(GetOptions { range, ..GetOptions::default() }).or_else(|error| {
            // An empty object has no range to give, which servers say in several ways.
            let about_the_range = error.message().to_lowercase().contains("range");
            if about_the_range && self.entry()?.size == 0 { Ok(Bytes::new()) } else { Err(error) }
        })
    }

    fn read(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let (key, if_match) = (self.key.clone(), self.pin.get().map(|entry| format!("\"{}\"", entry.etag)));
        let requests: Vec<_> = ranges.iter().flat_map(pieces).collect();
        let replies: Vec<_> = self.bucket.ask(|client| {
            let fetch = move |range: Range<u64>| {
                let options =
                    GetOptions { range: Some(range.into()), if_match: if_match.clone(), ..GetOptions::default() };
                get(client.clone(), key.clone(), options)
            };
            stream::iter(requests.clone()).map(fetch).buffered(IN_FLIGHT).try_collect()
        })?;
        let check = |((object, bytes), range): ((ObjectMeta, Bytes), Range<u64>)| {
            self.pin_to(&object)?;
            if bytes.len() as u64 == range.end - range.start { Ok(bytes) } else { Err(changed()) }
        };
        let replies = replies.into_iter().zip(requests).map(check).collect::<Result<Vec<_>>>()?;
        let mut replies = replies.into_iter();
        let join = |range| match &replies.by_ref().take(pieces(range).count()).collect::<Vec<_>>()[..] {
            [whole] => whole.clone(),
            pieces => pieces.concat().into(),
        };
        Ok(ranges.iter().map(join).collect())
    }

    fn check_reads(&self) -> Result<()> {
        Ok(())
    }
}
