//! Replies that only a troubled or unusual bucket gives.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use tatami_runtime::{Cancel, ErrorKind};
use tatami_storage::{Depth, Location};

use crate::noise;
use crate::servers::bucket::{Buckets, KEYS, error};
use crate::servers::{Delivery, Reply, Request, Server, first, parse};

/// More than one part.
const LARGE: usize = 9 << 20;

fn names(folder: &Location) -> Vec<String> {
    folder
        .list()
        .unwrap()
        .iter()
        .map(|entry| entry.location.names_beneath(folder).collect::<Vec<_>>().join("/"))
        .collect()
}

/// Buckets that answer the first request that `is_hit` in another way.
fn with_one_fault(is_hit: fn(&Request) -> bool, fault: fn(&Request, &Buckets) -> Reply) -> Server {
    let once = first(1);
    let meddle = move |request: &Request, buckets: &Buckets| {
        if is_hit(request) && once() { fault(request, buckets) } else { buckets.answer(request) }
    };
    Buckets::serve(meddle).0
}

#[test]
fn a_throttled_request_waits_for_as_long_as_it_takes() {
    let end = Instant::now() + Duration::from_secs(5);
    let (server, _) =
        Buckets::serve(
            move |request, buckets| {
                if Instant::now() < end { error(503, "SlowDown") } else { buckets.answer(request) }
            },
        );
    server.s3("s3://bucket/a", &[]).write(b"late", false).unwrap();
    assert!(server.requests().len() < 12);
}

