//! Google Cloud Storage, through its XML API.
//!
//! A large object goes as a resumable upload, since Google's multipart uploads take no precondition, and so could
//! overwrite another writer's file.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use http::{Method, StatusCode};
use object_store::client::{HttpClient, HttpResponse, HttpService};
use object_store::gcp::{GcpCredential, GoogleCloudStorage, GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::multipart::PartId;
use object_store::path::Path;
use object_store::{ObjectStoreExt, StaticCredentialProvider};
use percent_encoding::utf8_percent_encode;
use tatami_runtime::{Error, Place, Result};

use super::client::{BucketClient, KEY_ESCAPES, Objects, UploadPart, UploadTarget, few_retries, no_retries};
use super::replies::Inspected;
use crate::object::index;
use crate::remote::{
    Attempt, Connector, INSTANCE_METADATA, Refusal, RemoteSession, RequestFailure, Transport, TransportOptions,
    Variables, check_header_value, endpoint_url, request, send,
};

const ENDPOINT: &str = "https://storage.googleapis.com";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum GoogleCredentials {
    Anonymous,
    Token(String),
    /// The JSON of a service account's key.
    Key(String),
    /// A service account's key, or a user's login.
    File(PathBuf),
    Instance,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct GoogleSettings {
    bucket: String,
    endpoint: String,
    credentials: GoogleCredentials,
    transport: TransportOptions,
}

impl GoogleSettings {
    pub(super) fn resolve(bucket: &str, variables: &Variables) -> Result<Self> {
        let emulator = variables.get("STORAGE_EMULATOR_HOST");
        let endpoint = match (variables.get("GOOGLE_BASE_URL"), emulator) {
            (Some(url), _) => endpoint_url(url)?,
            (None, Some(host)) if !host.contains("://") => endpoint_url(&format!("http://{host}"))?,
            (None, emulator) => endpoint_url(emulator.unwrap_or(ENDPOINT))?,
        };
        let login = variables.path("CLOUDSDK_CONFIG", ".config/gcloud");
        let login = login.map(|folder| folder.join("application_default_credentials.json"));
        let key_files = ["GOOGLE_SERVICE_ACCOUNT", "GOOGLE_SERVICE_ACCOUNT_PATH", "GOOGLE_APPLICATION_CREDENTIALS"];
        // As in Google's own libraries, an emulator is sent no credentials.
        let credentials = if variables.is_on("GOOGLE_SKIP_SIGNATURE") || emulator.is_some() {
            GoogleCredentials::Anonymous
        } else if let Some(token) = variables.first(&["GOOGLE_OAUTH_ACCESS_TOKEN", "GOOGLE_BEARER_TOKEN"]) {
            check_header_value("the access token", token)?;
            GoogleCredentials::Token(token.to_owned())
        } else if let Some(key) = variables.get("GOOGLE_SERVICE_ACCOUNT_KEY") {
            GoogleCredentials::Key(key.to_owned())
        } else if let Some(path) =
            variables.first(&key_files).map(PathBuf::from).or(login.filter(|path| path.is_file()))
        {
            GoogleCredentials::File(path)
        } else if variables.is_on(INSTANCE_METADATA) {
            GoogleCredentials::Instance
        } else {
            return Err(Error::input("no Google credentials were found").with_hint(format_args!(
                "set GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`; \
                 GOOGLE_SKIP_SIGNATURE=true reads a public bucket, and {INSTANCE_METADATA}=true uses a VM's account"
            )));
        };
        Ok(Self { bucket: bucket.to_owned(), endpoint, credentials, transport: variables.beneath("GOOGLE_").collect() })
    }
}

pub(super) struct Google {
    store: GoogleCloudStorage,
    transport: Transport,
    bucket_url: String,
    is_anonymous: bool,
}

impl Google {
    pub(super) fn connect(settings: &GoogleSettings) -> Result<Self> {
        let transport = RemoteSession::current()?.transport(&settings.transport);
        let builder = GoogleCloudStorageBuilder::new().with_bucket_name(&settings.bucket);
        let fixed = |token: &str| Arc::new(StaticCredentialProvider::new(GcpCredential { bearer: token.to_owned() }));
        // `object_store` finds credentials only while it builds a store, so one is built for them alone.
        let find = |builder: GoogleCloudStorageBuilder| {
            let connector = Connector(HttpClient::new(transport.clone()));
            let store = builder.with_http_connector(connector).with_retry(few_retries()).build();
            store
                .map(|store| store.credentials().clone())
                .map_err(|error| Error::input(error).at(Place::other("Google's credentials")))
        };
        let mut endpoint = settings.endpoint.clone();
        let mut with_key = |key: &str| {
            if let Some(url) = endpoint_in_key(key).filter(|_| endpoint == ENDPOINT) {
                endpoint = endpoint_url(&url)?;
            }
            find(builder.clone().with_service_account_key(key))
        };
        let credentials = match &settings.credentials {
            GoogleCredentials::Anonymous => fixed(""),
            GoogleCredentials::Token(token) => fixed(token),
            GoogleCredentials::Key(key) => with_key(key)?,
            GoogleCredentials::File(path) => {
                match std::fs::read_to_string(path).map_err(|error| Error::input(error).at(path.display()))? {
                    key if key.contains("\"private_key\"") => with_key(&key)?,
                    _ => find(builder.clone().with_application_credentials(path.to_string_lossy()))?,
                }
            }
            GoogleCredentials::Instance => find(builder.clone())?,
        };
        let is_anonymous = settings.credentials == GoogleCredentials::Anonymous;
        let store = builder
            .with_base_url(&endpoint)
            .with_credentials(credentials)
            .with_skip_signature(is_anonymous)
            .with_config(GoogleConfigKey::DisableBulkDelete, "true")
            .with_http_connector(Inspected { transport: transport.clone(), accepts_gzip: true }.connector())
            .with_retry(no_retries())
            .build()
            .map_err(RequestFailure::from)?;
        Ok(Self { store, transport, bucket_url: format!("{endpoint}/{}", settings.bucket), is_anonymous })
    }

    /// Sends bytes from `offset` on, and what Google did not keep of them again. With a `size`, they end the object.
    async fn put_bytes(&self, upload: &str, part: &UploadPart, size: Option<u64>) -> Attempt<HttpResponse> {
        let end = part.offset + part.bytes.len() as u64;
        let size_text = size.map_or("*".to_owned(), |size| size.to_string());
        let mut start = part.offset;
        loop {
            let range = format!("bytes {start}-{}/{size_text}", end - 1);
            let bytes = part.bytes.slice(index(start - part.offset)..);
            let response =
                self.transport.call(request(Method::PUT, upload, &[("content-range", &range)], bytes)?).await?;
            if response.status().is_success() {
                return Ok(response);
            }
            // Here this status means "go on".
            if response.status() != StatusCode::PERMANENT_REDIRECT {
                return Err(Refusal::read(response).await.into());
            }
            let last_kept = response.headers().get("range").and_then(|range| range.to_str().ok()?.rsplit_once('-'));
            match last_kept.and_then(|(_, last)| last.parse::<u64>().ok()?.checked_add(1)) {
                Some(kept) if kept >= end && size.is_none() => return Ok(response),
                Some(kept) if kept > start && kept < end => start = kept,
                _ => return Err(RequestFailure::Broken("the server kept none of the part".to_owned())),
            }
        }
    }
}

/// The endpoint that a key file made for an emulator names.
fn endpoint_in_key(key: &str) -> Option<String> {
    Some(serde_json::from_str::<serde_json::Value>(key).ok()?.get("gcs_base_url")?.as_str()?.to_owned())
}

#[async_trait]
impl BucketClient for Google {
    fn objects(&self) -> &dyn Objects {
        &self.store
    }

    async fn begin(&self, target: &UploadTarget) -> Attempt<String> {
        let url = format!("{}/{}", self.bucket_url, utf8_percent_encode(target.key.as_ref(), KEY_ESCAPES));
        let token_header = format!("x-goog-meta-{}", target.token_name);
        let authorization = format!("Bearer {}", self.store.credentials().get_credential().await?.bearer);
        let mut headers = vec![("x-goog-resumable", "start"), (token_header.as_str(), target.token.as_str())];
        if !self.is_anonymous {
            headers.push(("authorization", &authorization));
        }
        if !target.replace {
            headers.push(("x-goog-if-generation-match", "0"));
        }
        let response = send(&self.transport, request(Method::POST, &url, &headers, Bytes::new())?).await?;
        let session = response.headers().get("location").and_then(|url| url.to_str().ok());
        session.map(str::to_owned).ok_or_else(|| Error::input("the server takes no resumable uploads").into())
    }

    async fn put_part(&self, _: &UploadTarget, upload: &str, part: &UploadPart) -> Attempt<PartId> {
        self.put_bytes(upload, part, None).await?;
        Ok(PartId { content_id: String::new() })
    }

    async fn complete(
        &self,
        _: &UploadTarget,
        upload: &str,
        _: &[PartId],
        last: Option<&UploadPart>,
    ) -> Attempt<Option<String>> {
        let last = last.ok_or_else(|| Error::internal("an upload with no last part"))?;
        let response = self.put_bytes(upload, last, Some(last.offset + last.bytes.len() as u64)).await?;
        Ok(response.headers().get("etag").and_then(|etag| etag.to_str().ok()).map(str::to_owned))
    }

    async fn abort(&self, _: &UploadTarget, upload: &str) -> Attempt<()> {
        // Success has a status of its own, 499.
        self.transport.call(request(Method::DELETE, upload, &[("content-length", "0")], Bytes::new())?).await?;
        Ok(())
    }

    async fn delete(&self, keys: &[Path]) -> Attempt<()> {
        for key in keys {
            self.store.delete(key).await?;
        }
        Ok(())
    }
}
