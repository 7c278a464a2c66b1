"""The command and the package over `http://`, `https://`, `hf://` and `az://`."""

import functools
import gzip
import json
import os
import pickle
import random
import subprocess
import uuid
from http.server import SimpleHTTPRequestHandler

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tatami
from web_servers import SECRET, Files, Hub, serving

SIGNED = f"?X-Amz-Expires=60&X-Amz-Signature={SECRET}"


@pytest.fixture
def site(tmp_path):
    (tmp_path / "site").mkdir()
    with serving(tmp_path / "site") as server:
        yield server


@pytest.fixture
def run(tmp_path):
    def run(*arguments, fails=False):
        command = [os.environ["TATAMI_BIN"], *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False, timeout=120)
        assert (done.returncode != 0) == fails, done.stderr
        assert SECRET not in (done.stdout + done.stderr).lower()
        return done.stderr if fails else done.stdout

    return run


def rows(output):
    return [json.loads(line) for line in output.splitlines()]


def warc(count):
    def record(number):
        page = f"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n<title>Page {number}</title><p>word{number}"
        head = (
            f"WARC/1.1\r\nWARC-Type: response\r\nWARC-Target-URI: https://a.example/{number}\r\n"
            "WARC-Date: 2026-01-01T00:00:00Z\r\nContent-Type: application/http; msgtype=response\r\n"
        )
        return gzip.compress(f"{head}Content-Length: {len(page)}\r\n\r\n{page}\r\n\r\n".encode())

    return b"".join(map(record, range(count)))


def fill(path, table):
    collection = tatami.Collection(path)
    for start in range(0, len(table), 200):
        collection.add(table.slice(start, 200), key="id", index="body")
    collection.delete("id < 10")
    return collection


def test_an_archive_converts_from_a_server_with_or_without_ranges(site, run):
    (site.folder / "x.warc.gz").write_bytes(warc(50))
    expected = run("cat", site.folder / "x.warc.gz", "--columns", "url,title,text")
    with serving(site.folder, functools.partial(SimpleHTTPRequestHandler, directory=site.folder)) as plain:
        for url in [f"{site.url}/signed/x.warc.gz{SIGNED}", f"{plain.url}/x.warc.gz"]:
            run("convert", url, "pages.tatami", "--force")
            assert run("cat", "pages.tatami", "--columns", "url,title,text") == expected


def test_https_needs_a_certificate_that_is_trusted(site, run, tmp_path, monkeypatch):
    certificate = (tmp_path / "certificate.pem", tmp_path / "key.pem")
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    options = ["-addext", "basicConstraints=CA:false", "-out", certificate[0], "-keyout", certificate[1]]
    subprocess.run([*make.split(), *options], check=True, capture_output=True)
    (site.folder / "a.csv").write_text("n\n1\n")
    with serving(site.folder, certificate=certificate) as secure:
        assert "certificate" in run("cat", f"{secure.url}/a.csv", fails=True)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate[0]))
        assert rows(run("cat", f"{secure.url}/a.csv")) == [{"n": 1}]


def test_a_search_reads_a_small_part_of_a_file(site, run):
    rng = random.Random(1)
    texts = [f"word{number} {rng.randbytes(300).hex()}" for number in range(10_000)]
    table = pa.table({"title": [text.split()[0] for text in texts], "text": texts})
    tatami.write(site.folder / "a.tatami", table, index="title")
    assert run("search", f"{site.url}/signed/a.tatami{SIGNED}", "word7") == run("search", "site/a.tatami", "word7")
    assert site.bytes_sent < (site.folder / "a.tatami").stat().st_size / 5


def test_a_collection_is_read_without_a_listing(site, run, table):
    local = fill(site.folder / "crawl.v1", table)
    with serving(site.folder, functools.partial(SimpleHTTPRequestHandler, directory=site.folder)) as plain:
        for url in [f"{site.url}/signed/crawl.v1{SIGNED}", f"{plain.url}/crawl.v1", f"{plain.url}/crawl.v1/"]:
            remote = tatami.open(url)
            assert remote.version == local.open().version
            assert remote.search("oak elm", columns=["id"]) == local.open().search("oak elm", columns=["id"])
            assert len(tatami.open(url, at=2)) == 400
            assert rows(run("sql", f"SELECT count(*) AS n FROM '{url}'")) == [{"n": 990}]
            assert run("collection", "log", url) == run("collection", "log", local.path)
            assert "can only be read" in run("collection", "delete", url, "--where", "id = 20", fails=True)


