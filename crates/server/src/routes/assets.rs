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

const STYLE: &str = "text/css; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";

/// A module of the page, at the path that has its name.
macro_rules! script {
    ($name:literal) => {
        (concat!("/page/", $name), SCRIPT, include_str!(concat!("../../page/", $name)))
    };
}

const ASSETS: &[(&str, &str, &str)] = &[
    ("/", "text/html; charset=utf-8", include_str!("../../page/index.html")),
    ("/page/palette.css", STYLE, tatami::internal::PALETTE_CSS),
    ("/page/style.css", STYLE, include_str!("../../page/style.css")),
    ("/page/icon.svg", "image/svg+xml", include_str!("../../page/icon.svg")),
    ("/openapi.json", JSON, include_str!("../../openapi.json")),
    script!("address.js"),
    script!("api.js"),
    script!("clauses.js"),
    script!("dialog.js"),
    script!("facet.js"),
    script!("filters.js"),
    script!("histogram.js"),
    script!("identity.js"),
    script!("keys.js"),
    script!("layout.js"),
    script!("leads.js"),
    script!("list.js"),
    script!("main.js"),
    script!("nodes.js"),
    script!("panel.js"),
    script!("query.js"),
    script!("record.js"),
    script!("results.js"),
    script!("retrieval.js"),
    script!("section.js"),
    script!("sort.js"),
    script!("source.js"),
    script!("survey.js"),
];

pub fn has(path: &str) -> bool {
    ASSETS.iter().any(|asset| asset.0 == path)
}

pub fn routes() -> Router<Arc<App>> {
    ASSETS.iter().fold(Router::new(), |router, &(path, content_type, content)| {
        let headers = [(CONTENT_SECURITY_POLICY, POLICY), (REFERRER_POLICY, "no-referrer")];
        router.route(path, get(async move || (headers, respond(content_type, content))))
    })
}
