//! A bucket of S3, Google Cloud Storage or Azure as a [`Store`], through `object_store`.

mod azure;
mod client;
mod google;
mod list;
mod read;
mod replies;
mod s3;
mod write;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta};
use parking_lot::Mutex;
use tatami_runtime::{Error, ErrorKind, Result};

use crate::object::changed;
use crate::remote::{Attempt, Patience, RemoteSession, RequestFailure, Retry, Variables};
use crate::{Depth, Entry, Listing, Location, OpenFile, Store, Upload};
use client::{BucketClient, BucketRight, Service};
use write::PartSizes;

/// How many requests to delete are under way at once. The number was chosen, not measured.
const DELETES_IN_FLIGHT: usize = 20;

/// The process's clients, so that credentials and regions are found once.
#[derive(Default)]
struct BucketClients(Mutex<BTreeMap<Arc<Service>, Arc<dyn BucketClient>>>);

#[derive(Clone)]
pub(crate) struct Bucket {
    service: Arc<Service>,
    patience: Patience,
    parts: PartSizes,
    has_answered: Arc<AtomicBool>,
}

impl Bucket {
    /// `scheme` is `s3`, `gs` or `az`.
    pub(crate) fn new(scheme: &str, name: &str, variables: &Variables) -> Result<Self> {
        if !name.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '$')
            || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._$".contains(&byte))
        {
            return Err(Error::usage("the URL names no valid bucket")
                .with_hint(format_args!("write it as {scheme}://bucket/key")));
        }
        let mut patience = Patience::from_variables(variables)?;
        let service = match scheme {
            "gs" => Service::Google(google::GoogleSettings::resolve(name, variables)?),
            "az" => Service::Azure(azure::AzureSettings::resolve(name, variables)?),
            _ => {
                let settings = s3::S3Settings::resolve(name, variables)?;
                patience = Patience(settings.max_attempts.or(patience.0));
                Service::S3(settings)
            }
        };
        let parts = PartSizes::new(&service, variables)?;
        Ok(Self { service: Arc::new(service), patience, parts, has_answered: Arc::default() })
    }

    fn client(&self) -> Result<Arc<dyn BucketClient>> {
        let clients = RemoteSession::current()?.state::<BucketClients>();
        let mut clients = clients.0.lock();
        if let Some(client) = clients.get(&self.service) {
            return Ok(client.clone());
        }
        let client = self.service.connect()?;
        Ok(clients.entry(self.service.clone()).or_insert(client).clone())
    }

    /// Tries a request until it works or fails for good, and follows the bucket to its region.
    async fn try_hard<T, F>(&self, attempt: impl Fn(Arc<dyn BucketClient>) -> F) -> Attempt<T>
    where
        F: Future<Output = Attempt<T>>,
    {
        let in_its_region = || async {
            let client = self.client()?;
            let failure = match attempt(client.clone()).await {
                Ok(value) => return Ok(value),
                Err(failure) => failure,
            };
            let Some(refusal) = failure.refusal() else { return Err(failure) };
            let Some(moved) = client.redirected(refusal)? else { return Err(failure) };
            RemoteSession::current()?.state::<BucketClients>().0.lock().insert(self.service.clone(), moved.clone());
            attempt(moved).await
        };
        Retry::new(self.patience, self.service.name(), &self.has_answered).run(in_its_region).await
    }

    /// Describes an object. The reply to a HEAD has no body to say why it was refused, so then a GET asks again.
    async fn head(&self, key: &Path) -> Attempt<object_store::GetResult> {
        let get = |options: GetOptions| {
            self.try_hard(move |client| {
                let options = options.clone();
                async move { Ok(client.objects().get_opts(key, options).await?) }
            })
        };
        match get(GetOptions { head: true, ..GetOptions::default() }).await {
            Err(failure) if failure.has_status(&[400, 403]) => {
                let explained = get(GetOptions { range: Some((0..1).into()), ..GetOptions::default() }).await;
                Err(explained.err().filter(|explained| explained.has_status(&[400, 403])).unwrap_or(failure))
            }
            outcome => outcome,
        }
    }

    /// What went wrong, and what to do about it.
    fn explain(&self, action: BucketRight, failure: RequestFailure) -> Error {
        let RequestFailure::Refused(refusal) = failure else { return failure.into() };
        let failed = Error::new(ErrorKind::Io, format_args!("{} answered {}", self.service.name(), refusal.reason()));
        match (refusal.status.as_u16(), refusal.code()) {
            (_, Some("NoSuchBucket" | "ContainerNotFound")) => Error::new(ErrorKind::Io, "there is no such bucket"),
            (_, Some("NoSuchUpload")) => failed.with_hint("a lifecycle rule may have aborted the upload"),
            (_, Some("ExpiredToken" | "TokenRefreshRequired")) => failed.with_hint("renew the credentials"),
            // Only these prove that the service keeps writers apart.
            (412, _) | (409, Some("BlobAlreadyExists")) if action == BucketRight::Write => {
                Error::new(ErrorKind::AlreadyExists, "the object already exists")
            }
            (412, _) => changed(),
            (404, _) if action != BucketRight::Write => Error::new(ErrorKind::NotFound, "there is no such object"),
            _ if is_denied(&refusal) => {
                failed.with_hint(format_args!("this needs {}", self.service.permission(action)))
            }
            (401 | 403, _) => failed.with_hint("check the credentials"),
            (301..=308, _) => failed.with_hint("the bucket is at another endpoint, or in another region"),
            (429 | 503, _) => failed.with_hint("the bucket is throttling requests: try again later"),
            _ => failed,
        }
    }
}

