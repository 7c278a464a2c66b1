//! What differs between S3, Google Cloud Storage and Azure.

use std::borrow::Cow;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use object_store::list::PaginatedListStore;
use object_store::multipart::PartId;
use object_store::path::Path;
use object_store::{Attribute, Attributes, ObjectStore, RetryConfig};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};
use tatami_runtime::Result;

use super::{azure, google, s3};
use crate::remote::{Attempt, Refusal};

/// What is escaped when a key becomes the path of a URL.
pub(super) const KEY_ESCAPES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_');

/// Where a bucket is, and how to sign for it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Service {
    S3(s3::S3Settings),
    Google(google::GoogleSettings),
    Azure(azure::AzureSettings),
}

/// What a request needs the right to do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BucketRight {
    Read,
    List,
    Write,
    Delete,
}

impl Service {
    pub(super) fn connect(&self) -> Result<Arc<dyn BucketClient>> {
        Ok(match self {
            Self::S3(settings) => Arc::new(s3::S3::connect(settings)?),
            Self::Google(settings) => Arc::new(google::Google::connect(settings)?),
            Self::Azure(settings) => Arc::new(azure::Azure::connect(settings)?),
        })
    }

    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::S3(_) => "S3",
            Self::Google(_) => "Google Cloud Storage",
            Self::Azure(_) => "Azure",
        }
    }

    pub(super) fn permission(&self, action: BucketRight) -> &'static str {
        match (self, action) {
            (Self::S3(_), BucketRight::Read) => {
                "s3:GetObject; without s3:ListBucket, a missing object is refused so too"
            }
            (Self::S3(_), BucketRight::List) => "s3:ListBucket",
            (Self::S3(_), BucketRight::Write) => "s3:PutObject",
            (Self::S3(_), BucketRight::Delete) => "s3:DeleteObject",
            (Self::Google(_), BucketRight::Read) => "storage.objects.get",
            (Self::Google(_), BucketRight::List) => "storage.objects.list",
            (Self::Google(_), BucketRight::Write) => {
                "storage.objects.create, and to replace one, storage.objects.delete"
            }
            (Self::Google(_), BucketRight::Delete) => "storage.objects.delete",
            (Self::Azure(_), BucketRight::Read) => "the role Storage Blob Data Reader, or r in a SAS",
            (Self::Azure(_), BucketRight::List) => "the role Storage Blob Data Reader, or l in a SAS",
            (Self::Azure(_), BucketRight::Write) => "the role Storage Blob Data Contributor, or w in a SAS",
            (Self::Azure(_), BucketRight::Delete) => "the role Storage Blob Data Contributor, or d in a SAS",
        }
    }

    /// The name of the metadata by which an upload knows its own object. Azure allows no hyphen in one.
    pub(super) fn token_name(&self) -> &'static str {
        if matches!(self, Self::Azure(_)) { "tatami_upload" } else { "tatami-upload" }
    }
}

/// The object that an upload is to become.
pub(super) struct UploadTarget {
    pub key: Path,
    pub replace: bool,
    pub token_name: &'static str,
    /// Random, and stored with the object.
    pub token: String,
}

impl UploadTarget {
    pub(super) fn token_attribute(&self) -> Attribute {
        Attribute::Metadata(Cow::Borrowed(self.token_name))
    }

    pub(super) fn attributes(&self) -> Attributes {
        Attributes::from_iter([(self.token_attribute(), self.token.clone())])
    }
}

/// A piece of a large upload.
pub(super) struct UploadPart {
    /// From 0.
    pub number: usize,
    pub offset: u64,
    pub bytes: Bytes,
}

/// The requests that `object_store` makes the same way of every service.
pub(super) trait Objects: ObjectStore + PaginatedListStore {}

impl<T: ObjectStore + PaginatedListStore> Objects for T {}

/// A connection to one bucket. Each call is one try, and may be repeated.
#[async_trait]
pub(super) trait BucketClient: Send + Sync {
    fn objects(&self) -> &dyn Objects;

    /// Starts an upload in parts, and gives its name.
    async fn begin(&self, target: &UploadTarget) -> Attempt<String>;

    async fn put_part(&self, target: &UploadTarget, upload: &str, part: &UploadPart) -> Attempt<PartId>;

    /// Makes the object appear, and gives its ETag. Unless it may replace one, the service itself must refuse if there
    /// is one. The `last` part has not been sent, if the service takes it with this request.
    async fn complete(
        &self,
        target: &UploadTarget,
        upload: &str,
        parts: &[PartId],
        last: Option<&UploadPart>,
    ) -> Attempt<Option<String>>;

    async fn abort(&self, target: &UploadTarget, upload: &str) -> Attempt<()>;

    /// Removes up to [`BucketClient::keys_per_delete`] objects.
    async fn delete(&self, keys: &[Path]) -> Attempt<()>;

    fn keys_per_delete(&self) -> usize {
        1
    }

    /// The client to go on with, if the refusal says that the bucket is somewhere else.
    fn redirected(&self, _refusal: &Refusal) -> Result<Option<Arc<dyn BucketClient>>> {
        Ok(None)
    }
}

/// [`Retry`](crate::remote::Retry) does the retrying.
pub(super) fn no_retries() -> RetryConfig {
    RetryConfig { max_retries: 0, ..RetryConfig::default() }
}

/// For the requests that `object_store` makes for credentials.
pub(super) fn few_retries() -> RetryConfig {
    RetryConfig { max_retries: 3, ..RetryConfig::default() }
}
