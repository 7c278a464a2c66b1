//! Files at `http://` URLs, from servers good and bad.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tatami_runtime::ErrorKind;
use tatami_storage::Location;

use crate::noise;
use crate::servers::{Delivery, Reply, Request, Server, first, parse};

const DATE: &str = "Thu, 01 Jan 2026 00:00:00 GMT";

fn at(server: &Server, rest: &str) -> Location {
    parse(&format!("{}{rest}", server.url), &[]).unwrap()
}

fn tagged(reply: Reply, content: &[u8]) -> Reply {
    reply.with("etag", format!("\"{}\"", tatami_storage::checksum(content)))
}

/// The ways in which servers send a file.
const MANNERS: [fn(&Request, &[u8]) -> Reply; 10] = [
    |request, content| tagged(Reply::ranged(request, content), content),
    |request, content| {
        Reply::ranged(request, content).with("etag", format!("W/\"{}\"", tatami_storage::checksum(content)))
    },
    |request, content| Reply::ranged(request, content),
    |_, content| tagged(Reply::new(200, content), content),
    |_, content| Reply::new(200, content),
    |_, content| {
        Reply::new(200, content).delivered(if content.is_empty() { Delivery::Whole } else { Delivery::Chunked })
    },
    |request, content| tagged(Reply::ranged(request, content), content).delivered(Delivery::CutAfter(200_000)),
    |request, content| Reply::ranged(request, content).delivered(Delivery::CutAfter(200_000)),
    // As Azure does, with a range that counts from the end.
    |request, content| match request.header("range").contains("=-") {
        true => tagged(Reply::new(200, content), content),
        false => tagged(Reply::ranged(request, content), content),
    },
    |request, content| match request.header("range").contains("=-") {
        true => Reply::new(400, ""),
        false => tagged(Reply::ranged(request, content), content),
    },
];

#[test]
fn every_server_gives_the_same_bytes_and_shows_a_change() {
    for manner in MANNERS {
        for length in [0, 5, 600_000] {
            let content = noise(length);
            let served = Arc::new(Mutex::new(content.clone()));
            let shared = served.clone();
            let file = at(&Server::start(move |request| manner(request, &shared.lock())), "/a.bin");

            assert!(file.read().unwrap() == content);
            let object = file.open().unwrap();
            assert!(object.read_tail(1000).unwrap() == content[length.saturating_sub(1000)..]);
            let entry = file.stat().unwrap().unwrap();
            assert_eq!((entry.size, &entry), (length as u64, &object.entry().unwrap()));
            let ranges = [length / 2..length, 0..length / 5];
            let read =
                entry.open().unwrap().read_many(&ranges.clone().map(|range| range.start as u64..range.end as u64));
            assert!(read.unwrap() == ranges.map(|range| &content[range]));

            if length > 0 {
                served.lock()[length / 2] ^= 1;
                assert_ne!(file.stat().unwrap().unwrap().etag, entry.etag);
                // The old bytes or an error, and never the new ones.
                match entry.open().and_then(|object| object.read_range(0..entry.size)) {
                    Ok(bytes) => assert!(bytes == content),
                    Err(error) => assert_eq!(error.kind(), ErrorKind::Corrupt),
                }
            }
        }
    }
}

#[test]
fn a_file_is_read_by_ranges_even_without_an_etag() {
    let content = noise(1 << 20);
    let server = Server::start(move |request| match request.path.as_str() {
        "/dated.csv" => Reply::ranged(request, &content).with("last-modified", DATE),
        _ => Reply::ranged(request, &content),
    });
    for name in ["/dated.csv", "/bare.tatami"] {
        let object = at(&server, name).stat().unwrap().unwrap().open().unwrap();
        assert_eq!(object.read_range(10..20).unwrap(), noise(1 << 20)[10..20]);
        assert!(server.requests().iter().all(|request| request.header("range").starts_with("bytes=")));
    }
}

#[test]
fn without_ranges_a_file_is_downloaded_once_and_whole() {
    let (content, once) = (noise(9 << 20), first(1));
    let server = Server::start(move |request| {
        let is_cut = request.header("range").is_empty() && once();
        let reply = Reply::new(200, &content[..]).with("last-modified", DATE);
        reply.delivered(if is_cut { Delivery::CutAfter(1000) } else { Delivery::Whole })
    });
    for _ in 0..2 {
        let object = at(&server, "/a").stat().unwrap().unwrap().open().unwrap();
        assert!(object.read_range(0..9 << 20).unwrap() == noise(9 << 20));
    }
    assert_eq!(server.requests().iter().filter(|request| request.header("range").is_empty()).count(), 1);
}

