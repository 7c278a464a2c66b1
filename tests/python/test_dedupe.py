import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tatami

STORY = "the quick brown fox jumps over the lazy dog and then runs far away into the dark woods"
TEXTS = [STORY, None, f"{STORY} again", "other words", STORY, None]


@pytest.fixture
def crawl(tmp_path):
    collection = tatami.Collection(tmp_path / "crawl")
    collection.add(pa.table({"id": range(10, 16), "text": TEXTS}), key="id")
    return collection


def test_marks_deletes_and_restores(crawl):
    deduped = tatami.dedupe(crawl, "text", near=0.8, keep="longest", mark="of")
    assert deduped == (6, 2, 1, [tatami.Cluster(2, 2, False, "12", STORY[:80])], 2)
    assert crawl.open().read()["of"].to_pylist() == [12, None, None, None, 12, None]
    assert tatami.dedupe(crawl.path, "text", delete=True, memory="32MB").duplicates == 1
    assert crawl.open().read()["id"].to_pylist() == [10, 11, 12, 13, 15]
    crawl.restore(1)
    assert crawl.open().read().to_pydict() == {"id": list(range(10, 16)), "text": TEXTS}


@pytest.mark.parametrize("kind", [pa.large_string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())])
def test_any_type_of_text_is_compared_with_any_other(crawl, tmp_path, kind):
    tatami.write(tmp_path / "old.tatami", pa.table({"text": pa.array(["other words", None], kind)}))
    for near, kept in [(None, [10, 11, 12, 15]), (0.8, [10, 11, 15])]:
        output = tmp_path / "kept.parquet"
        tatami.dedupe(crawl.open(), "text", near=near, against=tmp_path / "old.tatami", output=output, force=True)
        assert pq.read_table(output)["id"].to_pylist() == kept
    assert tatami.overlap(tmp_path / "old.tatami", crawl.open(), "text")["_query"].to_pylist() == [3]


@pytest.mark.parametrize("texts", [pa.array([], pa.string()), pa.nulls(3), pa.nulls(3, pa.string())])
def test_no_rows_and_no_texts_have_no_duplicates(tmp_path, texts):
    tatami.write(tmp_path / "in.tatami", pa.table({"text": texts}))
    deduped = tatami.dedupe(tmp_path / "in.tatami", "text", near=0.8, keep="longest", output=tmp_path / "out.tatami")
    assert (deduped.duplicates, len(tatami.open(tmp_path / "out.tatami"))) == (0, len(texts))
    assert len(tatami.overlap(tmp_path / "in.tatami", pa.table({"q": ["a"]}), "q")) == 0


def test_a_kept_row_with_no_key_cannot_mark_its_duplicates(tmp_path):
    collection = tatami.Collection(tmp_path / "sorted")
    collection.add(pa.table({"day": [1, None], "n": [1, 2], "text": ["a", "a"]}), sort_key="day")
    with pytest.raises(tatami.InputError, match="no key to mark"):
        tatami.dedupe(collection, "text", keep="max:n", mark="of")
    assert collection.open().version == 1


def test_the_kept_rows_can_be_sharded(crawl, tmp_path):
    tatami.dedupe(crawl, "text", near=0.8, output=tmp_path / "parts", format="parquet", shards=2)
    files = sorted((tmp_path / "parts").glob("*.parquet"))
    assert [pq.read_table(file)["id"].to_pylist() for file in files] == [[10, 11], [13, 15]]


def test_wrong_options_are_refused(crawl):
    with pytest.raises(ValueError, match="exactly one"):
        tatami.dedupe(crawl, "text")
    with pytest.raises(ValueError, match="near= is a similarity"):
        tatami.dedupe(crawl, "text", near=2, delete=True)
    with pytest.raises(TypeError, match="treshold"):
        tatami.dedupe(crawl, "text", treshold=0.8, delete=True)


def test_overlap_takes_files_and_tables(crawl, tmp_path):
    questions = pa.table({"q": ["no such thing", "Woods again!", "lazy dog and then walks"]})
    pq.write_table(questions, tmp_path / "quiz.parquet")
    pairs = tatami.overlap(crawl, questions, "q", in_="text", ngram=4, ignore_common=3, plain=True)
    assert pairs.select(["_query", "id", "share"]).to_pydict() == {
        "_query": [1, 2, 2, 2],
        "id": [12, 10, 12, 14],
        "share": [1, 0.5, 0.5, 0.5],
    }
    assert tatami.overlap(crawl.path, tmp_path / "quiz.parquet", "q", ngram=4, plain=True) == pairs


def test_marks_replace_earlier_marks_but_never_other_values(tmp_path):
    crawl = tatami.Collection(tmp_path / "crawl")
    crawl.add(pa.table({"url": ["a", "b"], "title": ["A", "B"], "text": ["same", "same"]}), key="url")
    with pytest.raises(ValueError, match='overwrite column "title"'):
        tatami.dedupe(crawl, "text", mark="title")
    tatami.dedupe(crawl, "text", mark="of")
    crawl.add(pa.table({"url": ["c"], "title": ["C"], "text": ["same"]}))
    crawl.compact()
    crawl.rename("of", "duplicate_of")
    tatami.dedupe(crawl, "text", mark="duplicate_of")
    rows = crawl.open().read(["title", "duplicate_of"]).to_pydict()
    assert rows == {"title": ["A", "B", "C"], "duplicate_of": [None, "a", "a"]}
