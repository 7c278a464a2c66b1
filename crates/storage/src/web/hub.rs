//! A data set on the Hugging Face Hub: `hf://datasets/OWNER/NAME[@REVISION]/PATH`.
//!
//! The revision is resolved to a commit, and files are listed and read at that commit. A file's ETag is the hash of its
//! content, so a commit to other files does not change it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant, UNIX_EPOCH};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use quick_cache::sync::Cache;
use reqwest::Url;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tatami_runtime::fork::Mutex;
use tatami_runtime::{Error, ErrorKind, Result};

use super::file::WebFile;
use super::site::{Site, explain};
use crate::object::changed;
use crate::remote::{Attempt, RemoteSession, RequestFailure, Variables, check_header_value, endpoint_url};
use crate::{Depth, Entry, Listing, Location, OpenFile, Store};

const ENDPOINT: &str = "https://huggingface.co";
const PREFIX: &str = "hf://datasets/";
const MAIN: &str = "main";
const NAME_ESCAPES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'=');
const PATH_ESCAPES: &AsciiSet = &NAME_ESCAPES.remove(b'/');
/// How long a commit is kept to by those who look for changes, as a server does. The Hub counts each look.
const COMMIT_AGE: Duration = Duration::from_secs(5);
/// How many listings of folders the process keeps.
const KEPT_FOLDERS: usize = 64;

/// A file or folder, as the Hub lists it.
#[derive(Deserialize)]
struct HubItem {
    #[serde(rename = "type")]
    kind: String,
    path: String,
    #[serde(default)]
    size: u64,
    #[serde(default)]
    oid: String,
    lfs: Option<LargeFile>,
}

#[derive(Deserialize)]
struct LargeFile {
    oid: String,
}

#[derive(Deserialize)]
struct Revision {
    sha: String,
}

/// Listings by their URLs, in name order. Those of a commit never change.
struct Trees(Cache<String, Arc<[HubItem]>>);

impl Default for Trees {
    fn default() -> Self {
        Self(Cache::new(KEPT_FOLDERS))
    }
}

#[derive(Default)]
struct RepositoryState {
    commit: Option<(Arc<str>, Instant)>,
    /// What has been asked at that commit.
    asked: HashSet<String>,
    /// The commit at which each version of a file was first seen, by its path and ETag.
    seen_at: HashMap<(String, String), Arc<str>>,
}

pub(crate) struct Hub {
    site: Arc<Site>,
    endpoint: String,
    repository: String,
    revision: String,
    /// The name of the repository's top folder.
    root: String,
    state: Mutex<RepositoryState>,
}

impl Hub {
    /// Also gives the name of the URL's [`Location`], which is the same with `@main` and without.
    pub(crate) fn new(url: &str, variables: &Variables) -> Result<(Self, String)> {
        let (repository, revision, path) = split(url).ok_or_else(|| {
            Error::usage("the URL names no data set").with_hint("write it as hf://datasets/OWNER/NAME[@REVISION]/PATH")
        })?;
        let root =
            if revision == MAIN { format!("{PREFIX}{repository}") } else { format!("{PREFIX}{repository}@{revision}") };
        let name = if path.is_empty() { root.clone() } else { format!("{root}/{path}") };
        let endpoint = endpoint_url(variables.get("HF_ENDPOINT").unwrap_or(ENDPOINT))?;
        let authorization = token(variables)?.map(|token| format!("Bearer {token}"));
        let site = Site::new(&Url::parse(&endpoint).map_err(Error::usage)?, authorization, variables)?;
        let revision = match revision {
            // DuckDB's name for it.
            "~parquet" => "refs/convert/parquet".to_owned(),
            other => percent_decode_str(other).decode_utf8_lossy().into_owned(),
        };
        let hub = Self { site: Arc::new(site), endpoint, repository, revision, root, state: Mutex::default() };
        Ok((hub, name))
    }

