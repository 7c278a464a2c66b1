"""Every interface over every store, and the rights that each command needs in a bucket."""

import base64
import contextlib
import json
import os
import re
import subprocess
import threading
import time
import urllib.request
import uuid

import pyarrow.parquet as pq
import pytest
import tatami
from bucket_server import RIGHTS, Bucket
from web_servers import SECRET, Hub, serving

ROWS = 100


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TATAMI_INDEX_KEY", base64.b64encode(bytes(32)).decode())

    def run(*arguments, check=True):
        command = [os.environ["TATAMI_BIN"], *arguments]
        done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)
        assert done.returncode == 0 or not check, done.stderr
        assert SECRET not in done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def folder(tmp_path, table):
    """The same rows as a Parquet file, a tatami file and a collection."""
    folder = tmp_path / "data"
    folder.mkdir()
    rows = table.select(["id", "title", "body"]).slice(0, ROWS)
    pq.write_table(rows, folder / "a.parquet")
    tatami.write(folder / "a.tatami", rows, index="body")
    for half in [rows.slice(0, ROWS // 2), rows.slice(ROWS // 2)]:
        tatami.Collection(folder / "crawl").add(half, key="id", index="body")
    return folder


@pytest.fixture
def bucket(folder, monkeypatch):
    """`s3://bucket` and `gs://bucket`, which hold the folder."""
    with serving(folder, Bucket) as server:
        files = [file for file in folder.rglob("*") if file.is_file()]
        server.objects = {str(file.relative_to(folder)): file.read_bytes() for file in files}
        server.rights = RIGHTS
        server.lock = threading.Lock()
        for name in [name for name in os.environ if name.startswith(("AWS_", "GOOGLE_", "STORAGE_EMULATOR"))]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "id")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        monkeypatch.setenv("GOOGLE_BASE_URL", server.url)
        monkeypatch.setenv("GOOGLE_OAUTH_ACCESS_TOKEN", SECRET)
        yield server


@pytest.fixture
def url(request, folder, run, monkeypatch):
    """Makes the URL, in one kind of store, of a name in the folder."""
    if request.param in ["s3", "gs"]:
        request.getfixturevalue("bucket")
        yield f"{request.param}://bucket/{{}}".format
    elif request.param == "az":
        if "TATAMI_TEST_AZURE" not in os.environ:
            pytest.skip("run under .ci/azure-server")
        root = f"{os.environ['TATAMI_TEST_AZURE']}/{uuid.uuid4()}"
        run("cat", "data/a.parquet", "-o", f"{root}/a.parquet")
        run("convert", "data/a.parquet", f"{root}/a.tatami", "--index", "body")
        run("collection", "add", f"{root}/crawl", "data/a.parquet", "--key", "id", "--index", "body")
        yield f"{root}/{{}}".format
    else:
        with serving(folder) as site, serving(folder, Hub) as hub:
            hub.cdn = site
            monkeypatch.setenv("HF_ENDPOINT", hub.url)
            monkeypatch.setenv("HF_TOKEN", SECRET)
            forms = {
                "http": f"{site.url}/{{}}",
                "signed": f"{site.url}/signed/{{}}?X-Amz-Signature={SECRET}",
                "hf": "hf://datasets/owner/name/{}",
            }
            yield forms[request.param].format


BUCKETS = ["s3", "gs", "az"]
on_every_store = pytest.mark.parametrize("url", ["http", "signed", "hf", *BUCKETS], indirect=True)


@contextlib.contextmanager
def served(source):
    """Gives a function that asks a server of `source`."""
    command = [os.environ["TATAMI_BIN"], "serve", source, "--addr", "127.0.0.1:0", "--timeout", "60s"]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(path):
        with opener.open(address + path) as reply:
            text = reply.read().decode()
        assert SECRET not in text
        return text

    with subprocess.Popen([*command, "--max-stale", "60s"], stderr=subprocess.PIPE, text=True) as server:
        try:
            log = server.stderr.readline()
            address = re.findall(r"http://127\.0\.0\.1:\d+", log)[-1]
            yield ask
        finally:
            server.terminate()
        assert SECRET not in log + server.stderr.read()


@on_every_store
def test_every_interface_finds_what_it_finds_on_disk(url, run):
    expected = tatami.open("data/a.tatami").search("oak elm", columns=["id"])["id"].to_pylist()
    assert len(expected) == 10
    for source in [url("a.tatami"), url("crawl")]:
        printed = run("search", source, "oak elm", "--columns", "id").stdout
        assert [json.loads(line)["id"] for line in printed.splitlines()] == expected
        assert tatami.open(source).search("oak elm", columns=["id"])["id"].to_pylist() == expected
        assert tatami.sql(f"SELECT id FROM search('{source}', 'oak elm') LIMIT 10")["id"].to_pylist() == expected
        with served(source) as ask:
            assert [row["id"] for row in json.loads(ask("/search?q=oak+elm"))["results"]] == expected
            assert json.loads(ask("/stats"))["rows"] == ROWS
            assert "tatami_serving 1" in ask("/metrics")


@on_every_store
def test_every_interface_takes_an_input(url, run, tmp_path):
    source = url("a.parquet")
    run("convert", source, "command.tatami")
    tatami.convert(source, "python.tatami")
    run("sql", f"COPY (SELECT * FROM '{source}') TO 'sql.tatami'")
    for _ in range(2):
        run("collection", "add", "added", source)
    written = ["command.tatami", "python.tatami", "sql.tatami", "added"]

    (tmp_path / "pages.json").write_text(json.dumps({"name": "pages", "input": [{"pattern": source}]}))
    if SECRET in source:
        assert "no secrets" in run("sdb", "create", "root", "web", "pages.json", check=False).stderr
    else:
        run("sdb", "create", "root", "web", "pages.json")
        run("sdb", "sync", "root", "web")
        written.append("root/db/web/pages")

    for name in written:
        assert tatami.open(name).read().to_pylist() == pq.read_table("data/a.parquet").to_pylist()
    stored = [file for file in tmp_path.rglob("*") if file.is_file() and file.name != "pages.json"]
    assert not any(SECRET.encode() in file.read_bytes() for file in stored)


@pytest.mark.parametrize("url", BUCKETS, indirect=True)
def test_every_interface_writes_to_a_bucket(url, run, tmp_path):
    rows = pq.read_table("data/a.parquet")
    run("convert", url("a.parquet"), url("command.tatami"))
    tatami.write(url("python.tatami"), rows)
    run("sql", f"COPY (SELECT * FROM 'data/a.parquet') TO '{url('sql.tatami')}'")
    (tmp_path / "pages.json").write_text(json.dumps({"name": "pages", "input": [{"pattern": url("*.parquet")}]}))
    run("sdb", "create", url("root"), "web", "pages.json")
    run("sdb", "sync", url("root"), "web")
    for name in ["command.tatami", "python.tatami", "sql.tatami", "root/db/web/pages"]:
        assert tatami.open(url(name)).read().to_pylist() == rows.to_pylist()
    assert "already exists" in run("convert", "data/a.parquet", url("sql.tatami"), check=False).stderr


@pytest.mark.parametrize("url", ["http", "hf"], indirect=True)
def test_a_store_that_can_only_be_read_says_so(url, run):
    for arguments in [
        ["convert", "data/a.parquet", url("b.tatami")],
        ["cat", "data/a.parquet", "-o", url("b.csv")],
        ["index", url("a.tatami"), "--index", "title"],
        ["collection", "add", url("crawl"), "data/a.parquet"],
        ["collection", "add", url("new"), "data/a.parquet"],
        ["collection", "delete", url("crawl"), "--where", "id = 1"],
        ["collection", "vacuum", url("crawl"), "--older-than", "0s"],
    ]:
        assert "can only be read" in run(*arguments, check=False).stderr, arguments


@pytest.mark.parametrize("url", ["http", "hf", *BUCKETS], indirect=True)
def test_a_server_follows_a_remote_collection(url, run):
    is_bucket = url("").startswith(tuple(BUCKETS))
    with served(url("crawl")) as ask:
        run("collection", "delete", url("crawl") if is_bucket else "data/crawl", "--where", "id < 10")
        deadline = time.monotonic() + 60
        while json.loads(ask("/rows?k=1"))["results"][0]["id"] != 10:
            assert time.monotonic() < deadline
            time.sleep(0.2)


@pytest.mark.parametrize("url", BUCKETS, indirect=True)
def test_partitions_and_a_shuffled_scan_in_a_bucket(url, run):
    query = "SELECT id, title || '/ ../%é' AS key FROM 'data/a.parquet'"
    run("sql", query, "--partition-by", "key", "--shards", "2", "--format", "parquet", "-o", url("parts"))
    assert sorted(run("cat", url("parts")).stdout.splitlines()) == sorted(run("sql", query).stdout.splitlines())
    assert list(tatami.open(url("a.tatami")).shuffled(10)) == list(tatami.open("data/a.tatami").shuffled(10))


def test_a_failed_export_leaves_nothing_in_a_bucket(bucket, run, tmp_path):
    before = set(bucket.objects)
    # A cell of a spreadsheet cannot hold the last row.
    rows = [{"id": n, "text": "x" * (40_000 if n == 99 else 1)} for n in range(100)]
    (tmp_path / "rows.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    done = run("cat", "rows.jsonl", "--shards", "50", "--format", "xlsx", "-o", "s3://bucket/parts", check=False)
    assert "32,767" in done.stderr or "32767" in done.stderr
    assert set(bucket.objects) == before


# The table of permissions in the manual.
NEEDS = [
    ("cat s3://bucket/a.parquet", "read"),
    ("search s3://bucket/a.tatami oak", "read"),
    ("inspect s3://bucket/a.tatami", "read"),
    ("collection add local s3://bucket/a.parquet", "read"),
    ("cat s3://bucket/*.parquet", "read list"),
    ("search s3://bucket/crawl oak", "read list"),
    ("collection log s3://bucket/crawl", "read list"),
    ("convert s3://bucket/a.parquet s3://bucket/b.tatami", "read write"),
    ("convert s3://bucket/a.parquet s3://bucket/a.tatami --force", "read write"),
    ("cat s3://bucket/a.tatami -o s3://bucket/b.csv", "read write"),
    ("sql --file copy.sql", "read write"),
    ("index s3://bucket/a.tatami --index title", "read write"),
    ("cat s3://bucket/a.tatami -o s3://bucket/shards --format parquet --shard-size 1MB", "read list write"),
    ("collection add s3://bucket/new data/a.parquet", "read list write delete"),
    ("collection delete s3://bucket/crawl --where id=1 --purge", "read list write delete"),
    ("collection vacuum s3://bucket/crawl --older-than 0s", "read list write delete"),
]
S3_NAMES = {"read": "s3:GetObject", "list": "s3:ListBucket", "write": "s3:PutObject", "delete": "s3:DeleteObject"}


@pytest.mark.parametrize(("command", "rights"), NEEDS)
def test_the_documented_rights_are_enough_and_a_missing_one_is_named(bucket, run, tmp_path, command, rights):
    (tmp_path / "copy.sql").write_text("COPY (SELECT * FROM 's3://bucket/a.tatami') TO 's3://bucket/b.parquet'")
    objects = bucket.objects
    for missing in [*rights.split(), None]:
        bucket.objects = dict(objects)
        bucket.rights = set(rights.split()) - {missing}
        done = run(*command.split(), check=missing is None)
        assert done.returncode == 0 or S3_NAMES[missing] in done.stderr, (missing, done.stderr)
