//! HTTP servers on loopback, whose replies a test can change, cut short or withhold.

pub mod bucket;
pub mod hub;

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use tatami_runtime::Result;
use tatami_storage::Location;

pub fn parse(url: &str, variables: &[(&str, &str)]) -> Result<Location> {
    Location::parse_with(url, variables.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())))
}

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub method: String,
    /// The path and the query, as they were sent.
    pub target: String,
    pub path: String,
    pub query: BTreeMap<String, String>,
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str)
    }

    fn read(stream: &TcpStream) -> Option<Self> {
        let mut reader = BufReader::new(stream);
        let lines: Vec<String> =
            (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let (method, rest) = lines.first()?.split_once(' ')?;
        let (target, _) = rest.split_once(' ')?;
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let headers = lines[1..].iter().filter_map(|line| line.split_once(": "));
        let mut request = Self {
            method: method.to_owned(),
            target: target.to_owned(),
            path: percent_decode_str(path).decode_utf8_lossy().into_owned(),
            query: form(query),
            headers: headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect(),
            body: Vec::new(),
        };
        request.body = vec![0; request.header("content-length").parse().unwrap_or(0)];
        reader.read_exact(&mut request.body).ok()?;
        Some(request)
    }
}

pub fn form(text: &str) -> BTreeMap<String, String> {
    let decode = |text: &str| percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned();
    let fields = text.split('&').filter(|field| !field.is_empty());
    fields
        .map(|field| field.split_once('=').unwrap_or((field, "")))
        .map(|(name, value)| (decode(name), decode(value)))
        .collect()
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Delivery {
    #[default]
    Whole,
    /// In one chunk, with no length given beforehand.
    Chunked,
    /// The connection closes after so many bytes of the body.
    CutAfter(usize),
    /// The connection is reset in place of a reply.
    Reset,
}

#[derive(Clone, Default)]
pub struct Reply {
    pub status: u16,
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
    pub delivery: Delivery,
}

impl Reply {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, body: body.into(), ..Self::default() }
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.insert(name.to_owned(), value.to_string());
        self
    }

    pub fn delivered(self, delivery: Delivery) -> Self {
        Self { delivery, ..self }
    }

    /// The range of `content` that the request asks for.
    pub fn ranged(request: &Request, content: &[u8]) -> Self {
        let size = content.len();
        let Some((first, last)) =
            request.header("range").strip_prefix("bytes=").and_then(|range| range.split_once('-'))
        else {
            return Self::new(200, content);
        };
        let range = match (first.parse::<usize>(), last.parse::<usize>()) {
            (Ok(first), Ok(last)) => first..size.min(last + 1),
            (Ok(first), Err(_)) => first..size,
            (_, length) => size.saturating_sub(length.unwrap())..size,
        };
        if range.is_empty() {
            return Self::new(416, "<Error><Code>InvalidRange</Code></Error>");
        }
        Self::new(206, &content[range.clone()])
            .with("content-range", format!("bytes {}-{}/{size}", range.start, range.end - 1))
    }

    fn send(self, mut stream: &TcpStream, is_head: bool) -> std::io::Result<()> {
        let length = self.body.len();
        let (framing, body) = match self.delivery {
            Delivery::Whole => (format!("content-length: {length}"), self.body),
            Delivery::CutAfter(sent) => (format!("content-length: {length}"), self.body[..sent.min(length)].to_vec()),
            Delivery::Chunked => {
                let chunks = [format!("{length:x}\r\n").as_bytes(), &self.body, b"\r\n0\r\n\r\n"].concat();
                ("transfer-encoding: chunked".to_owned(), chunks)
            }
            Delivery::Reset => {
                let linger = libc::linger { l_onoff: 1, l_linger: 0 };
                let size = size_of_val(&linger) as libc::socklen_t;
                // SAFETY: the descriptor is open, and the pointer is to a live value of that size.
                unsafe {
                    libc::setsockopt(
                        stream.as_raw_fd(),
                        libc::SOL_SOCKET,
                        libc::SO_LINGER,
                        (&raw const linger).cast(),
                        size,
                    )
                };
                return Ok(());
            }
        };
        let headers: String = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head = format!("HTTP/1.1 {} -\r\nconnection: close\r\n{framing}\r\n{headers}\r\n", self.status);
        stream.write_all(head.as_bytes())?;
        stream.write_all(if is_head { &[] } else { &body })
    }
}

pub struct Server {
    pub url: String,
    log: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    pub fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), log: Arc::default() };
        let (answer, log) = (Arc::new(answer), server.log.clone());
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (answer, log) = (answer.clone(), log.clone());
                std::thread::spawn(move || {
                    let Some(request) = Request::read(&stream) else { return };
                    log.lock().push(Request { body: Vec::new(), ..request.clone() });
                    // A client may hang up once it has seen the headers.
                    let _ = answer(&request).send(&stream, request.method == "HEAD");
                });
            }
        });
        server
    }

    /// The requests since the last call, without their bodies.
    pub fn requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.log.lock())
    }
}

/// A function that is true the first `count` times that it is called.
pub fn first(count: usize) -> impl Fn() -> bool + Send + Sync {
    let calls = AtomicUsize::new(0);
    move || calls.fetch_add(1, Relaxed) < count
}
