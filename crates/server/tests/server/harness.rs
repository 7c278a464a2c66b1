//! Files to serve, a running server, and just enough of a client.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use serde_json::Value;
use tatami::arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use tatami::collection::{AddOptions, Collection, add_rows};
use tatami::{Dataset, IndexRequest, Location, Resources, Rows, WriterOptions};
use tatami_server::{Options, Server, Stopper};
use tempfile::TempDir;

pub const PATIENCE: Duration = Duration::from_secs(30);
pub const JSON: &str = "Content-Type: application/json";

pub fn url(id: i64) -> String {
    format!("https://a.example/{id:05}")
}

/// Page 7 is about write ahead logs, and page 9 mentions them.
pub fn pages(ids: std::ops::Range<i64>) -> RecordBatch {
    let texts = |id: i64| match id {
        7 => ("Write ahead log", "A <b>write ahead log</b> makes commits durable."),
        9 => ("Storage", "Keep a log ahead of each write, then checkpoint."),
        _ if id % 2 == 0 => ("Even page", "Zone maps skip pages & row groups."),
        _ => ("Odd page", "Bloom filters rule out files."),
    };
    let strings = |of: &dyn Fn(i64) -> String| Arc::new(StringArray::from_iter_values(ids.clone().map(of))) as ArrayRef;
    RecordBatch::try_from_iter([
        ("id", Arc::new(Int64Array::from_iter_values(ids.clone())) as ArrayRef),
        ("url", strings(&url)),
        ("lang", strings(&|id| ["en", "de", "fr"][id as usize % 3].into())),
        ("title", strings(&|id| texts(id).0.into())),
        ("body", strings(&|id| texts(id).1.into())),
    ])
    .unwrap()
}

pub fn indexed() -> WriterOptions {
    WriterOptions::default().sort_key("url").index("title", 3.0).index("body", 1.0).blob("body")
}

pub fn write(path: &Path, options: WriterOptions, batch: &RecordBatch) {
    let mut writer = options.replace(true).create(path, batch.schema()).unwrap();
    writer.write(batch).unwrap();
    writer.commit().unwrap();
}

/// Adds pages to the collection at `root`, which is keyed by `url`.
pub fn add(root: &Path, batch: RecordBatch) {
    let index = Some(IndexRequest { fields: "title,body".parse().unwrap(), stem: None });
    let options = AddOptions { key: Some("url".into()), index, ..AddOptions::default() };
    add_rows(&collection(root), Rows::new(batch.schema(), [Ok(batch)].into_iter()), &options).unwrap();
}

pub fn collection(root: &Path) -> Collection {
    Collection::at(&root.into(), &Resources::default()).unwrap()
}

pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "it never came true that {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

pub struct Running {
    pub folder: TempDir,
    pub address: SocketAddr,
    pub stopper: Stopper,
    thread: Option<JoinHandle<tatami::Result<()>>>,
}

impl Running {
    /// Serves 200 pages.
    pub fn new(options: Options) -> Self {
        Self::of_batch(indexed(), &pages(0..200), options)
    }

    pub fn of_batch(layout: WriterOptions, batch: &RecordBatch, options: Options) -> Self {
        let folder = tempfile::tempdir().unwrap();
        write(&folder.path().join("pages.tatami"), layout, batch);
        let source = folder.path().join("pages.tatami");
        Self::of(folder, &source.as_path().into(), options)
    }

    pub fn of(folder: TempDir, source: &Location, options: Options) -> Self {
        let resources = Resources { threads: 1, ..Resources::default() };
        Self::of_dataset(folder, Dataset::open(source, None, &resources).unwrap(), options)
    }

    pub fn of_dataset(folder: TempDir, dataset: Dataset, options: Options) -> Self {
        let options = Options { address: "127.0.0.1:0".parse().unwrap(), ..options };
        let server = Server::bind(dataset, options).unwrap();
        let (address, stopper) = (server.address(), server.stopper());
        Self { folder, address, stopper, thread: Some(thread::spawn(|| server.run())) }
    }

    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    /// Sends a request, and leaves its answer unread. Spaces in `path` are encoded.
    pub fn send(&self, path: &str, headers: &[&str]) -> TcpStream {
        self.send_as("GET", path, headers, "")
    }

    fn send_as(&self, method: &str, path: &str, headers: &[&str], body: &str) -> TcpStream {
        let host = if headers.iter().any(|header| header.starts_with("Host:")) { "" } else { "Host: localhost\r\n" };
        let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
        let mut stream = self.connect();
        let path = path.replace(' ', "+");
        let request = format!("{method} {path} HTTP/1.1\r\n{host}{headers}Connection: close\r\n\r\n{body}");
        stream.write_all(request.as_bytes()).unwrap();
        stream
    }

    pub fn get(&self, path: &str) -> Reply {
        Reply::read(self.send(path, &[]))
    }

    pub fn post(&self, searches: &Value) -> Reply {
        self.post_text("/search", &[JSON], &searches.to_string())
    }

    pub fn post_text(&self, path: &str, headers: &[&str], body: &str) -> Reply {
        let length = format!("Content-Length: {}", body.len());
        Reply::read(self.send_as("POST", path, &[headers, &[&length]].concat(), body))
    }

    /// The JSON of a request that must succeed.
    pub fn ok(&self, path: &str) -> Value {
        let reply = self.get(path);
        assert_eq!(reply.status, 200, "{path}: {}", reply.body);
        reply.json()
    }

    /// The `id` of each of its rows.
    pub fn ids(&self, path: &str) -> Vec<i64> {
        self.ok(path)["results"].as_array().unwrap().iter().map(|row| row["id"].as_i64().unwrap()).collect()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stopper.stop();
        self.thread.take().unwrap().join().unwrap().unwrap();
    }
}

pub struct Reply {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub body: String,
}

impl Reply {
    pub fn read(mut stream: TcpStream) -> Self {
        let mut text = String::new();
        stream.read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        Self { status: head[9..12].parse().unwrap(), head: head.to_lowercase(), body: body.into() }
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

/// The defaults, with time enough for an unoptimised build on a busy machine.
pub fn patient() -> Options {
    Options { timeout: PATIENCE, max_stale: PATIENCE, ..Options::default() }
}
