//! An S3 bucket as a [`Store`], through `object_store`.

mod failure;
mod read;
mod session;
mod settings;
mod write;

use std::collections::HashSet;
use std::sync::Arc;

use futures::{StreamExt, stream};
use object_store::aws::AmazonS3;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};
use tatami_runtime::{Error, ErrorKind, Result};

use crate::{Depth, Entry, Listing, Location, OpenFile, Store, Upload};
use failure::failure;
use session::{Pending, Purpose, Session};
use settings::Settings;
pub(crate) use settings::Variables;

const FIRST_FEW: usize = 4;

#[derive(Clone)]
pub(crate) struct Bucket(Arc<Settings>);

impl Bucket {
    pub(crate) fn new(url: &str, variables: &Variables) -> Result<Self> {
        let name = url.strip_prefix("s3://").and_then(|rest| rest.split('/').next()).unwrap_or_default();
        if !name.starts_with(|first: char| first.is_ascii_alphanumeric())
            || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
        {
            return Err(Error::usage("the URL names no valid bucket").with_hint("write it as s3://bucket/key"));
        }
        Ok(Self(Settings::resolve(name, variables)?.into()))
    }

    fn start<T: Send + 'static, F>(&self, purpose: Purpose, request: impl FnOnce(AmazonS3) -> F) -> Result<Pending<T>>
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let session = Session::current()?;
        Ok(session.start(request(session.client(&self.0, purpose)?)))
    }

    fn call<T: Send + 'static, F>(&self, request: impl FnOnce(AmazonS3) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        self.start(Purpose::General, request)?.wait()
    }

    /// Like [`Bucket::call`], for a request that changes nothing, and so can be given up.
    fn ask<T: Send + 'static, F>(&self, request: impl FnOnce(AmazonS3) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        self.start(Purpose::General, request)?.wait_unless_cancelled()
    }
}

impl Store for Bucket {
    fn is_remote(&self) -> bool {
        true
    }

    fn stat(&self, file: &Location) -> Result<Option<Entry>> {
        let key = key_of(file)?;
        if key.as_ref().is_empty() {
            return Ok(None);
        }
        match self.ask(|client| async move { client.head(&key).await.map_err(failure) }) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            found => Ok(Some(describe(file.clone(), &found?))),
        }
    }

    fn list(&self, folder: &Location, prefix: &str, depth: Depth) -> Result<Listing> {
        let key = key_of(folder)?;
        let root = if key.as_ref().is_empty() { String::new() } else { format!("{key}/") };
        let prefix = format!("{root}{prefix}");
        let (objects, folders) = self.ask(|client| async move {
            let (mut objects, mut folders, mut page_token) = (Vec::new(), Vec::new(), None);
            loop {
                let delimiter = (depth != Depth::All).then(|| "/".into());
                let max_keys = (depth == Depth::FirstFew).then_some(FIRST_FEW);
                let options = PaginatedListOptions { delimiter, max_keys, page_token, ..Default::default() };
                let page = client.list_paginated(Some(&prefix), options).await.map_err(failure)?;
                objects.extend(page.result.objects);
                folders.extend(page.result.common_prefixes);
                page_token = page.page_token;
                if page_token.is_none() || (depth == Depth::FirstFew && !objects.is_empty()) {
                    return Ok((objects, folders));
                }
            }
        })?;
        let beneath = |key: &Path| key.as_ref().strip_prefix(&root).map(|name| folder.join(name));
        // Consoles mark a folder by an empty object named `folder/`, and `object_store` drops that slash.
        let keys = objects.iter().map(|object| object.location.as_ref());
        let parents: HashSet<&str> = keys.flat_map(|key| key.match_indices('/').map(|(end, _)| &key[..end])).collect();
        let files = objects.iter().filter(|object| object.size > 0 || !parents.contains(object.location.as_ref()));
        Ok(Listing {
            files: files.filter_map(|object| Some(describe(beneath(&object.location)?, object))).collect(),
            folders: folders.iter().filter_map(beneath).collect(),
        })
    }

    fn open(&self, file: &Location, pin: Option<&Entry>) -> Result<Arc<dyn OpenFile>> {
        Ok(Arc::new(read::RemoteFile::new(self, file, pin)?))
    }

    fn create(&self, file: &Location, replace: bool) -> Result<Box<dyn Upload>> {
        Ok(Box::new(write::RemoteUpload::new(self, file, replace)?))
    }

    fn create_folder(&self, _: &Location) -> Result<()> {
        Ok(())
    }

    fn delete(&self, files: &[Location]) -> Result<()> {
        let Some(first) = files.first() else { return Ok(()) };
        let keys = files.iter().map(key_of).collect::<Result<Vec<_>>>()?;
        let deleted = self.call(|client| async move {
            let results: Vec<_> = client.delete_stream(stream::iter(keys).map(Ok).boxed()).collect().await;
            let mut failures = results.into_iter().filter_map(|result| result.err().map(failure));
            failures.find(|error| error.kind() != ErrorKind::NotFound).map_or(Ok(()), Err)
        });
        deleted.map_err(|error| error.at(first))
    }
}

fn key_of(location: &Location) -> Result<Path> {
    Path::parse(location.as_str().splitn(4, '/').nth(3).unwrap_or_default()).map_err(|error| failure(error.into()))
}

fn describe(location: Location, object: &ObjectMeta) -> Entry {
    Entry { location, size: object.size, modified: object.last_modified.into(), etag: bare(object.e_tag.as_deref()) }
}

/// Servers quote an ETag in some replies and not in others.
fn bare(etag: Option<&str>) -> String {
    etag.unwrap_or_default().trim_matches('"').to_owned()
}
