"""A bucket on loopback that answers as S3 and Google's XML API do, and grants only some rights."""

import hashlib
import re
from urllib.parse import parse_qs, unquote, urlsplit
from xml.sax.saxutils import escape, unescape

from web_servers import Files

RIGHTS = {"read", "list", "write", "delete"}


def etag(content):
    return f'"{hashlib.md5(content).hexdigest()}"'


class Bucket(Files):
    """Keeps `server.objects`, by key, and refuses what is not among `server.rights`. It takes no upload in parts."""

    def handle_any(self):
        url = urlsplit(self.path)
        key = unquote(url.path).lstrip("/").partition("/")[2]
        query = {name: values[0] for name, values in parse_qs(url.query, keep_blank_values=True).items()}
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with self.server.lock:
            if "list-type" in query:
                self.list(query.get("prefix", ""), "delimiter" in query)
            elif self.command == "PUT":
                self.put(key, body)
            elif self.command == "DELETE":
                self.delete([key])
            elif "delete" in query:
                self.delete([unescape(key) for key in re.findall("<Key>(.*?)</Key>", body.decode())])
            else:
                self.get(key)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = handle_any

    def refuse(self, status, code):
        self.reply(status, f"<Error><Code>{code}</Code></Error>".encode())

    def allows(self, right):
        if right not in self.server.rights:
            self.refuse(403, "AccessDenied")
        return right in self.server.rights

    def get(self, key):
        content = self.server.objects.get(key)
        if not self.allows("read"):
            return
        if content is None:
            # S3 says that an object is missing only to those who could find that out by listing.
            if self.allows("list"):
                self.refuse(404, "NoSuchKey")
        elif self.headers.get("If-Match", etag(content)) != etag(content):
            self.refuse(412, "PreconditionFailed")
        else:
            self.send_range(content, {"ETag": etag(content), "Last-Modified": "Thu, 01 Jan 2026 00:00:00 GMT"})

    def put(self, key, content):
        if not self.allows("write"):
            return
        must_be_new = self.headers["If-None-Match"] == "*" or self.headers["x-goog-if-generation-match"] == "0"
        if must_be_new and key in self.server.objects:
            self.refuse(412, "PreconditionFailed")
        else:
            self.server.objects[key] = content
            self.reply(200, headers={"ETag": etag(content)})

    def delete(self, keys):
        if not self.allows("delete"):
            return
        for key in keys:
            self.server.objects.pop(key, None)
        deleted = "".join(f"<Deleted><Key>{escape(key)}</Key></Deleted>" for key in keys)
        self.reply(200, f"<DeleteResult>{deleted}</DeleteResult>".encode())

    def list(self, prefix, stops_at_folders):
        if not self.allows("list"):
            return
        entries = {}
        for key, content in sorted(self.server.objects.items()):
            if not key.startswith(prefix):
                continue
            name, slash, _ = key.removeprefix(prefix).partition("/")
            if slash and stops_at_folders:
                entries[f"{name}/"] = f"<CommonPrefixes><Prefix>{escape(prefix + name)}/</Prefix></CommonPrefixes>"
            else:
                entries[key] = (
                    f"<Contents><Key>{escape(key)}</Key><Size>{len(content)}</Size><ETag>{etag(content)}</ETag>"
                    "<LastModified>2026-01-01T00:00:00Z</LastModified></Contents>"
                )
        self.reply(200, f"<ListBucketResult>{''.join(entries.values())}</ListBucketResult>".encode())