    fn path_of<'a>(&self, location: &'a Location) -> Result<&'a str> {
        let path =
            location.as_str().strip_prefix(&self.root).ok_or_else(|| Error::usage("this is outside the data set"))?;
        Ok(path.trim_start_matches('/'))
    }

    fn url(&self, rest: &str) -> Result<Url> {
        Url::parse(&format!("{}/{rest}", self.endpoint)).map_err(Error::usage)
    }

    /// The commit at which to answer `question`. It moves on only when a question is repeated, so one pass over the
    /// data set sees one commit.
    fn commit(&self, question: Option<String>) -> Result<Arc<str>> {
        let known = {
            let mut state = self.state.lock();
            let is_repeated = question.is_some_and(|question| !state.asked.insert(question));
            match state.commit.clone() {
                Some((commit, since)) if !is_repeated || since.elapsed() < COMMIT_AGE => return Ok(commit),
                known => known.is_some(),
            }
        };
        let latest = (self.resolve_revision()?, Instant::now());
        let mut state = self.state.lock();
        // Of threads that all ask first, one decides.
        let (commit, _) = if known { state.commit.insert(latest) } else { state.commit.get_or_insert(latest) };
        Ok(commit.clone())
    }

    fn resolve_revision(&self) -> Result<Arc<str>> {
        let revision = utf8_percent_encode(&self.revision, NAME_ESCAPES).to_string();
        if is_commit(&revision) {
            return Ok(revision.into());
        }
        let url = self.url(&format!("api/datasets/{}/revision/{revision}?expand=sha", self.repository))?;
        let site = self.site.clone();
        match RemoteSession::ask(async move { Ok(get_json::<Revision>(&site, &url).await) })? {
            Ok((found, _)) => Ok(utf8_percent_encode(&found.sha, NAME_ESCAPES).to_string().into()),
            // A mirror may serve only listings and files. The Hub's own refusals have a code.
            Err(RequestFailure::Refused(refusal)) if refusal.status == 404 && refusal.code().is_none() => {
                Ok(revision.into())
            }
            Err(failure) => Err(self.explain(failure)),
        }
    }

    fn tree(&self, commit: &str, folder: &str, is_recursive: bool) -> Result<Arc<[HubItem]>> {
        let path = format!("{commit}/{}", utf8_percent_encode(folder, PATH_ESCAPES));
        let query = if is_recursive { "?recursive=true" } else { "" };
        let url = self.url(&format!("api/datasets/{}/tree/{}{query}", self.repository, path.trim_end_matches('/')))?;
        let key = format!("{url} {}", self.site.authorization.as_deref().unwrap_or_default());
        let fetch = || {
            let site = self.site.clone();
            match RemoteSession::ask(async move { Ok(get_pages(&site, url).await) })? {
                Ok(items) => Ok(items.into()),
                Err(RequestFailure::Refused(refusal))
                    if refusal.status == 404 && matches!(refusal.code(), None | Some("EntryNotFound")) =>
                {
                    Ok(Arc::default())
                }
                Err(failure) => Err(self.explain(failure)),
            }
        };
        if is_commit(commit) {
            RemoteSession::current()?.state::<Trees>().0.get_or_insert_with(&key, fetch)
        } else {
            fetch()
        }
    }

    fn find(&self, file: &Location, commit: &Arc<str>) -> Result<Option<Entry>> {
        let path = self.path_of(file)?;
        if path.is_empty() {
            return Ok(None);
        }
        let items = self.tree(commit, path.rsplit_once('/').map_or("", |(folder, _)| folder), false)?;
        let item = items.binary_search_by(|item| item.path.as_str().cmp(path)).ok().map(|place| &items[place]);
        Ok(item.filter(|item| item.kind == "file").map(|item| self.describe(file.clone(), item, commit)))
    }

    fn describe(&self, location: Location, item: &HubItem, commit: &Arc<str>) -> Entry {
        // A gated data set hides a large file's hash from those who have no access.
        let large = item.lfs.as_ref().map(|large| &large.oid).filter(|oid| !oid.contains('*'));
        let etag = large.unwrap_or(&item.oid).clone();
        self.state.lock().seen_at.entry((item.path.clone(), etag.clone())).or_insert_with(|| commit.clone());
        Entry { location, size: item.size, modified: UNIX_EPOCH, etag }
    }

    fn explain(&self, failure: RequestFailure) -> Error {
        let Some(refusal) = failure.refusal() else { return failure.into() };
        // These are not `NotFound`, which a caller would take for one missing file.
        match (refusal.status.as_u16(), refusal.code()) {
            (_, Some("RevisionNotFound")) => Error::input(format_args!("there is no revision {:?}", self.revision)),
            (_, Some("GatedRepo")) => explain(failure),
            (401 | 404, _) => {
                let hint = match self.site.authorization {
                    Some(_) => "check its name, and that the token is valid and may read it",
                    None => "check its name, or set HF_TOKEN",
                };
                Error::input(format_args!("the data set {} does not exist, or is private", self.repository))
                    .with_hint(hint)
            }
            (429, _) if self.site.authorization.is_none() => {
                Error::from(failure).with_hint("HF_TOKEN raises the limit")
            }
            _ => explain(failure),
        }
    }
}

/// The repository, the revision and the path.
fn split(url: &str) -> Option<(String, &str, &str)> {
    let (owner, rest) = url.strip_prefix(PREFIX)?.split_once('/')?;
    let (name, rest) = rest.split_at(rest.find(['/', '@']).unwrap_or(rest.len()));
    let (revision, path) = match rest.strip_prefix('@') {
        Some(rest) => {
            // The Hub's own references have slashes.
            let parts = if rest.starts_with("refs/convert/") || rest.starts_with("refs/pr/") { 3 } else { 1 };
            rest.split_at(rest.match_indices('/').nth(parts - 1).map_or(rest.len(), |(end, _)| end))
        }
        None => (MAIN, rest),
    };
    let is_name = |name: &str| {
        name.starts_with(|first| first != '.')
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
    };
    let is_valid = is_name(owner) && is_name(name) && !revision.is_empty() && !path.split('/').any(|part| part == "..");
    is_valid.then(|| (format!("{owner}/{name}"), revision, path.trim_matches('/')))
}

