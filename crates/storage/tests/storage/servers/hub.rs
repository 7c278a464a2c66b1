//! One data set, `owner/name`, served as the Hugging Face Hub serves it, with its files on a second host.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use serde_json::json;
use tatami_storage::{Location, checksum};

use super::{Reply, Request, Server, parse};

pub const TOKEN: &str = "hf_secret";
const PAGE_ITEMS: usize = 2;

type Files = BTreeMap<String, Vec<u8>>;

#[derive(Default)]
struct Repository {
    commits: Mutex<Vec<Files>>,
    /// A signed URL is good only while this stays the same.
    epoch: AtomicUsize,
}

pub struct Hub {
    pub api: Server,
    pub cdn: Server,
    repository: Arc<Repository>,
}

impl Hub {
    /// `meddle` may answer in the Hub's place.
    pub fn start(meddle: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static) -> Self {
        let repository = Arc::<Repository>::default();
        let served = repository.clone();
        let cdn = Server::start(move |request| served.download(request));
        let (served, cdn_url) = (repository.clone(), cdn.url.clone());
        let api = Server::start(move |request| meddle(request).unwrap_or_else(|| served.answer(request, &cdn_url)));
        Self { api, cdn, repository }
    }

    pub fn commit(&self, changes: &[(&str, &[u8])]) {
        let mut commits = self.repository.commits.lock();
        let mut files = commits.last().cloned().unwrap_or_default();
        files.extend(changes.iter().map(|&(path, bytes)| (path.to_owned(), bytes.to_vec())));
        commits.push(files);
    }

    pub fn expire_urls(&self) {
        self.repository.epoch.fetch_add(1, Relaxed);
    }

    /// `rest` follows `hf://datasets/owner/name`.
    pub fn at(&self, rest: &str) -> Location {
        parse(&format!("hf://datasets/owner/name{rest}"), &[("HF_ENDPOINT", &self.api.url), ("HF_TOKEN", TOKEN)])
            .unwrap()
    }
}

fn refusal(status: u16, code: &str) -> Reply {
    Reply::new(status, "{}").with("x-error-code", code)
}

impl Repository {
    fn answer(&self, request: &Request, cdn: &str) -> Reply {
        if request.header("authorization") != format!("Bearer {TOKEN}") {
            return refusal(401, "RepoNotFound");
        }
        let commits = self.commits.lock();
        match request.path.split_once("/datasets/owner/name/").and_then(|(_, rest)| rest.split_once('/')) {
            Some(("revision", "main")) => {
                Reply::new(200, json!({"sha": format!("{:040}", commits.len() - 1)}).to_string())
            }
            Some(("revision", "refs/convert/parquet")) => {
                Reply::new(200, json!({"sha": format!("{:040}", 0)}).to_string())
            }
            Some(("revision", _)) => refusal(404, "RevisionNotFound"),
            Some(("tree", rest)) => tree(request, &commits[rest[..40].parse::<usize>().unwrap()], &rest[40..]),
            Some(("resolve", _)) => {
                let (_, file) = request.target.split_once("/resolve").unwrap();
                Reply::new(302, "").with("location", format!("{cdn}{file}?Signature={}", self.epoch.load(Relaxed)))
            }
            _ => refusal(404, "RepoNotFound"),
        }
    }

    fn download(&self, request: &Request) -> Reply {
        if request.query["Signature"] != self.epoch.load(Relaxed).to_string() {
            return Reply::new(403, "");
        }
        let (commit, path) = request.path[1..].split_once('/').unwrap();
        Reply::ranged(request, &self.commits.lock()[commit.parse::<usize>().unwrap()][path])
            .with("etag", "\"the CDN's own\"")
    }
}

fn tree(request: &Request, files: &Files, folder: &str) -> Reply {
    let root = format!("{folder}/")[1..].to_owned();
    let mut paths = BTreeSet::new();
    for name in files.keys().filter_map(|path| path.strip_prefix(&root)) {
        let ends = name.match_indices('/').map(|(end, _)| end).chain([name.len()]);
        let levels = if request.parameter("recursive").is_some() { usize::MAX } else { 1 };
        paths.extend(ends.take(levels).map(|end| format!("{root}{}", &name[..end])));
    }
    if paths.is_empty() {
        return refusal(404, "EntryNotFound");
    }
    let item = |path: &String| match files.get(path) {
        Some(bytes) => {
            let large = json!({"oid": format!("{:064x}", checksum(bytes)), "size": bytes.len(), "pointerSize": 130});
            json!({"type": "file", "path": path, "size": bytes.len(), "oid": "pointer", "lfs": large})
        }
        None => json!({"type": "directory", "path": path, "size": 0, "oid": "tree"}),
    };
    let cursor: usize = request.parameter("cursor").map_or(0, |cursor| cursor.parse().unwrap());
    let reply =
        Reply::new(200, json!(paths.iter().skip(cursor).take(PAGE_ITEMS).map(item).collect::<Vec<_>>()).to_string());
    if cursor + PAGE_ITEMS >= paths.len() {
        return reply;
    }
    let recursive = if request.parameter("recursive").is_some() { "&recursive=true" } else { "" };
    let next = format!("http://{}{}?cursor={}{recursive}", request.header("host"), request.path, cursor + PAGE_ITEMS);
    reply.with("link", format!("<{next}>; rel=\"next\""))
}