#[test]
fn the_user_can_limit_the_attempts() {
    let server = Server::start(|_| error(503, "SlowDown"));
    let failure = server.s3("s3://bucket/a", &[("AWS_MAX_ATTEMPTS", "3")]).read().unwrap_err();
    assert!(failure.message().contains("SlowDown"));
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn a_throttled_write_ends_with_its_job() {
    let file = Server::start(|_| error(503, "SlowDown")).s3("s3://bucket/a", &[]);
    let cancel = Cancel::default().with_deadline(Instant::now() + Duration::from_millis(20));
    assert!(cancel.scope(|| file.write(b"never", false)).is_err());
}

#[test]
fn each_bucket_is_followed_to_its_region_once() {
    let (server, buckets) = Buckets::serve(|request, buckets| {
        let region = request.path.split('/').nth(1).unwrap();
        match request.header("authorization").contains(&format!("/{region}/s3/")) {
            true => buckets.answer(request),
            false if region == "ap-south-1" => error(301, "PermanentRedirect").with("x-amz-bucket-region", region),
            false => Reply::new(
                400,
                format!("<Error><Code>AuthorizationHeaderMalformed</Code><Region>{region}</Region></Error>"),
            ),
        }
    });
    buckets.insert("/eu-west-1/a", b"moved");
    for name in ["a", "b"] {
        let bytes = server.s3("s3://eu-west-1/a", &[]).read().unwrap();
        server.s3(&format!("s3://ap-south-1/{name}"), &[]).write(&bytes, false).unwrap();
    }
    assert_eq!(server.requests().len(), 4 + 2);
    assert_eq!(server.s3("s3://ap-south-1/b", &[]).read().unwrap(), "moved");
}

#[test]
fn a_session_token_follows_no_redirect() {
    let other = Server::start(|_| Reply::new(200, ""));
    let url = other.url.clone();
    let server = Server::start(move |_| Reply::new(307, "").with("location", &url));
    assert!(server.s3("s3://bucket/a", &[("AWS_SESSION_TOKEN", "secret")]).read().is_err());
    assert!(other.requests().is_empty());
}

#[test]
fn any_step_of_a_write_survives_any_passing_fault() {
    let steps: [(usize, fn(&Request) -> bool); 3] = [
        (10, |request| request.method == "PUT"),
        (LARGE, |request| request.method == "PUT"),
        // The end of an upload, on S3 and on Google.
        (LARGE, |request| {
            request.method == "POST" && request.parameter("uploadId").is_some()
                || request.header("content-range").ends_with(&LARGE.to_string())
        }),
    ];
    let faults: [fn(&Request, &Buckets) -> Reply; 5] = [
        |_, _| error(400, "RequestTimeout"),
        |_, _| error(409, "ConditionalRequestConflict"),
        |_, _| Reply::default().delivered(Delivery::Reset),
        |request, buckets| buckets.answer(request).delivered(Delivery::Reset),
        |request, buckets| Reply { status: 500, ..buckets.answer(request) },
    ];
    for (length, is_hit) in steps {
        let content = noise(length);
        for fault in faults {
            let s3 = with_one_fault(is_hit, fault).s3("s3://bucket/a", &[("AWS_UNSIGNED_PAYLOAD", "true")]);
            for file in [s3, with_one_fault(is_hit, fault).google("gs://bucket/a")] {
                let entry = file.write(&content, false).unwrap();
                assert!(entry.open().unwrap().read_range(0..entry.size).unwrap() == content);
            }
        }
    }
}

#[test]
fn a_listing_that_is_not_whole_is_asked_for_again() {
    let faults: [fn(&Request, &Buckets) -> Reply; 4] = [
        |request, buckets| buckets.answer(request).delivered(Delivery::CutAfter(40)),
        |request, buckets| Reply::new(200, &buckets.answer(request).body[..40]),
        |_, _| Reply::new(200, ""),
        |_, _| error(200, "InternalError"),
    ];
    for fault in faults {
        let folder =
            with_one_fault(|request| request.parameter("continuation-token").is_some(), fault).s3("s3://bucket/f", &[]);
        let all = ["a", "b", "c", "d", "e"];
        all.iter().for_each(|name| drop(folder.join(name).write(b"-", false).unwrap()));
        assert_eq!(names(&folder), all);
    }
}

#[test]
fn a_read_or_a_deletion_that_fails_halfway_is_tried_again() {
    let cut = |request: &Request, buckets: &Buckets| buckets.answer(request).delivered(Delivery::CutAfter(2));
    let file = with_one_fault(|request| request.method == "GET", cut).s3("s3://bucket/a", &[]);
    assert_eq!(file.write(b"whole", false).unwrap().location.read().unwrap(), "whole");

    let one_key = |_: &Request, _: &Buckets| {
        Reply::new(200, "<DeleteResult><Error><Key>a</Key><Code>InternalError</Code></Error></DeleteResult>")
    };
    let file = with_one_fault(|request| request.parameter("delete").is_some(), one_key).s3("s3://bucket/a", &[]);
    file.write(b"gone", false).unwrap().location.delete().unwrap();
    assert_eq!(file.stat().unwrap(), None);
}

#[test]
fn only_a_412_proves_that_a_name_cannot_be_taken_twice() {
    let once = first(1);
    let (server, buckets) = Buckets::serve(move |request, buckets| {
        let mut heedless = request.clone();
        heedless.headers.remove("if-none-match");
        if request.method == "PUT" && once() { error(400, "InvalidRequest") } else { buckets.answer(&heedless) }
    });
    buckets.insert("/bucket/marker", b"there");
    assert_eq!(server.s3("s3://bucket/marker", &[]).write(b"-", false).unwrap_err().kind(), ErrorKind::Io);
}

#[test]
fn a_directory_bucket_is_listed_by_whole_folders() {
    let (server, buckets) = Buckets::serve(|request, buckets| match request.parameter("prefix") {
        Some(prefix) if !prefix.is_empty() && !prefix.ends_with('/') => error(400, "InvalidRequest"),
        _ => buckets.answer(request),
    });
    for (bucket, requests) in [("pages--use1-az4--x-s3", 1), ("alias", 2)] {
        ["f/.hidden", "f/part-1", "f/rest"].iter().for_each(|key| buckets.insert(&format!("/{bucket}/{key}"), b"-"));
        let folder = server.s3(&format!("s3://{bucket}/f"), &[]);
        assert_eq!(folder.listing(".", Depth::Children).unwrap().files[0].location.name(), ".hidden");
        assert_eq!(server.requests().len(), requests);
        assert_eq!(folder.join("part*").glob().unwrap().len(), 1);
        server.requests();
    }
}

#[test]
fn a_folder_marker_is_no_file_but_an_empty_file_is() {
    let (server, buckets) = Buckets::plain();
    for key in ["f/", "f/a&b/", "f/empty", "f/full/", "f/full/x", "f/old_$folder$"] {
        buckets.insert(&format!("/bucket/{key}"), b"");
    }
    for folder in [server.s3("s3://bucket/f", &[]), server.google("gs://bucket/f")] {
        assert_eq!(names(&folder), ["empty", "full/x"]);
    }
}

#[test]
fn a_write_needs_no_right_to_list_and_a_refusal_names_the_right() {
    let (server, _) = Buckets::serve(|request, buckets| match buckets.answer(request) {
        reply if reply.status == 404 || request.parameter("list-type").is_some() => error(403, "AccessDenied"),
        _ if request.parameter("delete").is_some() => error(403, "AccessDenied"),
        reply => reply,
    });
    let file = server.s3("s3://bucket/a", &[]);
    assert!(file.stat().unwrap_err().hint().unwrap().contains("s3:ListBucket"));
    file.create(false).unwrap().commit().unwrap();
    assert_eq!(file.create(false).err().unwrap().kind(), ErrorKind::AlreadyExists);
    assert_eq!(file.list().unwrap_err().hint().as_deref(), Some("this needs s3:ListBucket"));
    assert_eq!(file.delete().unwrap_err().hint().as_deref(), Some("this needs s3:DeleteObject"));
}

#[test]
fn wrong_keys_are_found_out_before_the_work() {
    let file = Server::start(|_| error(403, "InvalidAccessKeyId")).s3("s3://bucket/a", &[]);
    assert!(file.create(false).err().unwrap().message().contains("InvalidAccessKeyId"));
}

#[test]
fn parts_can_be_given_one_size_and_a_dropped_upload_leaves_none() {
    let (server, buckets) = Buckets::plain();
    let file = server.s3("s3://bucket/a", &[("TATAMI_PART_MIB", "5")]);
    file.write(&noise(11 << 20), false).unwrap();
    let parts = server.requests().into_iter().filter(|request| request.method == "PUT");
    let mut sizes: Vec<usize> = parts.map(|part| part.header("content-length").parse().unwrap()).collect();
    sizes.sort_unstable();
    assert_eq!(sizes, [1 << 20, 5 << 20, 5 << 20]);

    for file in [file, server.google("gs://bucket/b")] {
        let mut output = file.create(true).unwrap();
        output.append(&noise(LARGE)).unwrap();
        assert_eq!(buckets.open_uploads(), 1);
        drop(output);
        assert_eq!(buckets.open_uploads(), 0);
    }
}

#[test]
fn a_refusal_says_what_to_do() {
    let expired = Reply::new(400, "<Error><Code>ExpiredToken</Code><Token-0>secret</Token-0></Error>");
    for (reply, hint) in [
        (Reply::new(301, ""), Some("the bucket is at another endpoint, or in another region")),
        (expired, Some("renew the credentials")),
        (Reply::new(501, ""), None),
    ] {
        let error = Server::start(move |_| reply.clone()).s3("s3://bucket/a", &[]).read().unwrap_err();
        assert!(error.hint().as_deref() == hint && !error.message().contains("secret"), "{error}");
    }
}

#[test]
fn a_secret_in_a_url_is_refused_and_not_repeated() {
    for (url, endpoint) in [
        ("s3://id:secret@bucket/key", "http://127.0.0.1"),
        ("s3://id:secret/more@bucket/key", "http://127.0.0.1"),
        ("s3://bucket/key", "http://id:secret@127.0.0.1"),
        ("az://container/key?sv=1&sig=secret", ""),
        ("hf://user:secret@datasets/owner/name", ""),
        ("ftp://user:secret@127.0.0.1/a?token=secret", ""),
    ] {
        let error = parse(url, &[KEYS[0], KEYS[1], ("AWS_ENDPOINT_URL", endpoint)]).unwrap_err();
        assert!(!error.to_string().contains("secret"), "{error}");
    }
}

#[test]
fn a_read_that_gets_no_answer_ends_with_its_job() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", silent.local_addr().unwrap());
    let file = parse("s3://bucket/key", &[KEYS[0], KEYS[1], ("AWS_ENDPOINT_URL", &endpoint)]).unwrap();
    let cancel = Cancel::default().with_deadline(Instant::now() + Duration::from_millis(20));
    assert_eq!(cancel.scope(|| file.read()).unwrap_err().kind(), ErrorKind::Cancelled);
}
