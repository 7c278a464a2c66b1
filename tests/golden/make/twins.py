"""A twin is rows as pyarrow writes them. A case says which of them a file or a version holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import oracle
import pyarrow as pa

Case = dict[str, Any]


@dataclass
class Twin:
    name: str
    rows: pa.Table

    def __post_init__(self) -> None:
        options = pa.ipc.IpcWriteOptions(compression=pa.Codec("zstd", 19))
        with pa.ipc.new_file(f"rows/{self.name}.arrow", self.rows.schema, options=options) as writer:
            writer.write_table(self.rows.combine_chunks())

    def case(self, source: str, held: Sequence[int], filters: Sequence[str] = (), **more: Any) -> Case:
        """`source` holds the rows `held`, which the test takes as runs."""
        runs: list[list[int]] = []
        for row in held:
            if runs and runs[-1][1] == row:
                runs[-1][1] += 1
            else:
                runs.append([row, row + 1])
        rows = self.rows.take(list(held))
        passing = [{"filter": where, "rows": oracle.passing(rows, where)} for where in filters]
        return {"source": source, "twin": self.name, "runs": runs, "filters": passing, **more}
