//! The files that are built into the binary: the search page, and the description of the API.

use std::sync::Arc;

use axum::Router;
use axum::http::header::{CONTENT_SECURITY_POLICY, REFERRER_POLICY};
use axum::routing::get;

use super::{JSON, respond};
use crate::App;

/// The page runs its own scripts and no others, and the browser refuses to turn any string into markup for it.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

const STYLE: &str =
    concat!(include_str!("../../../tatami/src/inspect/page/palette.css"), include_str!("../../page/style.css"));
const SCRIPT: &str = "text/javascript; charset=utf-8";

const ASSETS: [(&str, &str, &str); 9] = [
    ("/", "text/html; charset=utf-8", include_str!("../../page/index.html")),
    ("/page/style.css", "text/css; charset=utf-8", STYLE),
    ("/page/icon.svg", "image/svg+xml", include_str!("../../page/icon.svg")),
    ("/page/main.js", SCRIPT, include_str!("../../page/main.js")),
    ("/page/api.js", SCRIPT, include_str!("../../page/api.js")),
    ("/page/nodes.js", SCRIPT, include_str!("../../page/nodes.js")),
    ("/page/results.js", SCRIPT, include_str!("../../page/results.js")),
    ("/page/record.js", SCRIPT, include_str!("../../page/record.js")),
    ("/openapi.json", JSON, include_str!("../../openapi.json")),
];

pub fn has(path: &str) -> bool {
    ASSETS.iter().any(|asset| asset.0 == path)
}

pub fn routes() -> Router<Arc<App>> {
    ASSETS.into_iter().fold(Router::new(), |router, (path, content_type, content)| {
        let headers = [(CONTENT_SECURITY_POLICY, POLICY), (REFERRER_POLICY, "no-referrer")];
        router.route(path, get(async move || (headers, respond(content_type, content))))
    })
}
