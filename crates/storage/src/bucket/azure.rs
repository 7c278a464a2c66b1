//! Azure Blob Storage. A bucket is a container, in the account that the environment names.

use std::collections::BTreeMap;

use async_trait::async_trait;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::Method;
use object_store::azure::{AzureAuthorizer, MicrosoftAzure, MicrosoftAzureBuilder};
use object_store::client::{HttpClient, HttpRequest, HttpResponse};
use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path;
use percent_encoding::utf8_percent_encode;
use tatami_runtime::{Error, Place, Result};

use super::client::{BucketClient, KEY_ESCAPES, Objects, UploadPart, UploadTarget, few_retries, no_retries};
use super::replies::Inspected;
use crate::remote::{
    Attempt, Connector, INSTANCE_METADATA, RemoteSession, RequestFailure, Transport, TransportOptions, Variables,
    check_header_value, endpoint_url, request, send,
};

/// Settings by `object_store`'s names, each with the variables that give it.
const SETTINGS: [(&str, &[&str]); 11] = [
    ("account_name", &["AZURE_STORAGE_ACCOUNT_NAME", "AZURE_STORAGE_ACCOUNT"]),
    ("access_key", &["AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_ACCESS_KEY", "AZURE_STORAGE_KEY"]),
    ("sas_token", &["AZURE_STORAGE_SAS_TOKEN", "AZURE_STORAGE_SAS_KEY"]),
    ("bearer_token", &["AZURE_STORAGE_TOKEN"]),
    ("endpoint", &["AZURE_STORAGE_ENDPOINT", "AZURE_ENDPOINT"]),
    ("client_id", &["AZURE_STORAGE_CLIENT_ID", "AZURE_CLIENT_ID"]),
    ("client_secret", &["AZURE_STORAGE_CLIENT_SECRET", "AZURE_CLIENT_SECRET"]),
    ("tenant_id", &["AZURE_STORAGE_TENANT_ID", "AZURE_TENANT_ID"]),
    ("federated_token_file", &["AZURE_FEDERATED_TOKEN_FILE"]),
    ("authority_host", &["AZURE_AUTHORITY_HOST"]),
    ("msi_endpoint", &["AZURE_MSI_ENDPOINT", "IDENTITY_ENDPOINT"]),
];
/// The kinds of credentials in order of preference, each with the settings that it needs.
const CREDENTIALS: [(&str, &[&str]); 5] = [
    ("bearer_token", &["bearer_token"]),
    ("access_key", &["access_key"]),
    ("sas_token", &["sas_token"]),
    ("workload_identity", &["client_id", "tenant_id", "federated_token_file"]),
    ("client_secret", &["client_id", "tenant_id", "client_secret"]),
];
/// The account that Azurite always has. Its key is published.
const EMULATOR_ACCOUNT: &str = "devstoreaccount1";
const EMULATOR_KEY: &str = "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==";
const EMULATOR_URL: &str = "http://127.0.0.1:10000";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct AzureSettings {
    account: String,
    container: String,
    endpoint: String,
    /// Always named, since `object_store` would otherwise fall back on the metadata service. `None` is anonymous.
    credential_type: Option<&'static str>,
    credentials: BTreeMap<&'static str, String>,
    transport: TransportOptions,
}

impl AzureSettings {
    pub(super) fn resolve(container: &str, variables: &Variables) -> Result<Self> {
        let connection = variables.get("AZURE_STORAGE_CONNECTION_STRING").unwrap_or_default();
        let mut found = connection_settings(connection);
        for (name, names) in SETTINGS {
            if let Some(value) = variables.first(names) {
                found.entry(name).or_insert_with(|| value.to_owned());
            }
        }
        if variables.is_on("AZURE_STORAGE_USE_EMULATOR") || connection.contains("UseDevelopmentStorage=true") {
            let account = found.entry("account_name").or_insert_with(|| EMULATOR_ACCOUNT.to_owned()).clone();
            let url = variables.get("AZURITE_BLOB_STORAGE_URL").unwrap_or(EMULATOR_URL).trim_end_matches('/');
            found.entry("endpoint").or_insert_with(|| format!("{url}/{account}"));
            found.entry("access_key").or_insert_with(|| EMULATOR_KEY.to_owned());
        }
        let endpoint = found.remove("endpoint").map(|url| endpoint_url(&url)).transpose()?;
        let (account, endpoint) = match (found.remove("account_name"), endpoint) {
            (Some(account), _) if !account.bytes().all(|byte| byte.is_ascii_alphanumeric()) => {
                return Err(Error::usage("the name of an Azure account has only letters and digits"));
            }
            (Some(account), None) => (account.clone(), format!("https://{account}.blob.core.windows.net")),
            (Some(account), Some(endpoint)) => (account, endpoint),
            // Only a key signs with the account's name.
            (None, Some(endpoint)) if !found.contains_key("access_key") => (String::new(), endpoint),
            (None, _) => {
                return Err(Error::input("no Azure account is named")
                    .with_hint("set AZURE_STORAGE_ACCOUNT_NAME, or AZURE_STORAGE_CONNECTION_STRING"));
            }
        };
        if let Some(token) = found.get("bearer_token") {
            check_header_value("AZURE_STORAGE_TOKEN", token)?;
        }
        let given = CREDENTIALS.iter().find(|(_, needs)| needs.iter().all(|name| found.contains_key(name)));
        let credential_type = match given {
            _ if variables.is_on("AZURE_SKIP_SIGNATURE") => None,
            Some(&(kind, _)) => Some(kind),
            None if variables.is_on("AZURE_USE_AZURE_CLI") => Some("azure_cli"),
            None if variables.is_on(INSTANCE_METADATA) => Some("managed_identity"),
            None => {
                return Err(Error::input("no Azure credentials were found").with_hint(format_args!(
                    "set AZURE_STORAGE_ACCOUNT_KEY or AZURE_STORAGE_SAS_TOKEN, or AZURE_USE_AZURE_CLI=true; \
                     AZURE_SKIP_SIGNATURE=true reads a public container, and {INSTANCE_METADATA}=true uses a \
                     managed identity"
                )));
            }
        };
        let transport = variables.beneath("AZURE_").collect();
        Ok(Self { account, container: container.to_owned(), endpoint, credential_type, credentials: found, transport })
    }
}

