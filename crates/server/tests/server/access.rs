//! Who gets an answer.

use serde_json::json;
use tatami_server::Options;

use crate::harness::{JSON, Reply, Running, patient};

fn status(server: &Running, path: &str, headers: &[&str]) -> u16 {
    Reply::read(server.send(path, headers)).status
}

#[test]
fn on_loopback_only_its_own_names_are_answered() {
    let server = Running::new(Options { hosts: vec!["search.example".into()], ..patient() });
    for host in ["localhost:8080", "LOCALHOST", "127.0.0.1:1", "[::1]:8080", "search.example"] {
        assert_eq!(status(&server, "/search?q=log", &[&format!("Host: {host}")]), 200, "{host}");
    }
    for host in ["other.example", "localhost.other.example", "127.0.0.1.other.example:8080", ""] {
        assert_eq!(status(&server, "/search?q=log", &[&format!("Host: {host}")]), 403, "{host}");
    }
}

#[test]
fn another_site_may_link_to_it_but_not_call_it() {
    let server = Running::new(patient());
    assert_eq!(status(&server, "/", &["Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document"]), 200);
    assert_eq!(status(&server, "/search?q=log", &["Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: empty"]), 403);
    assert_eq!(status(&server, "/search?q=log", &["Sec-Fetch-Site: same-site", "Sec-Fetch-Dest: image"]), 403);

    let behind_a_proxy = Running::new(Options { public: true, hosts: vec!["search.example".into()], ..patient() });
    assert_eq!(status(&behind_a_proxy, "/rows", &["Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: empty"]), 200);
}

#[test]
fn a_post_passes_the_same_rules_and_no_form_can_make_one() {
    let status = |server: &Running, headers: &[&str]| server.post_text("/search", headers, r#"{"q": "log"}"#).status;
    let server = Running::new(patient());
    assert_eq!(status(&server, &["Content-Type: Application/JSON; charset=utf-8"]), 200);
    assert_eq!(status(&server, &[JSON, "Host: other.example"]), 403);
    assert_eq!(status(&server, &[JSON, "Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: empty"]), 403);
    assert_eq!(status(&server, &[]), 415);
    for kind in ["text/plain", "text/plain; application/json", "application/x-www-form-urlencoded"] {
        let form = [&format!("Content-Type: {kind}"), "Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document"];
        assert_eq!(status(&server, &form), 415, "{kind}");
    }

    let guarded = Running::new(Options { token: Some("secret".into()), ..patient() });
    assert_eq!((status(&guarded, &[JSON]), status(&guarded, &[JSON, "Authorization: Bearer secret"])), (401, 200));
}

#[test]
fn a_token_guards_all_that_tells_of_the_rows() {
    let server = Running::new(Options { token: Some("secret".into()), ..patient() });
    for path in ["/search?q=log", "/get?by=id&key=1", "/rows", "/stats", "/metrics"] {
        assert!(server.get(path).head.contains("www-authenticate: bearer"));
        for wrong in ["Bearer secre", "Bearer secrets", "Basic secret", "secret"] {
            assert_eq!(status(&server, path, &[&format!("Authorization: {wrong}")]), 401, "{path}");
        }
        assert_eq!(status(&server, path, &["Authorization: Bearer secret"]), 200, "{path}");
    }
    assert_eq!((server.get("/healthz").status, server.get("/").status), (200, 200));
}

#[test]
fn a_public_server_does_not_name_its_files() {
    let server = Running::new(Options { public: true, ..patient() });
    for path in [
        "/rows?columns=_file",
        "/search?q=log&where=_file LIKE '/t%25'",
        "/rows?where=_FILE > '/'",
        "/get?by=_file&key=a",
        "/search?facet=_file",
        "/search?histogram=_file",
        "/search?sort=_file:desc",
        "/search?sort=%22_file%22",
        "/search?q=log&distinct=_file",
        "/search?q=log&distinct=%22_file%22",
    ] {
        assert_eq!(server.get(path).status, 400, "{path}");
    }
    let batch = json!([{"q": "log"}, {"q": "log", "facet": ["lang", "_file"]}]);
    assert!(server.post(&batch).body.contains("where its files are"));
    assert_eq!(status(&server, "/rows", &["Host: any.example"]), 200);
}
