"""The keyword options that several functions share. They mean what the command's flags of the same name mean."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Protocol, TypeAlias, TypedDict

PathLike: TypeAlias = str | os.PathLike[str]
Inputs: TypeAlias = PathLike | Sequence[PathLike]
#: "auto", "title^3,body", ["title", "body"] or {"title": 3, "body": 1}
Index: TypeAlias = str | Sequence[str] | Mapping[str, float]
#: "embedding", "embedding:dot", ["text_vector", "image_vector:l2"] or {"embedding": "dot"}
VectorColumns: TypeAlias = str | Sequence[str] | Mapping[str, str]


class Array(Protocol):
    """A NumPy array. tatami does not import NumPy."""

    @property
    def ndim(self) -> int: ...
    def astype(self, dtype: Any, /) -> Any: ...


Vector: TypeAlias = Array | Sequence[float]
#: The URL of an OpenAI-style endpoint, or a function that gives a vector for each of a list of texts.
Embedder: TypeAlias = str | Callable[[list[str]], Any]


class ResourceOptions(TypedDict, total=False):
    threads: int | None
    #: Bytes, or text such as "4GiB".
    memory: int | str | None
    temp_dir: PathLike | None
    #: Where to keep what is read of remote tatami files, and the most that it holds.
    cache_dir: PathLike | None
    cache_size: int | str | None


class LayoutOptions(TypedDict, total=False):
    index: Index | None
    stem: str | None
    vector: VectorColumns | None
    sort_key: str | None
    bloom: Sequence[str] | None
    blob: Sequence[str] | None
    compression: Literal["fast", "default", "small"] | None
    row_group_rows: int | None
    page_rows: int | None
    #: These three are bytes, or text such as "64KiB".
    row_group_bytes: int | str | None
    page_bytes: int | str | None
    blob_run_bytes: int | str | None


class InputOptions(TypedDict, total=False):
    columns: Sequence[str] | None
    where: str | None
    input_format: str | None
    types: Mapping[str, str] | None
    rejects: PathLike | None
    encoding: str | None
    delimiter: str | None
    no_quotes: bool | None
    header: bool | None
    empty_rows: Literal["keep", "skip"] | None
    skip_lines: int | None
    null: Sequence[str] | None
    decimal: Literal["point", "comma"] | None
    date_order: Literal["dmy", "mdy"] | None
    bodies: bool | None
    extract: Literal["all", "main"] | None
    chunk: int | tuple[int, int] | str | None
    chunk_column: str | None


class WriteOptions(LayoutOptions, ResourceOptions): ...


class ConvertOptions(WriteOptions, InputOptions): ...


class AddOptions(LayoutOptions, InputOptions, total=False):
    #: A column, a field such as "meta.id", or several.
    key: str | Sequence[str] | None
    changed: Literal["add", "replace"] | None
    missing: Literal["keep", "null"] | None
    newest: str | None
    no_merge: bool | None


class SearchOptions(TypedDict, total=False):
    offset: int | None
    match: Literal["any", "all", "phrase"] | None
    k1: float | None
    b: float | None
    explain: bool | None
    #: "date" or "date:desc"
    sort: str | None
    distinct: str | None
    #: A key, or a `_row` if the dataset has no key.
    like: str | int | None
    like_row: int | None
    fuzzy: bool | None
    weights: str | Mapping[str, float] | None
    ranking: Literal["default", "bm25f"] | None
    snippet: int | None
    plain: bool | None
    #: A vector to rank by. `search_many` takes one for each search.
    near: Vector | Sequence[Vector] | None
    #: Makes that vector of the query.
    embedder: Embedder | None
    model: str | None
    retrieval: Literal["text", "vector", "hybrid"] | None
    #: "embedding" or "embedding:dot"
    vector: str | None
    exact: bool | None
    recall: float | None


def names_of(inputs: Inputs) -> list[str]:
    return [os.fspath(inputs)] if isinstance(inputs, str | os.PathLike) else [os.fspath(each) for each in inputs]
