"""A dataset as a Ray Data source."""

import functools
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.dataset as ds
import ray.data
from ray.data.block import BlockMetadata
from ray.data.expressions import Expr

from .._dataset import Dataset
from .._options import PathLike
from .._pushdown import sql
from .._pushdown.arrow import translate
from ._worker import dataset_of, opened, ticket_for

_SAMPLE_ROWS = 100


def read(
    source: PathLike | Dataset,
    columns: Sequence[str] | None = None,
    where: str | None = None,
    *,
    override_num_blocks: int | None = None,
) -> ray.data.Dataset:
    """The rows that pass `where`. Later `select_columns` and `filter(expr=...)` calls are pushed down too."""
    datasource = TatamiDatasource(opened(source), columns, where)
    rows: ray.data.Dataset = ray.data.read_datasource(datasource, override_num_blocks=override_num_blocks)
    return rows


class TatamiDatasource(ray.data.Datasource):
    def __init__(self, dataset: Dataset, columns: Sequence[str] | None, where: str | None) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._ticket, self._rows, self._where = ticket_for(dataset), len(dataset), where
        self._schema = dataset.scan(columns, where, limit=0).schema
        self._projection_map = None
        sample = dataset.read(columns, limit=_SAMPLE_ROWS)
        self._row_bytes = {name: sample[name].nbytes / max(len(sample), 1) for name in sample.column_names}

    def supports_projection_pushdown(self) -> bool:
        return True

    def supports_predicate_pushdown(self) -> bool:
        return True

    def apply_predicate(self, predicate_expr: Expr) -> ray.data.Datasource:
        try:
            predicate_expr.to_pyarrow()
        except (TypeError, ValueError):  # it calls Python, so Ray keeps its own filter
            return self
        return super().apply_predicate(predicate_expr)

    def estimate_inmemory_data_size(self) -> int:
        return int(self._rows * sum(self._row_bytes[name] for name in self._names()))

    def get_read_tasks(
        self, parallelism: int, per_task_row_limit: int | None = None, data_context: object = None
    ) -> list[ray.data.ReadTask]:
        world = max(1, min(parallelism, self._rows))
        kept = None if self._predicate_expr is None else self._predicate_expr.to_pyarrow()
        schema = self._schema.empty_table().select(self._names()).schema

        def task(rank: int) -> ray.data.ReadTask:
            rows = self._rows // world + (rank < self._rows % world)
            metadata = BlockMetadata(
                num_rows=rows if self._where is None and kept is None else None,
                size_bytes=self.estimate_inmemory_data_size() // world,
                exec_stats=None,
            )
            blocks = functools.partial(
                _blocks, self._ticket, self._schema, schema.names, self._where, kept, (rank, world)
            )
            return ray.data.ReadTask(blocks, metadata, schema, per_task_row_limit)

        return [task(rank) for rank in range(world)]

    def _names(self) -> list[str]:
        projected = self._get_data_columns()
        return self._schema.names if projected is None else projected


def _blocks(
    ticket: bytes,
    visible: pa.Schema,
    names: list[str],
    where: str | None,
    kept: ds.Expression | None,
    shard: tuple[int, int],
) -> Iterator[pa.Table]:
    pushed = translate(kept, visible)
    needed = visible.names if pushed.columns is None else list(dict.fromkeys([*names, *pushed.columns]))
    where = sql.within_limits(sql.all_of([where and f"({where}\n)", pushed.where])) or where
    for batch in dataset_of(ticket).scan(needed, where, shard=shard):
        block = pa.Table.from_batches([batch])
        block = block if kept is None else block.filter(kept)
        # Ray's count() asks for no column, and a table with none loses its rows on the way.
        yield block.select(names) if names else pa.table({"_placeholder": pa.nulls(len(block))})
