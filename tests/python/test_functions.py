"""The functions that tatami adds to SQL, and filters that use all of SQL."""

import hashlib
import json
import os
import random
import subprocess

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tatami

PROSE = "The ferry leaves the harbour early in the morning and comes back late in the evening, when the weather allows."
GERMAN = "Die Fähre verlässt den Hafen früh am Morgen und kommt spät am Abend zurück, wenn das Wetter es erlaubt."


@pytest.fixture
def apply(tmp_path):
    def apply(expression, values, **options):
        tatami.write(tmp_path / "t.tatami", pa.table({"x": values}), force=True)
        answer = tatami.sql(f"SELECT {expression} AS y FROM t", {"t": tatami.open(tmp_path / "t.tatami")}, **options)
        return answer["y"].to_pylist()

    return apply


@pytest.mark.parametrize(
    "kind",
    [pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.dictionary(pa.int8(), pa.string())],
    ids=str,
)
def test_hashes_are_those_of_other_libraries(apply, kind):
    xxhash = pytest.importorskip("xxhash")
    texts = ["", "abc", "größe" * 100]
    values = pa.array([*texts, None]).cast(kind)
    for expression, expected in {
        "md5(x)": lambda data: hashlib.md5(data).hexdigest(),
        "sha256(x)": lambda data: hashlib.sha256(data).hexdigest(),
        "hash(x)": xxhash.xxh3_64_intdigest,
        "hash(x, 7) % 100": lambda data: xxhash.xxh3_64_intdigest(data, 7) % 100,
    }.items():
        assert apply(expression, values) == [*(expected(text.encode()) for text in texts), None]


def test_an_integer_hashes_as_its_digits(apply):
    assert apply("hash(x)", pa.array([-7, 42], pa.int8())) == apply("hash(x)", ["-7", "42"])


@pytest.mark.parametrize("arguments", ["'[0-9]+'", r"'(\w+)@(\w+)', 2", "'(a)|(b)', 2", "x", "NULL", "'(?i)É.', 0"])
def test_regexp_extract_is_duckdbs(apply, arguments):
    values = ["ann@home 12", "b", "", "café!", None]
    expected = duckdb.from_arrow(pa.table({"x": values})).select(f"regexp_extract(x, {arguments})").fetchall()
    assert apply(f"regexp_extract(x, {arguments})", values) == [value for (value,) in expected]


def test_hosts_and_domains(apply):
    cases = {
        "https://ann:pw@News.Example.co.uk:8080/a?b#c": ("news.example.co.uk", "example.co.uk"),
        "http://www.bücher.de./": ("www.xn--bcher-kva.de.", "xn--bcher-kva.de"),
        "https://ann.github.io/": ("ann.github.io", "ann.github.io"),
        "git://Code.Example.org/x": ("code.example.org", "example.org"),
        "//cdn.example.org/x.js": ("cdn.example.org", "example.org"),
        "www.example.org:8080/x": ("www.example.org", "example.org"),
        "http://192.0.2.1/": ("192.0.2.1", None),
        "http://[2001:db8::1]/": ("[2001:db8::1]", None),
        "https://co.uk/": ("co.uk", None),
        **dict.fromkeys(["mailto:ann@example.org", "/example.org", "index.html", "file:///a", "", None], (None, None)),
    }
    found = zip(apply("url_host(x)", list(cases)), apply("url_domain(x)", list(cases)), strict=True)
    assert dict(zip(cases, found, strict=True)) == cases


def test_languages_have_two_letters(apply):
    texts = [PROSE, GERMAN * 20, "渡轮清晨离开码头，深夜才回到城里。", "404", None]
    assert apply("language(x)", texts) == ["en", "de", "zh", None, None]


def test_threads_change_no_value(apply):
    rng = random.Random(1)
    texts = [None if n % 17 == 0 else " ".join(rng.choices(PROSE.split(), k=n % 300)) for n in range(1500)]
    assert apply("quality(x)", texts, threads=1) == apply("quality(x)", texts, threads=4)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("md5(1)", r"^md5\(\) takes text or binary"),
        ("quality(x, x)", r"^quality\(\) takes text"),
        ("hash(1.5)", r"^hash\(\) takes"),
        ("regexp_extract(x, '(')", "unclosed group"),
        ("regexp_extract(x, 'a', 1)", "has no group 1"),
        ("quality(x).wrods", "wrods"),
    ],
)
def test_wrong_arguments_are_named(apply, expression, message):
    with pytest.raises(ValueError, match=message):
        apply(expression, ["a"])


