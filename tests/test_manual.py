"""Runs the manual's examples, page by page, and checks its links and its list of flags.

Every `sh`, `python` and `sql` block runs, in order, in a folder of sample files. One marked `no-run` needs a bucket,
a cluster or a compiler, or never ends.
"""

import datetime as dt
import os
import re
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

ROOT = Path(__file__).parents[1]
BINARY = Path(os.environ["TATAMI_BIN"])
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(sh|python|sql)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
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


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    text = page.read_text()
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
