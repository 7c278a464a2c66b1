"""A web server and a Hugging Face Hub on loopback, both over a folder."""

import contextlib
import hashlib
import json
import re
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

SECRET = "s3cr3t"


class Files(BaseHTTPRequestHandler):
    """Serves `server.folder` by ranges. Beneath `/signed`, it wants a signature."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.server.requests.append((self.path, dict(self.headers)))
        url = urlsplit(self.path)
        self.answer(unquote(url.path), {name: values[0] for name, values in parse_qs(url.query).items()})

    def answer(self, path, query):
        if path.startswith("/signed/") and not query.get("X-Amz-Signature", "").startswith(SECRET):
            return self.reply(403)
        file = self.server.folder / query.get("file", path.removeprefix("/signed").lstrip("/"))
        if not file.is_file():
            return self.reply(403 if file.is_dir() else 404)
        content = file.read_bytes()
        return self.send_range(content, {"ETag": f'"{hashlib.sha256(content).hexdigest()}"'})

    def send_range(self, content, headers):
        asked = re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers.get("Range", ""))
        if not asked:
            return self.reply(200, content, headers)
        first, last = asked.groups()
        start = int(first) if first else max(0, len(content) - int(last))
        part = content[start : int(last) + 1] if first and last else content[start:]
        headers["Content-Range"] = f"bytes {start}-{start + len(part) - 1}/{len(content)}"
        return self.reply(206 if part else 416, part, headers)

    def reply(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.server.bytes_sent += len(body)
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class Hub(Files):
    """Serves `server.folder` as the private data set `owner/name`, whose files `server.cdn` sends."""

    def answer(self, path, query):
        if self.headers.get("Authorization") != f"Bearer {SECRET}":
            return self.reply(401, headers={"X-Error-Code": "RepoNotFound"})
        folder = self.server.folder
        hashes = {file: hashlib.sha1(file.read_bytes()).hexdigest() for file in folder.rglob("*") if file.is_file()}
        commit = hashlib.sha1(repr(sorted(hashes.items())).encode()).hexdigest()
        action, revision, name = re.fullmatch(r"(?:/api)?/datasets/owner/name/(\w+)/(\w+)/?(.*)", path).groups()
        if action == "revision":
            return self.reply(200, json.dumps({"sha": commit}).encode())
        if revision != commit:
            return self.reply(404, headers={"X-Error-Code": "RevisionNotFound"})
        if action == "resolve":
            return self.reply(
                302, headers={"Location": f"{self.server.cdn.url}/signed/{name}?X-Amz-Signature={SECRET}"}
            )
        if not (folder / name).is_dir():
            return self.reply(404, headers={"X-Error-Code": "EntryNotFound"})
        items = [
            {
                "type": "file" if item in hashes else "directory",
                "path": str(item.relative_to(folder)),
                "size": item.stat().st_size,
                "oid": hashes.get(item, "tree"),
            }
            for item in (folder / name).glob("**/*" if "recursive" in query else "*")
        ]
        return self.reply(200, json.dumps(items).encode())


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *_):
        """A client may hang up once it has seen the headers."""


@contextlib.contextmanager
def serving(folder, handler=Files, certificate=None):
    with Server(("127.0.0.1", 0), handler) as server:
        server.folder = folder
        server.requests = []
        server.bytes_sent = 0
        server.url = f"{'https' if certificate else 'http'}://127.0.0.1:{server.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
