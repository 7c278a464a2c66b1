//! The replies of an embedder, a bucket and the Hub. An input is a byte each for the service and the status, and the
//! bodies of two replies. A server on loopback gives those in turn, and then 404. It sends no header that leads elsewhere.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{LazyLock, Mutex};

use tatami_dataset::Embedder;
use tatami_runtime::Result;
use tatami_storage::Location;

use super::Target;
use crate::parts::{join, pick, split};
use crate::samples::one_thread;

pub const TARGET: Target = Target { name: "reply", seeds, run, files: None };

/// None of them makes a client wait and try again.
const STATUSES: [u16; 4] = [200, 400, 403, 404];
const SERVICES: [fn() -> Result<()>; 3] = [embed, || list("s3://bucket/a"), || list("hf://datasets/a/b")];

static REPLIES: Mutex<VecDeque<(u16, Vec<u8>)>> = Mutex::new(VecDeque::new());

static SERVER: LazyLock<String> = LazyLock::new(|| {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for connection in listener.incoming().flatten() {
            std::thread::spawn(move || answer(&connection));
        }
    });
    url
});

fn answer(mut connection: &TcpStream) -> io::Result<()> {
    let mut requests = BufReader::new(connection);
    let mut body_bytes = 0;
    loop {
        let mut line = String::new();
        if requests.read_line(&mut line)? == 0 {
            return Ok(());
        }
        if let Some(length) = line.strip_prefix("content-length:") {
            body_bytes = length.trim().parse().unwrap();
        }
        if line == "\r\n" {
            io::copy(&mut requests.by_ref().take(std::mem::take(&mut body_bytes)), &mut io::sink())?;
            let (status, body) = REPLIES.lock().unwrap().pop_front().unwrap_or((404, Vec::new()));
            let head = format!("HTTP/1.1 {status} \r\ncontent-length: {}\r\n\r\n", body.len());
            connection.write_all(&[head.as_bytes(), &body].concat())?;
        }
    }
}

fn embed() -> Result<()> {
    let embedder = Embedder::at(&format!("{}/v1/embeddings", *SERVER))?.model(Some("e5".into()));
    let vectors = embedder.embed(&["a", "b"], &one_thread())?.vectors;
    assert!(vectors.len() == 2 && vectors[0].len() == vectors[1].len(), "{vectors:?}");
    assert!(vectors.iter().flatten().all(|value| value.is_finite()), "{vectors:?}");
    Ok(())
}

fn list(url: &str) -> Result<()> {
    let variables = [
        ("AWS_ENDPOINT_URL", SERVER.as_str()),
        ("AWS_NO_SIGN_REQUEST", "1"),
        ("AWS_ALLOW_HTTP", "true"),
        ("HF_ENDPOINT", SERVER.as_str()),
        ("TATAMI_MAX_ATTEMPTS", "1"),
    ];
    let folder = Location::parse_with(url, variables.map(|(name, value)| (name.to_owned(), value.to_owned())))?;
    for file in folder.list()? {
        assert!(file.location.as_str().starts_with(url), "{}", file.location);
    }
    Ok(())
}

fn seeds() -> Vec<Vec<u8>> {
    let object = |key: &str| {
        format!(
            "<Contents><Key>{key}</Key><Size>0</Size><ETag>\"e\"</ETag><LastModified>2024-05-01T10:00:00Z</LastModified></Contents>"
        )
    };
    let more = "<IsTruncated>true</IsTruncated><NextContinuationToken>t</NextContinuationToken>";
    let pages = [more.to_owned() + &object("a/b&amp;c/"), object("a/b&amp;c/d.csv")];
    let pages = pages.map(|page| format!("<ListBucketResult>{page}</ListBucketResult>"));
    let replies = [
        (
            0,
            r#"{"model": "intfloat/e5", "data": [{"index": 1, "embedding": [1e-3]}, {"index": 0, "embedding": [2]}]}"#,
            "",
        ),
        (1, &pages[0], &pages[1]),
        (
            2,
            r#"{"sha": "0a1b"}"#,
            r#"[{"type": "file", "path": "c/d.csv", "size": 1, "oid": "e", "lfs": {"oid": "f"}}]"#,
        ),
    ];
    replies
        .map(|(service, first, second)| [vec![service, 0], join(&[first.as_bytes(), second.as_bytes()])].concat())
        .into()
}

fn run(input: &[u8]) -> Result<()> {
    let &[service, status, ref bodies @ ..] = input else { return Ok(()) };
    let [first, second] = split(bodies);
    *REPLIES.lock().unwrap() = [(*pick(&STATUSES, status), first.into()), (200, second.into())].into();
    pick(&SERVICES, service)()
}