/// The settings in a connection string, which is `Name=value;Name=value`.
fn connection_settings(connection: &str) -> BTreeMap<&'static str, String> {
    let value = |wanted: &str| {
        let mut fields = connection.split(';').filter_map(|field| field.trim().split_once('='));
        fields.find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value.to_owned())
    };
    let in_another_cloud = || {
        let scheme = value("DefaultEndpointsProtocol").unwrap_or("https".to_owned());
        Some(format!("{scheme}://{}.blob.{}", value("AccountName")?, value("EndpointSuffix")?))
    };
    let settings = [
        ("account_name", value("AccountName")),
        ("access_key", value("AccountKey")),
        ("sas_token", value("SharedAccessSignature")),
        ("endpoint", value("BlobEndpoint").or_else(in_another_cloud)),
    ];
    settings.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

pub(super) struct Azure {
    store: MicrosoftAzure,
    transport: Transport,
    settings: AzureSettings,
}

impl Azure {
    pub(super) fn connect(settings: &AzureSettings) -> Result<Self> {
        let transport = RemoteSession::current()?.transport(&settings.transport);
        let builder = MicrosoftAzureBuilder::new()
            .with_account(&settings.account)
            .with_container_name(&settings.container)
            .with_endpoint(settings.endpoint.clone());
        // `object_store` finds credentials only while it builds a store, so one is built for them alone.
        let mut finder = match settings.credential_type {
            Some(kind) => builder.clone().with_config(object_store::azure::AzureConfigKey::CredentialType, kind),
            None => builder.clone().with_bearer_token_authorization("anonymous"),
        };
        for (name, value) in &settings.credentials {
            finder = finder.with_config(name.parse().map_err(Error::internal)?, value);
        }
        let finder =
            finder.with_http_connector(Connector(HttpClient::new(transport.clone()))).with_retry(few_retries());
        let found = finder.build().map_err(|error| Error::input(error).at(Place::other("Azure's credentials")))?;
        let store = builder
            .with_credentials(found.credentials().clone())
            .with_skip_signature(settings.credential_type.is_none())
            .with_http_connector(Inspected { transport: transport.clone(), accepts_gzip: false }.connector())
            .with_retry(no_retries())
            .build()
            .map_err(RequestFailure::from)?;
        Ok(Self { store, transport, settings: settings.clone() })
    }

    fn url(&self, key: &Path) -> String {
        let AzureSettings { endpoint, container, .. } = &self.settings;
        format!("{endpoint}/{container}/{}", utf8_percent_encode(key.as_ref(), KEY_ESCAPES))
    }

    async fn sign_and_send(&self, mut request: HttpRequest) -> Attempt<HttpResponse> {
        if self.settings.credential_type.is_some() {
            let credential = self.store.credentials().get_credential().await?;
            AzureAuthorizer::new(&credential, &self.settings.account).try_authorize(&mut request)?;
        }
        send(&self.transport, request).await
    }
}

#[async_trait]
impl BucketClient for Azure {
    fn objects(&self) -> &dyn Objects {
        &self.store
    }

    /// Blocks belong to the blob's name, and need no beginning.
    async fn begin(&self, _: &UploadTarget) -> Attempt<String> {
        Ok(String::new())
    }

    async fn put_part(&self, target: &UploadTarget, _: &str, part: &UploadPart) -> Attempt<PartId> {
        Ok(self.store.put_part(&target.key, &String::new(), part.number, part.bytes.clone().into()).await?)
    }

    /// `object_store` can send a list of blocks, but with neither a condition nor metadata.
    async fn complete(
        &self,
        target: &UploadTarget,
        _: &str,
        parts: &[PartId],
        _: Option<&UploadPart>,
    ) -> Attempt<Option<String>> {
        let block = |part: &PartId| format!("<Latest>{}</Latest>", BASE64_STANDARD.encode(&part.content_id));
        let blocks: String = parts.iter().map(block).collect();
        let body = format!(r#"<?xml version="1.0" encoding="utf-8"?><BlockList>{blocks}</BlockList>"#);
        let token_header = format!("x-ms-meta-{}", target.token_name);
        let mut headers = vec![(token_header.as_str(), target.token.as_str())];
        if !target.replace {
            headers.push(("if-none-match", "*"));
        }
        let url = format!("{}?comp=blocklist", self.url(&target.key));
        let response = self.sign_and_send(request(Method::PUT, &url, &headers, body)?).await?;
        Ok(response.headers().get("etag").and_then(|etag| etag.to_str().ok()).map(str::to_owned))
    }

    /// Azure has no request for it, and drops unused blocks after a week.
    async fn abort(&self, _: &UploadTarget, _: &str) -> Attempt<()> {
        Ok(())
    }

    /// `object_store` deletes only in batches, which not every kind of account or SAS allows.
    async fn delete(&self, keys: &[Path]) -> Attempt<()> {
        for key in keys {
            self.sign_and_send(request(Method::DELETE, &self.url(key), &[], Bytes::new())?).await?;
        }
        Ok(())
    }
}
