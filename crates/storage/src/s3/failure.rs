//! `object_store`'s errors, as what went wrong and what to do about it.

use object_store::Error::{AlreadyExists, InvalidPath, NotFound, PermissionDenied, Precondition, Unauthenticated};
use tatami_runtime::{Error, ErrorKind};

use crate::object::changed;

pub(super) fn failure(error: object_store::Error) -> Error {
    // The server's reply is only to be had as text.
    let text = error.to_string();
    let tag = |name: &str| Some(text.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
    let reply = tag("Code").map(|code| format!("S3 answered {code}: {}", tag("Message").unwrap_or_default()));
    let failed = |cause: &str| Error::new(ErrorKind::Io, reply.as_deref().unwrap_or(cause));
    match (&error, tag("Code")) {
        (_, Some("NoSuchBucket")) => Error::new(ErrorKind::Io, "there is no such bucket"),
        (_, Some("NoSuchUpload")) => failed("").with_hint("a lifecycle rule may have aborted the upload"),
        (_, Some("ExpiredToken" | "TokenRefreshRequired")) => failed("").with_hint("renew the credentials"),
        (Precondition { .. }, _) => changed(),
        (NotFound { .. }, _) => Error::new(ErrorKind::NotFound, "there is no such object"),
        // Every 409 is reported so, though it only means that other requests were in the way.
        (AlreadyExists { .. }, _) if text.contains("409 Conflict") => failed("other requests kept using the object"),
        (AlreadyExists { .. }, _) => Error::new(ErrorKind::AlreadyExists, "the object already exists"),
        (PermissionDenied { .. } | Unauthenticated { .. }, _) => {
            failed("S3 denied access").with_hint("check the credentials, and what they allow")
        }
        (InvalidPath { source }, _) => Error::input(source)
            .with_hint("keys with //, a part that is . or .., or a control character can be neither read nor listed"),
        _ if tag("Region").is_some() || text.contains("Received redirect") => failed("the bucket is in another region")
            .with_hint(format_args!("set AWS_REGION to {}", tag("Region").unwrap_or("the bucket's region"))),
        // The reply to a HEAD has no body to say why.
        (_, None) if text.contains("400 Bad Request") => {
            failed("S3 refused the request").with_hint("the credentials may have expired, or AWS_REGION may be wrong")
        }
        _ => {
            let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
            let root = causes.last().map(ToString::to_string).filter(|root| !text.contains(root));
            failed(&root.map_or_else(|| text.clone(), |root| format!("{text}: {root}")))
        }
    }
}
