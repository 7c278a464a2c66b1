"""Writes a new set of golden files with the installed tatami: python tests/golden/make NEW_FOLDER"""

import json
import os
import sys
import tempfile
from pathlib import Path

import commits
import files


def main(folder: Path) -> None:
    if folder.exists():
        sys.exit(f"{folder} exists, and released files are never written again: name a new folder")
    for name in ("rows", "files", "inputs"):
        (folder / name).mkdir(parents=True)
    os.chdir(folder)
    os.environ.pop(commits.KEY_VARIABLE, None)
    with tempfile.TemporaryDirectory() as scratch:
        cases = [*files.cases(), *commits.cases(Path(scratch))]
    Path("expected.jsonl").write_text("".join(json.dumps(case, ensure_ascii=False) + "\n" for case in cases), "utf-8")


main(Path(sys.argv[1]))