CONDITIONS = [
    "length(body) > 30",
    "id % 7 = 0",
    "-score < 0",
    "score * 2 >= 0.2",
    "upper(lang) IN ('EN', 'DE')",
    "coalesce(lang, title) BETWEEN 'd' AND 'f'",
    "lang || title ~ '^en[a-e]'",
    "CASE WHEN id > 500 AND lang = 'en' OR id < 9 THEN score > 0 ELSE lang IS NULL END",
    "CASE WHEN match('oak') THEN id % 2 = 0 END",
    "(META.depth + 1) * 2 > 5",
    "extract(hour FROM at) < 6",
    "at > TIMESTAMP '2026-03-01' + INTERVAL '10 days'",
    "at < current_date",
    "current_date > '2020-01-01'",
    "DATE '2020-01-01' >= current_date",
    "current_date BETWEEN '2020-01-01' AND '2200-01-01'",
    "current_date IN ('2020-01-01')",
    "current_timestamp IS NULL",
    "(lang = 'en') IS NULL",
    "hash(url, 3) % 4 = 0",
    "quality(body).words > 6",
    "id IN (SELECT id * 3 FROM '{file}' WHERE lang = 'en' AND id > 5)",
    "lang NOT IN (SELECT lang FROM '{file}' WHERE lang < 'f')",
    "score + 0 IN (SELECT -score FROM '{file}' WHERE id < 50)",
    "id > (SELECT avg(id) FROM '{file}')",
    "id > ALL (SELECT id FROM '{file}' WHERE id < 300)",
    "lang < ANY (SELECT lang FROM '{file}')",
    "EXISTS (WITH none AS (SELECT 1 WHERE false) SELECT * FROM none)",
    "id < 400",
    "lang = 'en'",
    "title < lang",
    "match('elm')",
]


def random_condition(rng, depth):
    if depth == 0:
        return rng.choice(CONDITIONS)
    left, right = (random_condition(rng, rng.randrange(depth)) for _ in range(2))
    return rng.choice(["{} AND {}", "{} OR {}", "NOT ({} AND {})", "({}) IS NOT TRUE AND NOT {}"]).format(left, right)


def ids(table):
    return sorted(table["id"].to_pylist())


def test_a_filter_keeps_the_rows_that_sql_does(pages):
    rng = random.Random(1)
    conditions = [*CONDITIONS, *(f"NOT {condition}" for condition in CONDITIONS)]
    for condition in conditions + [random_condition(rng, 3) for _ in range(60)]:
        where = condition.format(file=pages.source)
        expected = ids(tatami.sql(f"SELECT id FROM t WHERE {where}", {"t": pages}))
        assert ids(pages.read(["id"], where=where)) == expected, where


@pytest.mark.parametrize(
    ("where", "basic"),
    [
        ("length(body) > 0 AND id < 100", "id < 100"),
        ("id < 100 AND id % 2 < 2 OR id > 950", "id < 100 OR id > 950"),
        ("at < TIMESTAMP '2026-03-01' + INTERVAL '1 day'", "at < '2026-03-02'"),
        ("id IN (SELECT * FROM range(5))", "id < 5"),
    ],
)
def test_basic_conditions_still_skip_rows(pages, where, basic):
    def groups_scanned(where):
        command = [os.environ["TATAMI_BIN"], "cat", pages.source, "--where", where, "--stats"]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stderr)["groups_scanned"]

    assert groups_scanned(where) == groups_scanned(basic) <= 2