#[test]
fn a_download_that_is_always_cut_says_so() {
    let server = Server::start(|_| Reply::new(200, noise(1000)).delivered(Delivery::CutAfter(500)));
    let error = parse(&server.url, &[("TATAMI_MAX_ATTEMPTS", "2")]).unwrap().read().unwrap_err();
    assert!(error.message().contains("cut short"), "{error}");
}

#[test]
fn a_redirect_is_followed_once_and_takes_no_secret_along() {
    let content = noise(1 << 20);
    let other = Server::start(move |request| tagged(Reply::ranged(request, &content), &content));
    let target = format!("{}/b", other.url);
    let server = Server::start(move |request| match request.path.as_str() {
        "/a" => Reply::new(301, "").with("location", "moved"),
        _ => Reply::new(302, "").with("location", &target),
    });
    let file = parse(&format!("{}/a?token=secret", server.url.replace("://", "://user:secret@")), &[]).unwrap();
    let object = file.stat().unwrap().unwrap().open().unwrap();
    object.read_many(&[0..10, 500_000..500_010]).unwrap();

    let logins: Vec<_> = server.requests().iter().map(|request| request.header("authorization").to_owned()).collect();
    assert_eq!(logins, ["Basic dXNlcjpzZWNyZXQ="; 2]);
    let seen = format!("{:?}", other.requests());
    assert!(!seen.contains("secret") && !seen.contains("authorization") && !seen.contains("referer"), "{seen}");
}

#[test]
fn a_circle_of_redirects_ends() {
    let server = Server::start(|_| Reply::new(302, "").with("location", "/again?sig=secret"));
    assert!(at(&server, "/a").read().unwrap_err().message().ends_with("the server redirects more than 20 times"));
}

#[test]
fn a_throttling_server_is_left_alone_for_as_long_as_it_asks() {
    let open_at = Mutex::new(None);
    let server = Server::start(move |_| {
        let is_open = Instant::now() >= *open_at.lock().get_or_insert(Instant::now() + Duration::from_secs(1));
        if is_open { Reply::new(200, "late") } else { Reply::new(429, "").with("retry-after", 1) }
    });
    assert_eq!(at(&server, "/a").read().unwrap(), "late");
    assert_eq!(server.requests().len(), 2);

    let closed = Server::start(|_| Reply::new(503, "").with("retry-after", 86400));
    assert_eq!(at(&closed, "/a").read().unwrap_err().hint().as_deref(), Some("it asks to wait 86400 seconds"));
}

#[test]
fn a_signature_is_sent_but_is_no_part_of_the_name() {
    let server = Server::start(|_| Reply::new(403, "<Error><Code>AccessDenied</Code><Query>secret</Query></Error>"));
    let query = "?day=a/1&X-Amz-Date=1&X-Amz-Signature=secret%2B";
    let file = at(&server, &format!("/f/a.csv{query}#top"));
    assert_eq!((file.name(), file.is_glob()), ("a.csv", false));
    assert_eq!(file.canonical(), format!("{}/f/a.csv?day=a/1", server.url));
    assert_eq!(file, at(&server, "/f/a.csv?day=a/1&X-Amz-Date=2&X-Amz-Signature=other"));
    assert_ne!(file, at(&server, "/f/a.csv?day=a/2&X-Amz-Date=1&X-Amz-Signature=secret%2B"));

    let sibling = file.parent().unwrap().join("b.csv");
    assert_eq!(sibling.unredacted(), format!("{}/f/b.csv{query}", server.url));
    let error = parse(&file.unredacted(), &[]).unwrap().stat().unwrap_err();
    assert!(!format!("{error:?} {file:?}").contains("secret"), "{error}");
    assert_eq!(server.requests()[0].target, format!("/f/a.csv{query}"));
}

#[test]
fn a_collections_folder_is_no_file_whatever_the_server_says_of_it() {
    for missing in [Reply::new(404, ""), Reply::new(403, ""), Reply::new(200, "<p>").with("content-type", "text/html")]
    {
        let status = missing.status;
        let server = Server::start(move |request| match request.path.as_str() {
            "/crawl/_collection" => Reply::new(200, "marker"),
            _ => missing.clone(),
        });
        let folder = at(&server, "/crawl/");
        assert_eq!((folder.stat().unwrap(), folder.join("versions/next").stat().unwrap()), (None, None));
        match at(&server, "/other").stat() {
            Ok(entry) => assert_eq!(entry.is_some(), status == 200),
            Err(_) => assert_eq!(status, 403),
        }
    }
}

#[test]
fn nothing_is_written_or_listed() {
    let server = Server::start(|_| Reply::new(200, ""));
    let file = at(&server, "/a");
    for error in
        [file.create(false).err(), file.write(b"-", true).err(), file.delete().err(), file.check_commits().err()]
    {
        assert!(error.unwrap().message().ends_with("this can only be read"));
    }
    assert!(file.list().unwrap_err().hint().unwrap().contains("name each file"));
    assert!(server.requests().is_empty());
}
