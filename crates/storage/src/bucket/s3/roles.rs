//! Gets the temporary keys of a role, and new ones before they expire.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use async_trait::async_trait;
use bytes::Bytes;
use chrono::{DateTime, TimeDelta, Utc};
use http::Method;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey, AwsAuthorizer, AwsCredential, AwsCredentialProvider};
use object_store::client::HttpClient;
use object_store::{CredentialProvider, StaticCredentialProvider};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use tatami_runtime::{Error, Place, Result};
use tokio::sync::Mutex;

use super::S3Settings;
use super::credentials::{IamRole, S3Credentials};
use crate::bucket::client::few_retries;
use crate::remote::{Attempt, Connector, Patience, RemoteSession, RequestFailure, Retry, Transport, request, send};

/// Keys are renewed this long before they expire, or halfway there.
const MARGIN: TimeDelta = TimeDelta::minutes(5);

pub(super) fn provider(credentials: &S3Credentials, settings: &S3Settings) -> Result<AwsCredentialProvider> {
    let fixed = |id: &str, secret: &str, token: Option<String>| {
        let keys = AwsCredential { key_id: id.to_owned(), secret_key: secret.to_owned(), token };
        Ok(Arc::new(StaticCredentialProvider::new(keys)) as AwsCredentialProvider)
    };
    let transport = RemoteSession::current()?.transport(&settings.transport);
    let issuer = match credentials.clone() {
        S3Credentials::Anonymous => return fixed("anonymous", "anonymous", None),
        S3Credentials::Keys { id, secret, token } => return fixed(&id, &secret, token),
        S3Credentials::Instance => return instance_provider(settings, transport),
        S3Credentials::Role { role, source } => Issuer::Role { role, source: provider(&source, settings)? },
        S3Credentials::WebIdentity { role, token_file } => Issuer::WebIdentity { role, token_file },
        S3Credentials::Container { url, token, token_file } => Issuer::Container { url, token, token_file },
    };
    Ok(Arc::new(Renewed {
        issuer,
        transport,
        sts_endpoint: settings.sts_endpoint.clone(),
        region: settings.region.clone(),
        patience: Patience(settings.max_attempts),
        has_answered: AtomicBool::new(false),
        current: Mutex::new(None),
    }))
}

/// `object_store` asks the metadata service when it builds a store with no credentials.
fn instance_provider(settings: &S3Settings, transport: Transport) -> Result<AwsCredentialProvider> {
    let mut builder = AmazonS3Builder::new().with_bucket_name(&settings.bucket).with_retry(few_retries());
    for key in [AmazonS3ConfigKey::MetadataEndpoint, AmazonS3ConfigKey::ImdsV1Fallback] {
        if let Some(value) = settings.options.get(key.as_ref()) {
            builder = builder.with_config(key, value);
        }
    }
    let store =
        builder.with_http_connector(Connector(HttpClient::new(transport))).build().map_err(RequestFailure::from)?;
    Ok(store.credentials().clone())
}

enum Issuer {
    Role { role: IamRole, source: AwsCredentialProvider },
    WebIdentity { role: IamRole, token_file: String },
    Container { url: String, token: Option<String>, token_file: Option<String> },
}

/// Keys, as both STS and a container's agent describe them.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Issued {
    access_key_id: String,
    secret_access_key: String,
    #[serde(alias = "Token")]
    session_token: Option<String>,
    expiration: Option<DateTime<Utc>>,
}

#[derive(Deserialize)]
struct StsResponse {
    #[serde(rename = "AssumeRoleResult", alias = "AssumeRoleWithWebIdentityResult")]
    result: StsResult,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct StsResult {
    credentials: Issued,
}

struct Current {
    keys: Arc<AwsCredential>,
    renew_at: Option<DateTime<Utc>>,
}

struct Renewed {
    issuer: Issuer,
    transport: Transport,
    sts_endpoint: String,
    region: String,
    patience: Patience,
    has_answered: AtomicBool,
    current: Mutex<Option<Current>>,
}

impl Renewed {
    fn name(&self) -> String {
        match &self.issuer {
            Issuer::Role { role, .. } | Issuer::WebIdentity { role, .. } => format!("the role {}", role.arn),
            Issuer::Container { .. } => "the container's credentials".to_owned(),
        }
    }

