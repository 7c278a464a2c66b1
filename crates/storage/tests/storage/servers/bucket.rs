//! Buckets that answer as the API references of S3 and of Google's XML API say.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;
use quick_xml::escape::{escape, unescape};
use tatami_storage::{Location, checksum};

use super::{Reply, Request, Server, parse};

pub const KEYS: [(&str, &str); 2] = [("AWS_ACCESS_KEY_ID", "id"), ("AWS_SECRET_ACCESS_KEY", "secret")];
/// Small, so that every listing has several pages.
const PAGE_KEYS: usize = 3;

pub fn error(status: u16, code: &str) -> Reply {
    Reply::new(status, format!("<Error><Code>{code}</Code><Message>As documented.</Message></Error>"))
}

#[derive(Clone, Default)]
struct Object {
    bytes: Vec<u8>,
    metadata: BTreeMap<String, String>,
}

impl Object {
    fn of(request: &Request) -> Self {
        let metadata = request.headers.clone().into_iter().filter(|(name, _)| name.contains("-meta-"));
        Self { bytes: request.body.clone(), metadata: metadata.collect() }
    }

    fn etag(&self) -> String {
        format!("\"{:x}\"", checksum(&self.bytes))
    }
}

#[derive(Default)]
struct Upload {
    object: Object,
    parts: BTreeMap<usize, Vec<u8>>,
    if_absent: bool,
}

#[derive(Default)]
pub struct Buckets {
    /// By `/bucket/key`.
    objects: Mutex<BTreeMap<String, Arc<Object>>>,
    uploads: Mutex<BTreeMap<String, Upload>>,
}

fn is_conditional(request: &Request) -> bool {
    request.header("if-none-match") == "*" || request.header("x-goog-if-generation-match") == "0"
}

impl Buckets {
    /// Serves new buckets through `meddle`, which may answer in their place.
    pub fn serve(meddle: impl Fn(&Request, &Self) -> Reply + Send + Sync + 'static) -> (Server, Arc<Self>) {
        let buckets = Arc::<Self>::default();
        let served = buckets.clone();
        (Server::start(move |request| meddle(request, &served)), buckets)
    }

    pub fn plain() -> (Server, Arc<Self>) {
        Self::serve(|request, buckets| buckets.answer(request))
    }

    pub fn insert(&self, path: &str, bytes: &[u8]) {
        self.store(path, Object { bytes: bytes.to_vec(), ..Object::default() }, false);
    }

    pub fn open_uploads(&self) -> usize {
        self.uploads.lock().len()
    }

    pub fn answer(&self, request: &Request) -> Reply {
        let has = |name: &str| request.query.contains_key(name);
        match (request.method.as_str(), request.parameter("uploadId").or(request.parameter("upload_id"))) {
            ("GET", _) if has("list-type") => self.list(request),
            ("GET" | "HEAD", _) => self.get(request),
            ("PUT", None) => self.store(&request.path, Object::of(request), is_conditional(request)),
            ("PUT", Some(id)) if has("upload_id") => self.resume(request, id),
            ("PUT", Some(id)) => match self.uploads.lock().get_mut(id) {
                Some(upload) => {
                    upload.parts.insert(request.query["partNumber"].parse().unwrap(), request.body.clone());
                    Reply::new(200, "").with("etag", "\"part\"")
                }
                None => error(404, "NoSuchUpload"),
            },
            ("POST", Some(id)) => self.complete(request, id),
            ("POST", None) if has("delete") => self.delete_batch(request),
            ("POST", None) => self.begin(request),
            ("DELETE", Some(id)) => {
                self.uploads.lock().remove(id).map_or(error(404, "NoSuchUpload"), |_| Reply::new(204, ""))
            }
            ("DELETE", None) => {
                self.objects.lock().remove(&request.path).map_or(error(404, "NoSuchKey"), |_| Reply::new(204, ""))
            }
            _ => error(405, "MethodNotAllowed"),
        }
    }

    fn get(&self, request: &Request) -> Reply {
        let Some(object) = self.objects.lock().get(&request.path).cloned() else { return error(404, "NoSuchKey") };
        if !["", &object.etag()].contains(&request.header("if-match")) {
            return error(412, "PreconditionFailed");
        }
        let mut reply = Reply::ranged(request, &object.bytes);
        reply.headers.extend(object.metadata.clone());
        reply.with("etag", object.etag()).with("last-modified", "Thu, 01 Jan 2026 00:00:00 GMT")
    }

    fn store(&self, path: &str, object: Object, if_absent: bool) -> Reply {
        let mut objects = self.objects.lock();
        if if_absent && objects.contains_key(path) {
            return error(412, "PreconditionFailed");
        }
        let reply = Reply::new(200, "").with("etag", object.etag());
        objects.insert(path.to_owned(), Arc::new(object));
        reply
    }

