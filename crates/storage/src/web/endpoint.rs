//! A service that takes JSON by POST, such as one that makes embeddings.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use futures::StreamExt;
use http::Method;
use reqwest::Url;
use serde_json::Value;
use tatami_runtime::{Error, ErrorKind, Result, redact_url};

use crate::remote::{
    Attempt, Patience, Refusal, RemoteSession, RequestFailure, Retry, TransportOptions, Variables, check_header_value,
    request, send,
};

/// Two thousand vectors of 4,096 numbers take about 170 MB as JSON.
const MAX_REPLY_BYTES: usize = 256 << 20;
/// A model on a CPU says nothing until it has worked through the whole request.
const PATIENCE_FOR_A_REPLY: &str = "10m";
/// How much of a service's own explanation an error repeats.
const MAX_REASON_CHARS: usize = 300;

/// One URL that is posted to. It follows no redirect, so the key and the text go nowhere else.
#[derive(Clone)]
pub struct Endpoint(Arc<Target>);

struct Target {
    url: Url,
    /// The URL without its secrets.
    name: String,
    key: Option<String>,
    key_variable: &'static str,
    patience: Patience,
    has_answered: AtomicBool,
}

impl Endpoint {
    /// If the environment has `key_variable`, its value is sent as a bearer token.
    pub fn new(url: &str, key_variable: &'static str) -> Result<Self> {
        let names = [key_variable, "TATAMI_MAX_ATTEMPTS"];
        let variables =
            Variables::new(names.into_iter().filter_map(|name| Some((name.to_owned(), std::env::var(name).ok()?))));
        let Some(url) = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https")) else {
            return Err(Error::usage("it is not an http:// or https:// URL"));
        };
        if !url.username().is_empty() || url.password().is_some() {
            return Err(Error::usage("its URL must hold no user name or password")
                .with_hint(format_args!("set {key_variable}")));
        }
        let key = variables.get(key_variable).map(|key| key.trim().to_owned());
        key.iter().try_for_each(|key| check_header_value(key_variable, key))?;
        Ok(Self(Arc::new(Target {
            name: redact_url(url.as_str()),
            url,
            key,
            key_variable,
            patience: Patience::from_variables(&variables)?,
            has_answered: AtomicBool::new(false),
        })))
    }

    /// Its URL, without any secrets.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The body of the reply. A request is repeated after a passing failure, so it must be safe to repeat. If the service
    /// objects to what was sent, the error is of the kind [`ErrorKind::Input`].
    pub fn post(&self, json: &Value) -> Result<Vec<u8>> {
        let target = self.0.clone();
        let body = bytes::Bytes::from(json.to_string());
        RemoteSession::ask(async move {
            let retry = Retry::new(target.patience, &target.name, &target.has_answered);
            let attempt = || async { target.post_once(body.clone()).await.map_err(|failure| target.settle(failure)) };
            retry.run(attempt).await.map_err(|failure| target.explain(failure))
        })
    }
}

impl Target {
    async fn post_once(&self, body: bytes::Bytes) -> Attempt<Vec<u8>> {
        let authorization = self.key.as_ref().map(|key| format!("Bearer {key}"));
        let mut headers = vec![("content-type", "application/json")];
        headers.extend(authorization.as_deref().map(|value| ("authorization", value)));
        let options = TransportOptions::from_iter([("read_timeout".to_owned(), PATIENCE_FOR_A_REPLY.to_owned())]);
        let transport = RemoteSession::current()?.transport(&options);
        let response = send(&transport, request(Method::POST, self.url.as_str(), &headers, body)?).await?;

        let mut chunks = response.into_body().bytes_stream();
        let mut reply = Vec::new();
        while let Some(chunk) = chunks.next().await {
            reply.extend_from_slice(&chunk?);
            if reply.len() > MAX_REPLY_BYTES {
                return Err(Error::limit("its reply is longer than 256 MiB").into());
            }
        }
        Ok(reply)
    }

    /// Ends the tries at a refusal whose status says that it will pass, but whose body says that it will not.
    fn settle(&self, failure: RequestFailure) -> RequestFailure {
        let is_lasting = failure.refusal().is_some_and(|refusal| is_too_long(refusal) || is_out_of_credit(refusal));
        if is_lasting { self.explain(failure).into() } else { failure }
    }

    fn explain(&self, failure: RequestFailure) -> Error {
        let Some(refusal) = failure.refusal() else { return failure.into() };
        let kind = match refusal.status.as_u16() {
            // The reason for these may repeat a part of the key.
            401 | 403 => return Error::from(failure).with_hint(format_args!("{} holds its key", self.key_variable)),
            400 | 413 | 422 => ErrorKind::Input,
            _ if is_too_long(refusal) => ErrorKind::Input,
            _ => ErrorKind::Io,
        };
        match self.reason_in(refusal) {
            Some(reason) => Error::new(kind, format_args!("{refusal}: {reason:?}")),
            None => Error::new(kind, refusal.to_string()),
        }
    }

    fn reason_in(&self, refusal: &Refusal) -> Option<String> {
        let body: Value = serde_json::from_str(&refusal.body).ok()?;
        let places = ["/error/message", "/error", "/message", "/detail"];
        let mut reason = places.into_iter().find_map(|place| body.pointer(place)?.as_str())?.to_owned();
        if let Some(key) = &self.key {
            reason = reason.replace(key, "...");
        }
        Some(reason.chars().take(MAX_REASON_CHARS).collect())
    }
}

/// llama.cpp reports a text that is too long for it as a fault of its own.
fn is_too_long(refusal: &Refusal) -> bool {
    refusal.status == 500 && refusal.body.contains("too large to process")
}

/// OpenAI gives this the status of a rate limit.
fn is_out_of_credit(refusal: &Refusal) -> bool {
    refusal.status == 429 && refusal.body.contains("insufficient_quota")
}