/// Whether the credentials are good, but lack a right.
fn is_denied(refusal: &crate::remote::Refusal) -> bool {
    match refusal.code() {
        Some(code) => matches!(code, "AccessDenied" | "AuthorizationPermissionMismatch"),
        None => refusal.status == http::StatusCode::FORBIDDEN,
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
        let bucket = self.clone();
        let found = RemoteSession::ask(async move { Ok(bucket.head(&key).await.map(|reply| reply.meta)) })?;
        match found.map_err(|failure| self.explain(BucketRight::Read, failure)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            found => Ok(Some(describe(file.clone(), &found?))),
        }
    }

    fn is_taken(&self, file: &Location) -> Result<bool> {
        let key = key_of(file)?;
        if key.as_ref().is_empty() {
            return Ok(false);
        }
        let bucket = self.clone();
        match RemoteSession::ask(async move { Ok(bucket.head(&key).await.map(drop)) })? {
            Ok(()) => Ok(true),
            // Who may not list is not told that an object is missing. The commit will find out.
            Err(failure) if failure.has_status(&[404]) || failure.refusal().is_some_and(is_denied) => Ok(false),
            Err(failure) => Err(self.explain(BucketRight::Read, failure)),
        }
    }

    fn list(&self, folder: &Location, prefix: &str, depth: Depth) -> Result<Listing> {
        RemoteSession::ask(list::list(self.clone(), folder.clone(), prefix.to_owned(), depth))
    }

    fn open(&self, file: &Location, pin: Option<&Entry>) -> Result<Arc<dyn OpenFile>> {
        Ok(Arc::new(read::BucketFile::new(self, file, pin)?))
    }

    fn create(&self, file: &Location, replace: bool) -> Result<Box<dyn Upload>> {
        Ok(Box::new(write::BucketUpload::new(self, file, replace)?))
    }

    fn create_folder(&self, _: &Location) -> Result<()> {
        Ok(())
    }

    fn delete(&self, files: &[Location]) -> Result<()> {
        let Some(first) = files.first() else { return Ok(()) };
        let keys = files.iter().map(key_of).collect::<Result<Vec<_>>>()?;
        let batches: Vec<Vec<Path>> = keys.chunks(self.client()?.keys_per_delete()).map(<[Path]>::to_vec).collect();
        let bucket = self.clone();
        let deletions = stream::iter(batches).map(move |keys| delete_batch(bucket.clone(), keys));
        let all = deletions.buffer_unordered(DELETES_IN_FLIGHT).try_collect::<()>();
        RemoteSession::start(all)?.wait().map_err(|error| error.at(first))
    }
}

async fn delete_batch(bucket: Bucket, keys: Vec<Path>) -> Result<()> {
    let keys = keys.as_slice();
    let deleted = bucket.try_hard(|client| async move { client.delete(keys).await }).await;
    match deleted.map_err(|failure| bucket.explain(BucketRight::Delete, failure)) {
        Err(error) if error.kind() == ErrorKind::NotFound && keys.len() == 1 => Ok(()),
        outcome => outcome,
    }
}

fn key_of(location: &Location) -> Result<Path> {
    let key = Path::parse(location.as_str().splitn(4, '/').nth(3).unwrap_or_default());
    key.map_err(|error| RequestFailure::from(object_store::Error::from(error)).into())
}

fn describe(location: Location, object: &ObjectMeta) -> Entry {
    Entry { location, size: object.size, modified: object.last_modified.into(), etag: bare(object.e_tag.as_deref()) }
}

/// Servers quote an ETag in some replies and not in others.
fn bare(etag: Option<&str>) -> String {
    etag.unwrap_or_default().trim_matches('"').to_owned()
}
