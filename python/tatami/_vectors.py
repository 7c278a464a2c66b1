"""The vectors of queries: as they were given, or as an embedder makes them."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from . import _native
from ._options import Embedder


class Searches(NamedTuple):
    """Some queries, as the extension takes them."""

    queries: Sequence[str]
    #: One for each query, or none at all.
    vectors: list[bytes]
    options: dict[str, Any]


def vector_bytes(vector: Any) -> bytes:
    """A vector as little-endian float32."""
    if hasattr(vector, "astype"):
        if vector.ndim != 1:
            raise ValueError(f"near: a vector has one axis, not {vector.ndim}; search_many() takes a matrix")
        return bytes(vector.astype("<f4", copy=False).tobytes())
    if isinstance(vector, str | bytes):
        raise TypeError("near: a vector is an array or a sequence of numbers")
    # An Arrow list, or a tensor.
    for name in ("as_py", "to_pylist", "tolist"):
        if hasattr(vector, name):
            return vector_bytes(getattr(vector, name)())
    return struct.pack(f"<{len(vector)}f", *map(float, vector))


def native_embedder(
    embedder: Embedder, model: str | None, batch_size: int | None = None, concurrency: int | None = None
) -> _native.Embedder:
    if isinstance(embedder, str):
        return _native.Embedder(embedder, model, batch_size, concurrency)
    if not callable(embedder):
        raise TypeError(f"embedder: expected a URL or a function of a list of texts, not {type(embedder).__name__}")
    function = embedder
    return _native.Embedder(lambda texts: list(map(vector_bytes, function(texts))), model, batch_size, concurrency)


def one_search(dataset: _native.Dataset, query: str | None, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options of one search, with its vector as bytes."""
    near = options.get("near")
    if "embedder" not in options and "model" not in options:
        return dict(options) if near is None else {**options, "near": vector_bytes(near)}
    searches = many_searches(dataset, [query or ""], {**options, "near": None if near is None else [near]})
    return {**searches.options, "near": searches.vectors[0]} if searches.vectors else searches.options


def many_searches(dataset: _native.Dataset, queries: Sequence[str] | None, options: Mapping[str, Any]) -> Searches:
    """`near` has a vector for each query, and the queries can then be left out."""
    rest = dict(options)
    near, embedder, model = (rest.pop(name, None) for name in ("near", "embedder", "model"))
    if near is not None:
        texts = [""] * len(near) if queries is None else list(queries)
        if len(texts) != len(near):
            raise ValueError(f"there are {len(texts)} queries and {len(near)} vectors")
        return Searches(texts, list(map(vector_bytes, near)), rest)
    if queries is None:
        raise TypeError("give queries, or near")
    if embedder is None and model is not None:
        raise TypeError("model needs embedder")

    is_by_example = rest.get("like") is not None or rest.get("like_row") is not None
    if embedder is None or is_by_example or rest.get("retrieval") == "text":
        return Searches(queries, [], rest)
    vectors, is_all_there_is = native_embedder(embedder, model).embed_queries(dataset, queries, rest.get("vector"))
    if is_all_there_is and rest.get("retrieval") is None:
        rest["retrieval"] = "vector"
    return Searches(queries, vectors, rest)
