"""Compares `--extract main` with other extractors: the mean word F1 of a page, and pages for a second of processor time.

The pages are a split, `dev` or `test`, of Murrough Foley's Web Content Extraction Benchmark (CC BY 4.0):
https://github.com/Murrough-Foley/web-content-extraction-benchmark. Tune on `dev`, and keep `test` for the result.
It needs `pip install trafilatura resiliparse`.
"""

import argparse
import gzip
import json
import os
import re
import statistics
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import trafilatura
from resiliparse.extract.html2text import extract_plain_text

Texts = Sequence[str | None]


def word_f1(found: str | None, truth: str) -> float:
    found_words = Counter(re.findall(r"\w+", (found or "").lower()))
    true_words = Counter(re.findall(r"\w+", truth.lower()))
    words = found_words.total() + true_words.total()
    return 2 * (found_words & true_words).total() / words if words else 1.0


def warc_record(url: str, page: bytes) -> bytes:
    response = b"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\n\r\n" + page
    headers = [
        "WARC/1.1",
        "WARC-Type: response",
        f"WARC-Target-URI: {url}",
        "Content-Type: application/http",
        f"Content-Length: {len(response)}",
    ]
    return "\r\n".join(headers).encode() + b"\r\n\r\n" + response + b"\r\n\r\n"


def processor_seconds() -> float:
    """Of this process and of the commands that it has run."""
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system


def run_tatami(binary: str, archive: Path, columns: str, extract: str) -> Texts:
    command = [binary, "cat", str(archive), "--columns", columns, "--extract", extract, "--threads", "1"]
    return [json.loads(line)["text"] for line in subprocess.check_output(command).splitlines()]


def run_peer(binary: str, library: str, files: list[Path]) -> Texts:
    output = subprocess.check_output([binary, library, *map(str, files)], stderr=subprocess.DEVNULL)
    return [json.loads(line) for line in output.splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", type=Path, help="the benchmark's folder dev or test")
    parser.add_argument("--tatami", default="tatami", help="the command")
    parser.add_argument("--peers", help="the program of bench/html, to run Rust's libraries too")
    arguments = parser.parse_args()

    label_files = sorted(arguments.split.glob("ground-truth/*.json"))
    labels = [json.loads(file.read_bytes()) for file in label_files]
    pages = [gzip.decompress((arguments.split / "html" / f"{file.stem}.html.gz").read_bytes()) for file in label_files]
    markup = [page.decode(errors="replace") for page in pages]
    truths = [label["ground_truth"].get("main_content") or "" for label in labels]

    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder, "pages.warc")
        archive.write_bytes(
            b"".join(warc_record(label["url"], page) for label, page in zip(labels, pages, strict=True))
        )
        extractors: dict[str, Callable[[], Texts]] = {
            "tatami, main": partial(run_tatami, arguments.tatami, archive, "text", "main"),
            "tatami, all": partial(run_tatami, arguments.tatami, archive, "text", "all"),
            "tatami, all and language": partial(run_tatami, arguments.tatami, archive, "text,language", "all"),
            "trafilatura": lambda: [trafilatura.extract(html) for html in markup],
            "resiliparse": lambda: [extract_plain_text(html, main_content=True) for html in markup],
        }
        if arguments.peers:
            files = [Path(folder, f"{number}.html") for number in range(len(pages))]
            for file, page in zip(files, pages, strict=True):
                file.write_bytes(page)
            for library in ["rs-trafilatura", "dom_smoothie", "html5ever-tokenizer"]:
                extractors[library] = partial(run_peer, arguments.peers, library, files)

        for name, extract in extractors.items():
            start = processor_seconds()
            texts = extract()
            speed = len(pages) / (processor_seconds() - start)
            f1 = statistics.fmean(word_f1(text, truth) for text, truth in zip(texts, truths, strict=True))
            print(f"{name:26} F1 {f1:.3f} {speed:6.0f} pages/s", flush=True)


if __name__ == "__main__":
    main()
