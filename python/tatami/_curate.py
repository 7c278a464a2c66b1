"""Removing duplicates, and finding overlap with other texts."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, cast

import pyarrow as pa

from . import _native
from ._collection import Collection
from ._dataset import Dataset, open
from ._options import InputOptions, Inputs, PathLike, ResourceOptions, names_of
from ._streams import ArrowStream, stream_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

Source: TypeAlias = PathLike | Dataset | Collection


class DedupeOptions(ResourceOptions, total=False):
    #: The least Jaccard similarity of two rows' sets of word 5-grams. Without it, values must be equal.
    near: float | None
    #: "first", "longest", "max:COL" or "min:COL"
    keep: str | None
    #: An earlier source with the same column. Rows that repeat its rows go too.
    against: Source | None
    #: Where to write the rows that stay, with the next five as in `Dataset.export`.
    output: PathLike | None
    format: str | None
    shard_size: int | str | None
    shards: int | None
    partition_by: str | Sequence[str] | None
    force: bool | None
    #: A column of a collection, to be null in a row that stays, and else the kept row's key.
    mark: str | None
    delete: bool | None


class OverlapOptions(ResourceOptions, InputOptions, total=False):
    #: The source's column: by default "text", or else the one with the most text.
    in_: str | None
    #: How many words in a row must be shared: 13 by default.
    ngram: int | None
    #: Ignores the n-grams that more than this many rows of the source hold.
    ignore_common: int | None
    #: Makes `_snippet` plain text, not HTML.
    plain: bool | None


class Cluster(NamedTuple):
    #: How many rows go.
    duplicates: int
    #: The `_row` that the one which stays had when it was read.
    row: int
    #: Whether that row is of the earlier source.
    against: bool
    key: str | None
    #: The start of its text.
    text: str


class Deduped(NamedTuple):
    rows: int
    #: The rows that were left out, marked or deleted.
    duplicates: int
    clusters: int
    #: The few clusters with the most duplicates.
    largest: list[Cluster]
    #: The collection's version after a mark or a delete.
    version: int | None


def dedupe(source: Source, column: str, **options: Unpack[DedupeOptions]) -> Deduped:
    """Keeps one row of each cluster of equal or similar rows. Give one of `output`, `mark` and `delete`.

    A mark or a delete is one commit, on the collection's latest version.
    """
    return dedupe_with(None, source, column, options)


def dedupe_with(workers: object, source: Source, column: str, options: Mapping[str, Any]) -> Deduped:
    """The same, with `workers` to read the rows."""
    dataset, rest = _opened(source, options)
    against = rest.pop("against", None)
    earlier = None if against is None else _opened(against, rest)[0]._native
    if rest.get("output") is not None:
        rest["output"] = os.fspath(rest["output"])
    if isinstance(rest.get("partition_by"), str):
        rest["partition_by"] = [rest["partition_by"]]
    summary = json.loads(_native.dedupe(dataset._native, column, earlier, workers, rest))
    return Deduped(**{**summary, "largest": [Cluster(**cluster) for cluster in summary["largest"]]})


def overlap(source: Source, inputs: Inputs | ArrowStream, column: str, **options: Unpack[OverlapOptions]) -> pa.Table:
    """A row for each pair of a row of `inputs` and a row of `source` that share an n-gram of words.

    `inputs` are files in any format, or any Arrow stream, and `column` holds their texts. The result has `_query` (the
    input's row), `_row`, the source's key if it has one, `share` (of the input row's n-grams) and `_snippet`.
    """
    dataset, rest = _opened(source, options)
    is_stream = hasattr(inputs, "__arrow_c_stream__")
    queries = stream_of(cast(ArrowStream, inputs)) if is_stream else names_of(cast(Inputs, inputs))
    return _native.overlap(dataset._native, queries, column, rest)


def _opened(source: Source, options: Mapping[str, Any]) -> tuple[Dataset, dict[str, Any]]:
    """The dataset, and the options over the resources that it was opened with."""
    if isinstance(source, Collection):
        dataset = source.open()
    elif isinstance(source, Dataset):
        dataset = source
    else:
        resources = {name: options[name] for name in ResourceOptions.__annotations__ if name in options}
        dataset = open(source, **resources)
    return dataset, {**dataset._resources, **options}
