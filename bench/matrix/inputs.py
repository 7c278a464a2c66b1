"""The files that jobs read. Each is made from the shape's Parquet files when a job first needs it."""

import html
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import tatami
from case import DIMENSIONS, Case, draw_vectors

#: The jobs that spend long on each row take one row in so many.
PART = 8
QUESTIONS = 1000
QUESTION_CHARS = 300
PARAGRAPHS_PER_PAGE = 20
LINKS = "".join(f"<li><a href='/section/{number}'>Section {number}</a></li>" for number in range(40))


def source(case: Case, path: Path) -> None:
    index = case.shape.index
    if case.shape.deletions:
        collection = tatami.Collection(path)
        collection.add(case.parquet, key="url", index=index)
        for step in range(20):
            collection.delete(f"score >= {10_000 - 250 * (step + 1)}")
    elif case.shape.many_files:
        path.mkdir()
        for file in Path(case.parquet).iterdir():
            tatami.convert(file, path / f"{file.stem}.tatami", sort_key="url", index=index)
    else:
        tatami.convert(case.parquet, path, sort_key="url", index=index)


def jsonl(case: Case, path: Path) -> None:
    tatami.sql(f"COPY (SELECT * FROM '{case.parquet}') TO '{path}'")


def batches(case: Case, columns: list[str], one_in: int = 1) -> Iterator[pa.RecordBatch]:
    for file in sorted(Path(case.parquet).iterdir()):
        for batch in pq.ParquetFile(file).iter_batches(8192, columns=columns):
            yield batch.take(np.arange(0, len(batch), one_in))


def write_parquet(path: Path, tables: Iterable[pa.RecordBatch]) -> None:
    tables = iter(tables)
    first = next(tables)
    with pq.ParquetWriter(path, first.schema, compression="zstd", compression_level=3) as writer:
        writer.write(first)
        for table in tables:
            writer.write(table)


def part(case: Case, path: Path) -> None:
    draw = np.random.default_rng(0)

    def with_vectors(batch: pa.RecordBatch) -> pa.RecordBatch:
        numbers = draw_vectors(len(batch), draw).ravel()
        return batch.append_column("v", pa.FixedSizeListArray.from_arrays(numbers, DIMENSIONS))

    write_parquet(path, map(with_vectors, batches(case, ["url", "title", "body"], PART)))


def indexed_part(case: Case, path: Path) -> None:
    provide(case, "part.parquet")
    tatami.convert(case.input("part.parquet"), path, index="title^3,body", vector="v")


def ranks(case: Case, path: Path) -> None:
    """A number for each key."""
    draw = np.random.default_rng(0)
    write_parquet(
        path, (urls.append_column("rank", pa.array(draw.random(len(urls)))) for urls in batches(case, ["url"]))
    )


def questions(case: Case, path: Path) -> None:
    """The starts of some rows' texts, so that each overlaps at least one row."""
    one_in = -(-ds.dataset(case.parquet).count_rows() // QUESTIONS)
    starts = (pc.utf8_slice_codeunits(batch["body"], 0, QUESTION_CHARS) for batch in batches(case, ["body"], one_in))
    pq.write_table(pa.table({"question": pa.chunked_array(starts)}), path)


def pages(case: Case, path: Path) -> None:
    """A web archive whose pages have some rows as their paragraphs, between two menus."""
    with path.open("wb") as archive:
        for batch in batches(case, ["url", "title", "body"], PART):
            for start in range(0, len(batch), PARAGRAPHS_PER_PAGE):
                rows = batch.slice(start, PARAGRAPHS_PER_PAGE).to_pylist()
                lines = (line for row in rows for line in row["body"].splitlines())
                prose = "".join(f"<p>{html.escape(line)}</p>" for line in lines)
                title = html.escape(rows[0]["title"])
                page = f"<title>{title}</title><nav><ul>{LINKS}</ul></nav><h1>{title}</h1>{prose}<ul>{LINKS}</ul>"
                reply = f"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\n\r\n{page}".encode()
                head = (
                    f"WARC/1.1\r\nWARC-Type: response\r\nWARC-Target-URI: {rows[0]['url']}\r\n"
                    f"WARC-Date: 2024-05-18T01:58:10Z\r\nContent-Length: {len(reply)}\r\n\r\n"
                )
                archive.write(head.encode() + reply + b"\r\n\r\n")


MAKERS: dict[str, Callable[[Case, Path], None]] = {
    "source": source,
    "rows.jsonl": jsonl,
    "part.parquet": part,
    "part.tatami": indexed_part,
    "ranks.parquet": ranks,
    "questions.parquet": questions,
    "pages.warc": pages,
}
#: Their own jobs build these.
PEER_INDEXES = ["tantivy", "faiss"]


def path_of(case: Case, name: str) -> Path:
    return case.folder / (Path(case.source).name if name == "source" else name)


def provide(case: Case, name: str) -> None:
    if name in MAKERS and not path_of(case, name).exists():
        MAKERS[name](case, path_of(case, name))


def keep_only(case: Case, names: set[str]) -> None:
    for name in {*MAKERS, *PEER_INDEXES} - names:
        path = path_of(case, name)
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