    fn list(&self, request: &Request) -> Reply {
        let prefix = request.parameter("prefix").unwrap_or_default();
        let objects = self.objects.lock();
        let root = format!("{}/", request.path);
        let keys = objects.keys().filter_map(|path| path.strip_prefix(&root)).filter(|key| key.starts_with(prefix));
        let rolled_up =
            keys.map(|key| match key[prefix.len()..].find('/').filter(|_| request.parameter("delimiter").is_some()) {
                Some(end) => (&key[..=prefix.len() + end], true),
                None => (key, false),
            });
        let after = request.parameter("continuation-token").unwrap_or_default();
        let left: BTreeSet<(&str, bool)> = rolled_up.filter(|&(key, _)| key > after).collect();
        let mut xml = "<ListBucketResult>".to_owned();
        for (place, &(key, is_folder)) in left.iter().enumerate().take(PAGE_KEYS) {
            let name = escape(key);
            xml += &match objects.get(&format!("{root}{key}")).filter(|_| !is_folder) {
                Some(object) => format!(
                    "<Contents><Key>{name}</Key><Size>{}</Size><ETag>{}</ETag>\
                     <LastModified>2026-01-01T00:00:00Z</LastModified></Contents>",
                    object.bytes.len(),
                    object.etag()
                ),
                None => format!("<CommonPrefixes><Prefix>{name}</Prefix></CommonPrefixes>"),
            };
            if place + 1 == PAGE_KEYS && left.len() > PAGE_KEYS {
                xml += &format!("<IsTruncated>true</IsTruncated><NextContinuationToken>{name}</NextContinuationToken>");
            }
        }
        Reply::new(200, xml + "</ListBucketResult>")
    }

    fn delete_batch(&self, request: &Request) -> Reply {
        for rest in String::from_utf8_lossy(&request.body).split("<Key>").skip(1) {
            let key = unescape(rest.split_once('<').unwrap().0).unwrap();
            self.objects.lock().remove(&format!("{}/{key}", request.path));
        }
        Reply::new(200, "<DeleteResult><Deleted><Key>-</Key></Deleted></DeleteResult>")
    }

    fn begin(&self, request: &Request) -> Reply {
        let id = fastrand::u64(..).to_string();
        let upload = Upload { object: Object::of(request), if_absent: is_conditional(request), ..Upload::default() };
        self.uploads.lock().insert(id.clone(), upload);
        if request.header("x-goog-resumable") == "start" {
            let session = format!("http://{}{}?upload_id={id}", request.header("host"), request.target);
            return Reply::new(201, "").with("location", session);
        }
        Reply::new(
            200,
            format!("<InitiateMultipartUploadResult><UploadId>{id}</UploadId></InitiateMultipartUploadResult>"),
        )
    }

    fn complete(&self, request: &Request, id: &str) -> Reply {
        let mut uploads = self.uploads.lock();
        let Some(upload) = uploads.get(id) else { return error(404, "NoSuchUpload") };
        let object =
            Object { bytes: upload.parts.values().cloned().collect::<Vec<_>>().concat(), ..upload.object.clone() };
        let etag = object.etag();
        // Google's multipart uploads take no condition, so only S3's header counts.
        let stored = self.store(&request.path, object, request.header("if-none-match") == "*");
        if stored.status != 200 {
            return stored;
        }
        uploads.remove(id);
        Reply::new(200, format!("<CompleteMultipartUploadResult><ETag>{etag}</ETag></CompleteMultipartUploadResult>"))
    }

    /// A chunk of Google's resumable upload. It keeps at most 5 MiB of one, as Google may keep less than it was sent.
    fn resume(&self, request: &Request, id: &str) -> Reply {
        let mut uploads = self.uploads.lock();
        let Some(upload) = uploads.get_mut(id) else { return error(404, "NoSuchUpload") };
        let (range, size) = request.header("content-range").strip_prefix("bytes ").unwrap().split_once('/').unwrap();
        let start: usize = range.split_once('-').unwrap().0.parse().unwrap();
        let kept = &mut upload.object.bytes;
        if start > kept.len() || (size == "*" && !request.body.len().is_multiple_of(256 << 10)) {
            return error(400, "InvalidArgument");
        }
        let new = request.body.get(kept.len() - start..).unwrap_or_default();
        kept.extend_from_slice(&new[..new.len().min(5 << 20)]);
        if size.parse() != Ok(kept.len()) {
            return Reply::new(308, "").with("range", format!("bytes=0-{}", kept.len() - 1));
        }
        let upload = uploads.remove(id).unwrap();
        self.store(&request.path, upload.object, upload.if_absent)
    }
}

impl Server {
    /// A location whose S3 endpoint this is.
    pub fn s3(&self, url: &str, more: &[(&str, &str)]) -> Location {
        parse(url, &[&KEYS[..], &[("AWS_ENDPOINT_URL", &self.url)], more].concat()).unwrap()
    }

    pub fn google(&self, url: &str) -> Location {
        parse(url, &[("GOOGLE_BASE_URL", &self.url), ("GOOGLE_OAUTH_ACCESS_TOKEN", "token")]).unwrap()
    }
}
