"""Each job inside the `jobs` example, which times it. tantivy runs there too."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from case import DELETED, FILTER, INDEX, SNIPPET_QUERIES, Case, Jobs, Outcome


@contextmanager
def jobs(case: Case, example: Path, engine: str) -> Iterator[Jobs]:
    settings = vars(case) | {"shape": None, "index": INDEX, "filter": FILTER, "deleted": DELETED}
    with subprocess.Popen([example, engine], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def ask(line: str) -> Any:
            print(line, file=process.stdin, flush=True)
            if not (answer := process.stdout.readline()):
                raise RuntimeError(f"{example} has failed")
            return json.loads(answer)

        done: set[str] = set()

        def run(name: str) -> Outcome:
            if engine == "tantivy" and "index" not in {name, *done}:
                run("index")
            done.add(name)
            return Outcome(*ask(name))

        yield {name: partial(run, name) for name in ask(json.dumps(settings | {"snippet_queries": SNIPPET_QUERIES}))}