def test_it_means_the_same_in_searches_inputs_and_deletes(pages, table, tmp_path):
    where = "length(body) % 3 = 0 AND (lang = 'en' OR id % 5 = 0)"
    expected = ids(duckdb.from_arrow(table.select(["id", "lang", "body"])).filter(where).to_arrow_table())
    with_oak = set(ids(pages.search("oak", k=1000, columns=["id"])))
    assert ids(pages.search("oak", where=where, k=1000, columns=["id"])) == sorted(with_oak.intersection(expected))

    pq.write_table(table, tmp_path / "pages.parquet")
    tatami.convert(tmp_path / "pages.parquet", tmp_path / "some.tatami", where=where)
    assert ids(tatami.open(tmp_path / "some.tatami").read()) == expected

    crawl = tatami.Collection(tmp_path / "crawl")
    crawl.add(table, key="id")
    assert crawl.block(where) == len(expected)
    crawl.add(table)
    assert set(range(1000)).difference(ids(crawl.open().read())) == set(expected)


def test_an_earlier_condition_guards_a_later_one(table, tmp_path):
    crawl = tatami.Collection(tmp_path / "crawl")
    crawl.add(table)
    crawl.set("label", "CASE WHEN id = 0 THEN 'a long way to say zero' ELSE 'other' END")
    for guard in ["id != 0", "label = 'other'", "url > 'https://a.example/0000'", "length(label) < 9", "_row > 0"]:
        assert crawl.open().count(where=f"{guard} AND 10 / id > 1") == 5
        assert crawl.open().count(where=f"NOT {guard} OR 10 / id > 1") == 6
    with pytest.raises(ValueError, match="10 / id > 1: Divide by zero"):
        crawl.open().count(where="10 / id > 1")


def test_signals_are_set_and_then_filtered(tmp_path):
    crawl = tatami.Collection(tmp_path / "crawl")
    crawl.add(pa.table({"id": [1, 2, 3, 4], "text": [PROSE, PROSE * 5, GERMAN * 5, None]}))
    crawl.set("q", "quality(text)")
    crawl.set("lang", "language(text)", where="word_count(text) > 0")
    assert ids(crawl.open().read(where="q.words > 50 AND lang = 'en'")) == [2]
    assert ids(crawl.open().read(where="q.words IS NULL")) == [4]


def test_a_search_does_not_remember_a_subquery(pages, tmp_path):
    where = f"id IN (SELECT id FROM '{tmp_path}/ids.parquet')"
    with_oak = ids(pages.search("oak", k=3, columns=["id"]))
    for wanted in with_oak[:1], with_oak[1:]:
        pq.write_table(pa.table({"id": wanted}), tmp_path / "ids.parquet")
        assert ids(pages.search("oak", where=where, columns=["id"])) == wanted


def test_what_must_be_repeated_cannot_vary(table, tmp_path):
    crawl = tatami.Collection(tmp_path / "crawl")
    crawl.add(table)
    for rule in [
        "id IN (SELECT 1)",
        "at < now()",
        "at < current_date",
        "current_date > '2020-01-01'",
        "random() < 0.5",
    ]:
        with pytest.raises(ValueError, match="a rule cannot"):
            crawl.block(rule)
    with pytest.raises(ValueError, match="at random"):
        crawl.delete("random() < 0.5", purge=True)
    assert crawl.delete(f"id >= (SELECT max(id) FROM '{tmp_path}/crawl')", purge=True) == 1
    assert 300 < crawl.delete("random() < 0.5") < 700


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("id >", "at its end: expected a column or a value"),
        ("length(body > 1", r"expected \)"),
        ("length(bdy) > 1", 'the nearest name is "body"'),
        ("id + 1 > 1; SELECT 1", "found: ;"),
        ("id + 1 > 1 UNION SELECT 2", "found: UNION"),
        ("count(*) > 1", "Aggregate"),
        ("id = (SELECT * FROM (VALUES (1), (2)))", "more than one row"),
        ("EXISTS (SELECT 1 WHERE id = 1)", "uses a column of the filtered rows"),
        pytest.param("id" + " + 1" * 100_000 + " > 0", "operators deep", id="deep"),
        pytest.param("id + 1 = 0 OR " * 1001 + "true", "more than 1000 conditions", id="many"),
    ],
)
def test_a_wrong_filter_says_what_is_wrong(pages, where, message):
    with pytest.raises(ValueError, match=message):
        pages.count(where=where)


def test_the_deepest_condition_is_evaluated(pages):
    assert pages.count(where="score" + " + 1" * 125 + " > 0") == pages.count(where="score IS NOT NULL")
