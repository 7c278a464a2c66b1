use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use tatami_storage::Location;

use crate::s3_folder;

fn at(url: &str, endpoint: &str, more: &[(&str, &str)]) -> Location {
    let variables = [("AWS_ENDPOINT_URL", endpoint)].into_iter().chain(more.iter().copied());
    Location::on_s3(url, variables.map(|(name, value)| (name.to_owned(), value.to_owned()))).unwrap()
}

#[test]
fn a_busy_server_is_asked_again() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let server = std::thread::spawn(move || {
        for status in ["503 Slow Down", "500 Internal Server Error", "200 OK"] {
            let (mut stream, _) = listener.accept().unwrap();
            BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
            let headers = "connection: close\r\netag: \"1\"\r\nlast-modified: Thu, 01 Jan 2026 00:00:00 GMT";
            write!(stream, "HTTP/1.1 {status}\r\n{headers}\r\ncontent-length: 2\r\n\r\nok").unwrap();
        }
    });
    assert_eq!(at("s3://bucket/key", &endpoint, &[("AWS_NO_SIGN_REQUEST", "1")]).read().unwrap(), "ok");
    server.join().unwrap();
}

#[test]
fn a_public_bucket_needs_no_keys_and_a_wrong_key_is_refused() {
    let Some(folder) = s3_folder() else { return };
    let (url, endpoint) = (format!("s3://public/{}", folder.name()), std::env::var("AWS_ENDPOINT_URL").unwrap());
    Location::parse(&url).unwrap().write(b"open", false).unwrap();
    assert_eq!(at(&url, &endpoint, &[("AWS_NO_SIGN_REQUEST", "1")]).read().unwrap(), "open");
    let wrong = at(&url, &endpoint, &[("AWS_ACCESS_KEY_ID", "test"), ("AWS_SECRET_ACCESS_KEY", "wrong")]);
    assert!(wrong.read().unwrap_err().message().contains("SignatureDoesNotMatch"));
}

#[test]
fn reads_work_inside_a_runtime() {
    let Some(folder) = s3_folder() else { return };
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let read = runtime.block_on(async { folder.join("a").write(b"inside", false)?.location.read() });
    assert_eq!(read.unwrap(), "inside");
}

#[test]
fn a_forked_child_reads_what_its_parent_opened() {
    let Some(folder) = s3_folder() else { return };
    if crate::disk::is_alone("s3::a_forked_child_reads_what_its_parent_opened") {
        let object = folder.join("a").write(b"forked", false).unwrap().open().unwrap();
        let mut status = -1;
        // SAFETY: no other test runs in this process, and the child leaves without unwinding into the harness.
        unsafe {
            match libc::fork() {
                0 => libc::_exit(i32::from(!object.read_range(0..4).is_ok_and(|bytes| bytes == "fork"))),
                child => libc::waitpid(child, &raw mut status, 0),
            };
        }
        assert_eq!((status, object.read_range(4..6).unwrap()), (0, "ed".into()));
    }
}

#[test]
fn a_small_block_is_fetched_once() {
    let Some(folder) = s3_folder() else { return };
    let mut output = folder.join("a").create(false).unwrap();
    let block = output.write_block(b"kept").unwrap();
    let object = output.commit().unwrap().open().unwrap();
    assert_eq!([(); 2].map(|()| object.read_block(block).unwrap()), ["kept"; 2]);
    assert_eq!(object.io().reads, 1);
}
