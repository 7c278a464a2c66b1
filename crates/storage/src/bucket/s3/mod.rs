//! Amazon S3, and the servers that imitate it.

mod credentials;
mod profile;
mod roles;
mod settings;

use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use http::header::{HeaderMap, HeaderValue, IF_NONE_MATCH};
use object_store::aws::{AmazonS3, AmazonS3Builder, AwsCredentialProvider};
use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path;
use object_store::{ClientOptions, ObjectStore};
use tatami_runtime::Result;

use super::client::{BucketClient, Objects, UploadPart, UploadTarget, no_retries};
use super::replies::Inspected;
use crate::remote::{Attempt, Refusal, RemoteSession, RequestFailure};
use credentials::S3Credentials;
pub(super) use settings::S3Settings;

/// The most that S3's DeleteObjects takes.
const KEYS_PER_DELETE: usize = 1000;

pub(super) struct S3 {
    settings: S3Settings,
    store: AmazonS3,
    /// Completes a multipart upload only if the key is free, for which `object_store` has no option.
    store_if_absent: AmazonS3,
}

impl S3 {
    pub(super) fn connect(settings: &S3Settings) -> Result<Self> {
        Self::with_credentials(settings.clone(), roles::provider(&settings.credentials, settings)?)
    }

    fn with_credentials(settings: S3Settings, credentials: AwsCredentialProvider) -> Result<Self> {
        let transport = RemoteSession::current()?.transport(&settings.transport);
        let mut builder = AmazonS3Builder::new();
        for (name, value) in &settings.options {
            if let Ok(key) = name.parse() {
                builder = builder.with_config(key, value);
            }
        }
        builder = match &settings.endpoint {
            Some(endpoint) => builder.with_endpoint(endpoint),
            None if settings.is_directory_bucket() => builder.with_s3_express(true),
            None => builder,
        };
        let builder = builder
            .with_bucket_name(&settings.bucket)
            .with_region(&settings.region)
            .with_credentials(credentials)
            .with_skip_signature(settings.credentials == S3Credentials::Anonymous)
            .with_http_connector(Inspected { transport, accepts_gzip: false }.connector())
            .with_retry(no_retries());
        let if_absent = HeaderMap::from_iter([(IF_NONE_MATCH, HeaderValue::from_static("*"))]);
        let conditional = builder.clone().with_client_options(ClientOptions::new().with_default_headers(if_absent));
        Ok(Self {
            store: builder.build().map_err(RequestFailure::from)?,
            store_if_absent: conditional.build().map_err(RequestFailure::from)?,
            settings,
        })
    }
}

#[async_trait]
impl BucketClient for S3 {
    fn objects(&self) -> &dyn Objects {
        &self.store
    }

    async fn begin(&self, target: &UploadTarget) -> Attempt<String> {
        Ok(self.store.create_multipart_opts(&target.key, target.attributes().into()).await?)
    }

    async fn put_part(&self, target: &UploadTarget, upload: &str, part: &UploadPart) -> Attempt<PartId> {
        Ok(self.store.put_part(&target.key, &upload.to_owned(), part.number, part.bytes.clone().into()).await?)
    }

    async fn complete(
        &self,
        target: &UploadTarget,
        upload: &str,
        parts: &[PartId],
        _: Option<&UploadPart>,
    ) -> Attempt<Option<String>> {
        let store = if target.replace { &self.store } else { &self.store_if_absent };
        Ok(store.complete_multipart(&target.key, &upload.to_owned(), parts.to_vec()).await?.e_tag)
    }

    async fn abort(&self, target: &UploadTarget, upload: &str) -> Attempt<()> {
        Ok(self.store.abort_multipart(&target.key, &upload.to_owned()).await?)
    }

    async fn delete(&self, keys: &[Path]) -> Attempt<()> {
        self.store.delete_stream(stream::iter(keys.to_vec()).map(Ok).boxed()).try_collect::<Vec<_>>().await?;
        Ok(())
    }

    fn keys_per_delete(&self) -> usize {
        // Some servers take no batches, and may then say of one key that it is missing.
        if self.settings.options.contains_key("aws_disable_bulk_delete") { 1 } else { KEYS_PER_DELETE }
    }

    fn redirected(&self, refusal: &Refusal) -> Result<Option<Arc<dyn BucketClient>>> {
        let region = refusal.header("x-amz-bucket-region").or_else(|| refusal.element("Region"));
        let is_name = |region: &str| region.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        match (refusal.status.as_u16(), region) {
            (301 | 307 | 400, Some(region)) if region != self.settings.region && is_name(region) => {
                let moved = Self::with_credentials(self.settings.in_region(region), self.store.credentials().clone())?;
                Ok(Some(Arc::new(moved)))
            }
            _ => Ok(None),
        }
    }
}
