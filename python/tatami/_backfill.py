"""A user's function, as a backfill calls it and tells it from others."""

from __future__ import annotations

import functools
import hashlib
import types
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa

from . import _native

#: Gives a value for each row of a batch: as an Arrow array, a NumPy array of one or two dimensions, or a list.
BatchFunction: TypeAlias = Callable[[pa.RecordBatch], Any]


class Backfill(NamedTuple):
    """What a backfill writes and reads. It can be sent to another process."""

    column: str
    columns: list[str]
    where: str | None
    name: str
    batch_size: int | None

    @classmethod
    def of(
        cls,
        column: str,
        function: BatchFunction,
        columns: Sequence[str] | None,
        where: str | None,
        name: str | None,
        batch_size: int | None,
    ) -> Backfill:
        if not callable(function):
            raise TypeError(f"expected a function of a record batch, not {type(function).__name__}")
        if not columns:
            raise TypeError("columns must name the columns that the function is given")
        if batch_size is not None and batch_size < 1:
            raise ValueError("batch_size must be at least 1")
        listed = [columns] if isinstance(columns, str) else list(columns)
        return cls(column, listed, where, name_of(function) if name is None else name, batch_size)

    def native(self, collection: _native.Collection) -> _native.Backfill:
        return _native.Backfill(collection, *self)


def giving_arrow(function: BatchFunction) -> Callable[[pa.RecordBatch], pa.Array[Any]]:
    """A class stands for an instance of it, which is made when the first batch comes."""

    @functools.cache
    def instance() -> BatchFunction:
        made: BatchFunction = function() if isinstance(function, type) else function
        return made

    return lambda batch: _as_array(instance()(batch))


def _as_array(values: Any) -> pa.Array[Any]:
    if isinstance(values, pa.ChunkedArray):
        return values.combine_chunks()
    if isinstance(values, pa.Array):
        return values
    if getattr(values, "ndim", 1) == 2 and hasattr(values, "reshape"):
        # A row of a matrix is a vector.
        return pa.FixedSizeListArray.from_arrays(_as_array(values.reshape(-1)), values.shape[1])
    # A tensor is no array to pyarrow.
    converted = pa.array(values.numpy() if hasattr(values, "numpy") else values)
    return _as_array(converted)


def name_of(function: object) -> str:
    """The same in every process, and another once the function's own code or plain arguments have changed."""
    return hashlib.sha256(repr(_described(function)).encode()).hexdigest()


def _described(thing: object, depth: int = 0) -> object:
    """What is left of an object without its address, and without any state that may change while it runs."""

    def each(things: Any) -> list[object]:
        return [_described(item, depth + 1) for item in things]

    # A function may hold itself.
    if depth > 8:
        return None
    if thing is None or isinstance(thing, str | bytes | int | float):
        return thing
    if isinstance(thing, tuple):
        return each(thing)
    if isinstance(thing, frozenset):
        return sorted(map(repr, each(thing)))
    if isinstance(thing, types.CodeType):
        return thing.co_code, thing.co_names, each(thing.co_consts)
    if isinstance(thing, functools.partial):
        return each([thing.func, thing.args, *sorted(thing.keywords.items())])
    if isinstance(thing, types.MethodType):
        return each([thing.__func__])
    if isinstance(thing, types.FunctionType):
        keyword_defaults = sorted((thing.__kwdefaults__ or {}).items())
        return thing.__qualname__, each([thing.__code__, thing.__defaults__, *keyword_defaults, *_captured(thing)])
    kind = thing if isinstance(thing, type) else type(thing)
    methods = [vars(kind).get(name) for name in ("__init__", "__call__")]
    named = getattr(thing, "__qualname__", kind.__qualname__)
    return named, each(method for method in methods if isinstance(method, types.FunctionType))


def _captured(function: types.FunctionType) -> list[object]:
    values = []
    for cell in function.__closure__ or ():
        try:
            values.append(cell.cell_contents)
        except ValueError:  # The variable has no value yet.
            values.append(None)
    return values