def test_a_re_signed_url_is_the_same_input_and_another_parameter_is_another(site, run, tmp_path):
    for name in "ab":
        (site.folder / f"{name}.md").write_text(f"# {name}")
    for signature in [SIGNED, f"{SIGNED}-again"]:
        run("collection", "add", "c", *[f"{site.url}/signed/get.md{signature}&file={name}.md" for name in "ab"])
    paths = [row["path"] for row in rows(run("cat", "c"))]
    assert paths == [f"{site.url}/signed/get.md?file={name}.md" for name in "ab"]


def test_a_signature_is_never_shown(site, run, table):
    (site.folder / "bad.jsonl").write_text('{"a": 1}\n{"a"')
    tatami.write(site.folder / "a.tatami", table)
    stored, bad, missing = (f"{site.url}/signed/{name}{SIGNED}" for name in ["a.tatami", "bad.jsonl", "missing.csv"])
    assert rows(run("cat", stored, "--columns", "_file", "--limit", 1)) == [{"_file": f"{site.url}/signed/a.tatami"}]
    run("inspect", stored)
    run("inspect", stored, "--html", "-")
    run("sql", f"EXPLAIN ANALYZE SELECT id FROM '{stored}'")
    run("convert", bad, "out.tatami", "--rejects", "rejects.jsonl")
    assert SECRET not in (site.folder.parent / "rejects.jsonl").read_text()
    for arguments in [
        ["cat", bad],
        ["cat", missing],
        ["cat", stored, "--at", 1],
        ["search", stored, "oak"],
        ["index", stored],
        ["convert", stored, bad],
        ["search", "site/a.tatami", "oak", "-k", stored],
        ["sql", f"SELECT nothing FROM '{stored}'"],
        ["sql", f"SELECT FROM '{stored}' '{stored}' ,,"],
        ["sql", f"SELECT * FROM search('{missing}', 'oak')"],
    ]:
        run(*arguments, fails=True)

    dataset = tatami.open(stored)
    assert SECRET not in repr([dataset, dataset.source, dataset.files, tatami.Collection(stored)])
    assert pickle.loads(pickle.dumps(dataset)).read(["id"]) == table.select(["id"])


def test_a_refusal_that_quotes_the_signature_is_shown_without_it(tmp_path, run):
    class Quoting(Files):
        def answer(self, path, query):
            message = f"{query['X-Amz-Signature']} in {self.path} is wrong"
            self.reply(403, f"<Error><Code>Denied</Code><Message>{message}</Message></Error>".encode())

    with serving(tmp_path, Quoting) as server:
        assert "is wrong" in run("cat", f"{server.url}/a.csv{SIGNED}%2B", fails=True)


def test_a_page_in_place_of_a_table_is_refused(site, run):
    (site.folder / "a.csv").write_text("\n<!DOCTYPE html>\n<p>Sign in\n")
    assert "web page" in run("cat", f"{site.url}/a.csv", fails=True)
    assert rows(run("cat", f"{site.url}/a.csv", "--input-format", "csv")) == [{"<!DOCTYPE html>": "<p>Sign in"}]


def test_a_data_set_on_the_hub_is_added_once(site, run, table, monkeypatch):
    (site.folder / "sample").mkdir()
    for number in range(3):
        pq.write_table(table.slice(number * 100, 100), site.folder / f"sample/{number}.parquet")
    fill(site.folder / "crawl", table)
    with serving(site.folder, Hub) as hub:
        hub.cdn = site
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("HF_TOKEN", SECRET)
        pattern = "hf://datasets/owner/name/sample/*.parquet"
        run("collection", "add", "c", pattern, "--index", "body")
        assert sum("/resolve/" in path for path, _ in hub.requests) == 3

        (site.folder / "README.md").write_text("An unrelated commit.")
        hub.requests.clear()
        run("collection", "add", "c", pattern, "--index", "body")
        assert len(hub.requests) == 2
        assert [row["id"] for row in rows(run("cat", "c", "--columns", "id"))] == list(range(300))

        assert tatami.sql(f"SELECT count(*) AS n FROM '{pattern}'").to_pylist() == [{"n": 300}]
        search = ["oak", "--columns", "id"]
        assert run("search", "hf://datasets/owner/name/crawl", *search) == run("search", "site/crawl", *search)
    assert not any("authorization" in map(str.lower, headers) for _, headers in site.requests)


@pytest.mark.skipif("TATAMI_TEST_AZURE" not in os.environ, reason="run under .ci/azure-server")
def test_a_collection_lives_on_azure(run, table):
    url = f"{os.environ['TATAMI_TEST_AZURE']}/{uuid.uuid4()}"
    collection = fill(url, table)
    collection.delete("id = 10", purge=True)
    run("collection", "vacuum", url, "--older-than", "0s")
    assert sorted(collection.open().read(["id"])["id"].to_pylist()) == list(range(11, 1000))
