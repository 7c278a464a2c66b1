"""The rows of the matrix, in the order in which they run."""

from typing import NamedTuple


class Feature(NamedTuple):
    name: str
    #: The files of `inputs.py` that it reads, and the peers' indexes that it uses.
    reads: tuple[str, ...] = ()
    #: The features of its group whose outputs it works on. They run first, even if they were not picked.
    after: tuple[str, ...] = ()
    #: It changes a collection, so a second run would have nothing to do.
    once: bool = False


def reading(files: str, *names: str) -> list[Feature]:
    return [Feature(name, tuple(files.split())) for name in names]


#: The features of a group share one process and one folder for each interface. The folder is then removed, and so is each
#: input after its last use, which is what lets a large table fit the disk.
GROUPS = [
    [Feature("convert"), Feature("index", ("tantivy",), after=("convert",))],
    reading("source tantivy", "search", "count", "batch", "fuzzy", "near", "facets", "sorted"),
    reading("source", "distinct", "similar", "snippets"),
    reading("source", "scan", "filter", "group", "get", "take", "loader"),
    reading("source", "md5", "url_host", "inspect", "verify"),
    reading("source", "write JSON"),
    reading("source", "partition"),
    reading("source", "shuffle"),
    reading("source", "dedupe", "near dedupe"),
    reading("source questions.parquet", "overlap"),
    reading("part.parquet faiss", "vector index"),
    reading("part.tatami part.parquet faiss", "nearest", "exact nearest", "hybrid"),
    reading("part.tatami", "word_count", "language", "quality"),
    [Feature("chunk", ("part.parquet",)), Feature("extract", ("pages.warc",))],
    reading("rows.jsonl", "read JSON"),
    reading("", "sort"),
    [
        Feature("add", once=True),
        Feature("merge", ("ranks.parquet",), after=("add",), once=True),
        Feature("set", after=("add",), once=True),
        Feature("backfill", after=("add",), once=True),
        Feature("rename", after=("add",), once=True),
        Feature("tag", after=("add",), once=True),
        Feature("block", after=("add",), once=True),
        Feature("delete", after=("add",), once=True),
        Feature("diff", after=("add", "tag", "delete")),
        Feature("compact", after=("add", "delete"), once=True),
    ],
    [Feature("sdb", once=True)],
]
NAMES = [feature.name for group in GROUPS for feature in group]
#: The columns of the one table that the other shapes share.
BRIEF = ["convert", "index", "search", "scan", "filter", "get"]
