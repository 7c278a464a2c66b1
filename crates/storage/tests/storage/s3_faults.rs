//! Replies that only a troubled server gives, from a script on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::time::{Duration, Instant};

use tatami_runtime::{Cancel, ErrorKind};
use tatami_storage::Location;

use crate::s3::at;

const KEYS: [(&str, &str); 2] = [("AWS_ACCESS_KEY_ID", "id"), ("AWS_SECRET_ACCESS_KEY", "secret")];

/// A file whose server gives these statuses and bodies in turn. It keeps the metadata of the first request.
fn scripted(replies: &[(&'static str, &'static str)]) -> Location {
    let (listener, replies) = (TcpListener::bind("127.0.0.1:0").unwrap(), replies.to_vec());
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let mut metadata = None;
        for (status, body) in replies {
            let mut request = BufReader::new(listener.accept().unwrap().0);
            let lines: Vec<_> =
                (&mut request).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            let length = lines.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            request.read_exact(&mut vec![0; length.unwrap_or(0)]).unwrap();
            let ours = lines.iter().filter(|line| line.starts_with("x-amz-meta-")).map(|line| format!("{line}\r\n"));
            let metadata = metadata.get_or_insert(ours.collect::<String>());
            let headers = "connection: close\r\netag: \"1\"\r\nlast-modified: Thu, 01 Jan 2026 00:00:00 GMT";
            let length = body.len();
            write!(
                request.get_mut(),
                "HTTP/1.1 {status}\r\n{metadata}{headers}\r\ncontent-length: {length}\r\n\r\n{body}"
            )
            .unwrap();
        }
    });
    at("s3://bucket/redirects", &endpoint, &KEYS)
}

#[test]
fn a_busy_server_is_asked_again() {
    let file = scripted(&[("503 Slow Down", ""), ("500 Internal Server Error", ""), ("200 OK", "ok")]);
    assert_eq!(file.read().unwrap(), "ok");
}

#[test]
fn a_conflict_is_not_taken_for_an_existing_object() {
    scripted(&[("409 Conflict", ""), ("200 OK", "")]).write(b"new", false).unwrap();
}

#[test]
fn a_write_that_collides_with_its_own_retry_has_succeeded() {
    let file = scripted(&[("500 Internal Server Error", ""), ("412 Precondition Failed", ""), ("200 OK", "")]);
    assert_eq!(file.write(b"new", false).unwrap().etag, "1");
}

#[test]
fn a_refusal_says_what_to_do() {
    let wrong_region = "<Error><Code>AuthorizationHeaderMalformed</Code><Region>eu-west-1</Region></Error>";
    for (reply, hint) in [
        (("301 Moved Permanently", ""), Some("set AWS_REGION to the bucket's region")),
        (("400 Bad Request", wrong_region), Some("set AWS_REGION to eu-west-1")),
        (
            ("400 Bad Request", "<Error><Code>ExpiredToken</Code><Token-0>secret</Token-0></Error>"),
            Some("renew the credentials"),
        ),
        (("501 Not Implemented", ""), None),
    ] {
        let error = scripted(&[reply]).read().unwrap_err();
        assert!(error.hint() == hint && !error.message().contains("secret"), "{error}");
    }
}

#[test]
fn a_secret_in_a_url_is_not_repeated() {
    for (url, endpoint) in
        [("s3://id:secret@bucket/key", "http://127.0.0.1"), ("s3://bucket/key", "http://id:secret@127.0.0.1")]
    {
        let variables =
            KEYS.into_iter().chain([("AWS_ENDPOINT_URL", endpoint)]).map(|(name, value)| (name.into(), value.into()));
        assert!(!Location::on_s3(url, variables).unwrap_err().to_string().contains("secret"));
    }
}

#[test]
fn a_read_that_gets_no_answer_ends_with_its_job() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let file = at("s3://bucket/key", &format!("http://{}", silent.local_addr().unwrap()), &KEYS);
    let cancel = Cancel::default().with_deadline(Instant::now() + Duration::from_millis(20));
    assert_eq!(cancel.scope(|| file.read()).unwrap_err().kind(), ErrorKind::Cancelled);
}