fn is_commit(revision: &str) -> bool {
    revision.len() == 40 && revision.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The token in the environment, or else the one that `hf auth login` stored.
fn token(variables: &Variables) -> Result<Option<String>> {
    let usual_home = variables.path("XDG_CACHE_HOME", ".cache").map(|cache| cache.join("huggingface"));
    let home = variables.given_path("HF_HOME").or(usual_home);
    let file = variables.given_path("HF_TOKEN_PATH").or(home.map(|home| home.join("token")));
    let token = match variables.first(&["HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"]) {
        _ if variables.is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN") => None,
        Some(token) => Some(token.to_owned()),
        None => file.and_then(|file| std::fs::read_to_string(file).ok()),
    };
    let Some(token) = token.as_deref().map(str::trim).filter(|token| !token.is_empty()) else { return Ok(None) };
    check_header_value("the Hugging Face token", token).map(|()| Some(token.to_owned()))
}

/// A reply of the API, and the URL of its next page.
async fn get_json<T: DeserializeOwned>(site: &Site, url: &Url) -> Attempt<(T, Option<Url>)> {
    let ask = || async {
        let (url, response) = site.get(url, None).await?;
        let links = response.headers().get_all("link").iter().filter_map(|links| links.to_str().ok());
        let next = links.flat_map(|links| links.split('<')).filter_map(|link| link.split_once('>'));
        let next = next.filter(|(_, relation)| relation.contains("next")).find_map(|(next, _)| url.join(next).ok());
        match serde_json::from_slice(&response.into_body().bytes().await?) {
            Ok(value) => Ok((value, next)),
            Err(error) if error.is_eof() => Err(RequestFailure::Broken(error.to_string())),
            Err(error) => Err(Error::new(ErrorKind::Io, format_args!("the reply is not the Hub's: {error}")).into()),
        }
    };
    site.retry().run(ask).await
}

async fn get_pages(site: &Site, first: Url) -> Attempt<Vec<HubItem>> {
    let mut items = Vec::new();
    let mut queries = HashSet::new();
    let mut url = first.clone();
    loop {
        let (page, next) = match get_json::<Vec<HubItem>>(site, &url).await {
            // Only the first page can say that the folder is missing.
            Err(failure) if url != first => return Err(Error::from(failure).into()),
            outcome => outcome?,
        };
        items.extend(page);
        let Some(next) = next else { break };
        // A mirror passes on the Hub's links, but must be asked itself.
        url = if next.origin() == first.origin() { next } else { with_query(&first, next.query()) };
        if !queries.insert(url.to_string()) {
            return Err(Error::new(ErrorKind::Io, "the pages of the listing lead in a circle").into());
        }
    }
    items.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    Ok(items)
}

fn with_query(url: &Url, query: Option<&str>) -> Url {
    let mut url = url.clone();
    url.set_query(query);
    url
}

impl Store for Hub {
    fn is_remote(&self) -> bool {
        true
    }

    fn can_write(&self) -> bool {
        false
    }

    fn stat(&self, file: &Location) -> Result<Option<Entry>> {
        self.find(file, &self.commit(Some(file.to_string()))?)
    }

    fn list(&self, folder: &Location, prefix: &str, depth: Depth) -> Result<Listing> {
        let commit = self.commit(Some(format!("{folder}/{prefix} {depth:?}")))?;
        let path = self.path_of(folder)?;
        let root = if path.is_empty() { String::new() } else { format!("{path}/") };
        let mut listing = Listing::default();
        for item in self.tree(&commit, path, depth == Depth::All)?.iter() {
            let Some(name) = item.path.strip_prefix(&root).filter(|name| name.starts_with(prefix)) else { continue };
            match item.kind.as_str() {
                "file" => listing.files.push(self.describe(folder.join(name), item, &commit)),
                "directory" if depth == Depth::Children => listing.folders.push(folder.join(name)),
                _ => {}
            }
        }
        Ok(listing)
    }

    fn open(&self, file: &Location, pin: Option<&Entry>) -> Result<Arc<dyn OpenFile>> {
        let entry = match pin {
            Some(pin) => pin.clone(),
            None => {
                self.find(file, &self.commit(None)?)?.ok_or(Error::new(ErrorKind::NotFound, "there is no such file"))?
            }
        };
        let path = self.path_of(file)?;
        let commit =
            self.state.lock().seen_at.get(&(path.to_owned(), entry.etag.clone())).cloned().ok_or_else(changed)?;
        let path = utf8_percent_encode(path, PATH_ESCAPES);
        let url = self.url(&format!("datasets/{}/resolve/{commit}/{path}", self.repository))?;
        Ok(Arc::new(WebFile::immutable(&self.site, url, &entry)))
    }
}
