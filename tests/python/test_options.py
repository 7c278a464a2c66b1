"""Keyword options are the command's flags: the same names, values and checks."""

import re
import subprocess
import sys

import pyarrow as pa
import pytest
import tatami
from tatami._options import AddOptions, ResourceOptions


def test_the_type_annotations_name_every_flag_of_an_add():
    help_text = subprocess.check_output([sys.executable, "-m", "tatami", "collection", "add", "--help"], text=True)
    flags = {flag.replace("-", "_") for flag in re.findall(r"^ +--([a-z-]+)", help_text, re.MULTILINE)}
    assert flags - {"force", "no_header", *ResourceOptions.__annotations__} == set(AddOptions.__annotations__)


def test_no_merge_leaves_small_files(tmp_path):
    merged, apart = tatami.Collection(tmp_path / "merged"), tatami.Collection(tmp_path / "apart")
    for n in range(12):
        merged.add(pa.table({"n": [n]}))
        apart.add(pa.table({"n": [n]}), no_merge=True)
    assert len(merged.open().files) < len(apart.open().files) == 12


def test_values_may_be_python_s_own_or_the_command_s_text(tmp_path):
    (tmp_path / "in.csv").write_text("zip\ttext\n1\tone two three\nNA\tfour\n")
    own = {"delimiter": "\t", "types": {"zip": "string"}, "null": ["NA"], "chunk": (2, 1), "index": {"text": 2.5}}
    text = {"delimiter": "tab", "types": "zip:string", "null": "NA", "chunk": "2:1", "index": "text^2.5"}
    tatami.convert(tmp_path / "in.csv", tmp_path / "own.tatami", page_bytes=1000, rejects=tmp_path / "bad", **own)
    tatami.convert(tmp_path / "in.csv", tmp_path / "text.tatami", page_bytes="1kB", **text)
    assert (tmp_path / "own.tatami").read_bytes() == (tmp_path / "text.tatami").read_bytes()
    rows = tatami.open(tmp_path / "own.tatami").read(["zip", "text"]).to_pydict()
    assert rows == {"zip": ["1", "1", None], "text": ["one two", "two three", "four"]}
    assert (tmp_path / "bad").exists()


@pytest.mark.parametrize(
    ("kind", "words", "options"),
    [
        (ValueError, "stem.* needs", {"stem": "english"}),
        (ValueError, "chunk_column.* needs", {"chunk_column": "a"}),
        (ValueError, "quote", {"delimiter": '"'}),
        (ValueError, "page_rows", {"page_rows": 0}),
        (ValueError, "sort_key", {"sort_key": ["a", "b"]}),
        (ValueError, "weight", {"index": {"a": float("nan")}}),
        (TypeError, "bloom", {"bloom": [None]}),
        (TypeError, "no_merge", {"no_merge": True}),
    ],
)
def test_a_wrong_option_is_named(tmp_path, kind, words, options):
    (tmp_path / "in.csv").write_text("a,b\nx,1\n")
    with pytest.raises(kind, match=words):
        tatami.convert(tmp_path / "in.csv", tmp_path / "a.tatami", **options)
    assert not (tmp_path / "a.tatami").exists()