    async fn issue(&self) -> Attempt<Issued> {
        match &self.issuer {
            Issuer::Role { role, source } => {
                let mut request = self.sts_request("AssumeRole", role, None)?;
                let keys = source.get_credential().await?;
                AwsAuthorizer::new(&keys, "sts", &self.region).try_authorize(&mut request, None)?;
                self.ask_sts(request).await
            }
            Issuer::WebIdentity { role, token_file } => {
                let token = read_token(token_file)?;
                self.ask_sts(self.sts_request("AssumeRoleWithWebIdentity", role, Some(&token))?).await
            }
            Issuer::Container { url, token, token_file } => {
                let token = token_file.as_deref().map(read_token).transpose()?.or_else(|| token.clone());
                let headers: Vec<_> = token.iter().map(|token| ("authorization", token.as_str())).collect();
                let response = send(&self.transport, request(Method::GET, url, &headers, Bytes::new())?).await?;
                serde_json::from_slice(&response.into_body().bytes().await?).map_err(|_| no_keys())
            }
        }
    }

    fn sts_request(
        &self,
        action: &str,
        role: &IamRole,
        token: Option<&str>,
    ) -> Result<object_store::client::HttpRequest> {
        let fields = [
            ("Action", Some(action)),
            ("Version", Some("2011-06-15")),
            ("RoleArn", Some(role.arn.as_str())),
            ("RoleSessionName", Some(role.session_name.as_deref().unwrap_or("tatami"))),
            ("ExternalId", role.external_id.as_deref()),
            ("DurationSeconds", role.seconds.as_deref()),
            ("WebIdentityToken", token),
        ];
        let encode = |(name, value): (&str, Option<&str>)| {
            Some(format!("{name}={}", utf8_percent_encode(value?, NON_ALPHANUMERIC)))
        };
        let form = fields.into_iter().filter_map(encode).collect::<Vec<_>>().join("&");
        let headers = [("content-type", "application/x-www-form-urlencoded")];
        request(Method::POST, &format!("{}/", self.sts_endpoint), &headers, form)
    }

    async fn ask_sts(&self, request: object_store::client::HttpRequest) -> Attempt<Issued> {
        let xml = send(&self.transport, request).await?.into_body().bytes().await?;
        let response: StsResponse = quick_xml::de::from_reader(xml.as_ref()).map_err(|_| no_keys())?;
        Ok(response.result.credentials)
    }
}

/// Says nothing of what the reply does hold, which may be secret.
fn no_keys() -> RequestFailure {
    Error::input("the reply holds no keys").into()
}

/// The file is read each time, since its owner replaces it as the token expires.
fn read_token(path: &str) -> Result<String> {
    Ok(std::fs::read_to_string(path).map_err(|error| Error::input(error).at(path))?.trim().to_owned())
}

#[async_trait]
impl CredentialProvider for Renewed {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let mut current = self.current.lock().await;
        if let Some(current) = current.as_ref().filter(|current| current.renew_at.is_none_or(|due| Utc::now() < due)) {
            return Ok(current.keys.clone());
        }
        let name = self.name();
        let issued = Retry::new(self.patience, &name, &self.has_answered).run(|| self.issue()).await;
        let issued = issued.map_err(|failure| object_store::Error::Generic {
            store: "S3",
            source: Box::new(Error::from(failure).at(Place::other(&name))),
        })?;
        let renew_at = issued.expiration.map(|end| end - MARGIN.min((end - Utc::now()) / 2));
        let keys = AwsCredential {
            key_id: issued.access_key_id,
            secret_key: issued.secret_access_key,
            token: issued.session_token,
        };
        Ok(current.insert(Current { keys: Arc::new(keys), renew_at }).keys.clone())
    }
}

impl fmt::Debug for Renewed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name())
    }
}
