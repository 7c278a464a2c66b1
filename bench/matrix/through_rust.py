"""Each job inside the `jobs` example, which times it. tantivy runs there too."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from case import CHUNK, DELETED, FEW, FILTER, LOADER_BATCHES, NEAR_DUPLICATE, Case, Jobs, Outcome


@contextmanager
def jobs(case: Case, example: Path, engine: str) -> Iterator[Jobs]:
    settings = vars(case) | {
        "shape": None,
        "folder": str(case.folder),
        "index": case.shape.index,
        "filter": FILTER,
        "deleted": DELETED,
        "few": FEW,
        "near_duplicate": NEAR_DUPLICATE,
        "chunk": CHUNK,
        "loader_batches": LOADER_BATCHES,
    }
    with subprocess.Popen([example, engine], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def ask(line: str) -> Any:
            print(line, file=process.stdin, flush=True)
            if not (answer := process.stdout.readline()):
                raise RuntimeError(f"{example} has failed")
            return json.loads(answer)

        def run(name: str) -> Outcome:
            if engine == "tantivy" and name != "index" and not Path(case.input("tantivy")).exists():
                ask("index")
            return Outcome(*ask(name))

        yield {name: partial(run, name) for name in ask(json.dumps(settings))}
