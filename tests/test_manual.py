"""Runs the manual's examples, page by page, and checks its links and its list of flags.

Every `sh`, `python` and `sql` block runs, in order, in a folder of sample files. One marked `no-run` needs a bucket,
a cluster or a compiler, or never ends.
"""

import datetime as dt
import json
import os
import re
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from toy_model import serving_toy_model

ROOT = Path(__file__).parents[1]
BINARY = Path(os.environ["TATAMI_BIN"])
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(sh|python|sql)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
REAL_SITE = Path("/usr/share/doc/sqlite3")
TEXTS = ["A write ahead log, then a checkpoint.", "A zone map skips pages.", "Block max pruning skips postings."]


def sample_pages():
    hosts = ["docs.example", "docs.example", "spam.example"]
    return pa.Table.from_pylist(
        [
            {
                "url": f"https://{hosts[n % 3]}/{n}",
                "host": hosts[n % 3],
                "lang": ["en", "de"][n % 2],
                "status": 404 if n % 50 == 0 else 200,
                "fetched_at": dt.datetime(2026, 2, 20, tzinfo=dt.timezone.utc) + dt.timedelta(hours=n),
                "title": f"Page {n}",
                "markdown": f"{TEXTS[n % 3]} {n * 7919}",
            }
            for n in range(1000)
        ]
    )


def run(command, folder):
    path = f"{BINARY.parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, check=False)
    assert done.returncode == 0, f"{command[-1]}\n{done.stderr.decode()}"
    return done.stdout.decode()


@pytest.fixture
def real_site():
    """SQLite's web site, from Debian's package of it, on loopback."""
    if not (REAL_SITE / "index.html").exists() or not shutil.which("wget"):
        pytest.skip("it needs the packages sqlite3-doc and wget")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=REAL_SITE)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture
def embedder():
    with serving_toy_model() as endpoint:
        yield endpoint.url


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch, request):
    text = page.read_text()
    if page.name == "guide.md":
        # It starts from nothing, but for a site to crawl and a model.
        monkeypatch.setenv("SITE", request.getfixturevalue("real_site"))
        monkeypatch.setenv("TATAMI_EMBEDDER", request.getfixturevalue("embedder"))
    else:
        pq.write_table(sample_pages(), tmp_path / "web.parquet")
    # A page that does not make the file itself assumes the one from the guide.
    if not re.search(r"convert \S+ web\.tatami", text):
        run([BINARY, "convert", "web.parquet", "web.tatami", "--index", "title^3,markdown"], tmp_path)
    script = ""
    for language, code in BLOCK.findall(text):
        if language == "python":
            script += code
        else:
            run(["bash", "-euo", "pipefail", "-c", code] if language == "sh" else [BINARY, "sql", "--", code], tmp_path)
    run([sys.executable, "-c", script], tmp_path)
    if page.name == "guide.md":
        assert_is_a_clean_training_set(tmp_path)


def assert_is_a_clean_training_set(folder):
    shards = sorted((folder / "train").iterdir())
    rows = [json.loads(line) for shard in shards for line in shard.read_bytes().splitlines()]
    leaked = set(pq.read_table(folder / "leaks.parquet")["url"].to_pylist())
    assert len(shards) == 64 and len(rows) > 300 and leaked
    assert len({row["text"] for row in rows}) == len(rows)
    assert all(row["lang"] == "en" and row["url"] not in leaked for row in rows)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_every_flag_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    flags = set(
        re.findall(r"^complete .* -l ([a-z0-9-]+) -d", run([BINARY, "completions", "fish"], ROOT), re.MULTILINE)
    )
    assert len(flags) > 40
    assert [flag for flag in sorted(flags - {"version"}) if not re.search(rf"-{flag}\b", manual)] == []


@pytest.mark.parametrize(
    ("name", "flags", "typed", "completed"), [("tatami", "", "conv", "convert"), ("sdb", "--sdb", "sy", "sync")]
)
def test_bash_completes_a_command(name, flags, typed, completed):
    script = f"""source <(tatami completions bash {flags})
        COMP_WORDS=({name} {typed}) COMP_CWORD=1; _{name} {name} {typed} {name}; echo "${{COMPREPLY[*]}}" """
    assert run(["bash", "-c", script], ROOT).split() == [completed]
