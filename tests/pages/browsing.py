"""What the tests of both pages do: run the command, serve a source, and check what every page must keep to."""

import json
import os
import re
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Page, expect

TATAMI = Path(os.environ["TATAMI_BIN"])
MARKUP = '"><img src=x onerror="window.ran=1"></title></style><script>window.ran=1</script>&lt;<mark>'
ODD_COLUMN = '<b id="ran">a,\'b</b>'
LARGE_ID = 2**63 - 1
PHONE = {"width": 390, "height": 800}


def tatami(*arguments: object) -> str:
    return subprocess.run([TATAMI, *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True).stdout


def convert(path: Path, rows: Iterable[dict[str, object]], *flags: str) -> Path:
    """Writes `rows` as the file `path`, in place of any that is there."""
    command = [TATAMI, "convert", "-", path, "--force", *flags]
    subprocess.run(command, check=True, text=True, input=as_lines(rows))
    return path


def add(collection: Path, rows: Iterable[dict[str, object]], *flags: str) -> Path:
    subprocess.run([TATAMI, "collection", "add", collection, "-", *flags], check=True, text=True, input=as_lines(rows))
    return collection


def as_lines(rows: Iterable[dict[str, object]]) -> str:
    return "".join(f"{json.dumps(row)}\n" for row in rows)


@contextmanager
def serving(source: Path, **variables: str) -> Iterator[str]:
    environment = {name: value for name, value in os.environ.items() if name != "TATAMI_TOKEN"} | variables
    command = [TATAMI, "serve", source, "--addr", "127.0.0.1:0", "--timeout", "20s", "--max-stale", "60s"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
        try:
            yield next(found[0] for line in server.stderr if (found := re.search(r"http://127\.0\.0\.1:\d+/", line)))
        finally:
            server.terminate()
    assert server.returncode == 0


@contextmanager
def changing(page: Page, url: str) -> Iterator[None]:
    """Waits afterwards until the server at `url` has moved on to what the block made of its source."""

    def fingerprint() -> str:
        return page.request.get(f"{url}stats").json()["fingerprint"]

    before = fingerprint()
    yield
    for _ in range(400):
        if fingerprint() != before:
            return
        page.wait_for_timeout(50)
    raise AssertionError("the server never saw the change")


def assert_inert(page: Page) -> None:
    assert page.evaluate("window.ran") is None
    expect(page.locator("#ran, img[src=x], body script, body i, a[href^='javascript' i]")).to_have_count(0)


def assert_fits_a_phone(page: Page) -> None:
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def report(page: Page, source: Path, *flags: str) -> None:
    path = source.with_suffix(".html")
    tatami("inspect", source, "--html", path, "--force", *flags)
    page.goto(path.as_uri())
