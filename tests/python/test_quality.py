"""quality() and word_count() beside datatrove.

Its filters give only verdicts. So each signal is checked by giving its filter the signal's value as the threshold, which
must pass, and the next float beyond, which must not.
"""

import functools
import math
import random
import re
from pathlib import Path

import pyarrow as pa
import pytest
import tatami

pytest.importorskip("datatrove", reason="datatrove is not installed")

from datatrove.data import Document
from datatrove.pipeline import filters
from datatrove.pipeline.filters import fineweb_quality_filter, gopher_quality_filter, gopher_repetition_filter
from datatrove.utils import text as datatrove_text
from datatrove.utils.word_tokenizers import load_word_tokenizer

ROOT = Path(__file__).parents[2]
VOCABULARY = """
    the be to of and that have with river Harbour US NASA a I x don't Cannot it's Mr. e.g. U.S. p.m. 5pm 1 23 12 3 3.5
    1,000 10km 20°C $5 US$ 50% well-known a/b and/or http://a-b.example.org/x?y=1 me@a-b.org 8.8.8.8/x café Ωμέγα
    привет 東京 :) 😀 © [1] [edit] [] { JavaScript internationalisations
"""
WORDS = [*VOCABULARY.split(), "Lorem Ipsum", "terms of use", "uses cookies"]
MARKS = list(".,.,!?;:\"'()-#*•—…“”’。") + ["...", "..", "--", "'s"]
GAPS = [" "] * 30 + [
    "",
    "",
    "  ",
    "\t",
    "\u00a0",
    ".\n",
    ".\n",
    "\n",
    "\n\n",
    "\n\n\n",
    "\r\n",
    "\n- ",
    "\u2028",
    "\x1c",
]

GOPHER_QUALITY_OFF = {
    "min_doc_words": None,
    "max_doc_words": None,
    "min_avg_word_length": None,
    "max_avg_word_length": None,
    "max_symbol_word_ratio": None,
    "max_bullet_lines_ratio": None,
    "max_ellipsis_lines_ratio": None,
    "max_non_alpha_words_ratio": None,
    "min_stop_words": None,
}
GOPHER_REPETITION_OFF = {
    "dup_line_frac": None,
    "dup_para_frac": None,
    "dup_line_char_frac": None,
    "dup_para_char_frac": None,
    "top_n_grams": (),
    "dup_n_grams": (),
}
FINEWEB_OFF = {"line_punct_thr": 0, "short_line_thr": 1, "char_duplicates_ratio": 1, "new_line_ratio": math.inf}


def gopher_quality(option):
    return lambda limit: filters.GopherQualityFilter(**GOPHER_QUALITY_OFF | {option: limit})


def gopher_repetition(option, n=None):
    return lambda limit: filters.GopherRepetitionFilter(
        **GOPHER_REPETITION_OFF | {option: [(n, limit)] if n else limit}
    )


def fineweb(option):
    return lambda limit: filters.FineWebQualityFilter(**FINEWEB_OFF | {option: limit})


UPPER_LIMITS = {
    "mean_word_length": gopher_quality("max_avg_word_length"),
    "bullet_lines": gopher_quality("max_bullet_lines_ratio"),
    "ellipsis_lines": gopher_quality("max_ellipsis_lines_ratio"),
    "duplicate_paragraphs": gopher_repetition("dup_para_frac"),
    "duplicate_paragraph_chars": gopher_repetition("dup_para_char_frac"),
    "duplicate_lines": gopher_repetition("dup_line_frac"),
    "duplicate_line_chars": gopher_repetition("dup_line_char_frac"),
    **{f"top_{n}gram": gopher_repetition("top_n_grams", n) for n in range(2, 5)},
    **{f"duplicate_{n}grams": gopher_repetition("dup_n_grams", n) for n in range(5, 11)},
    "short_lines": fineweb("short_line_thr"),
    "repeated_chars": fineweb("char_duplicates_ratio"),
    "newline_ratio": fineweb("new_line_ratio"),
}
LOWER_LIMITS = {
    "words": gopher_quality("min_doc_words"),
    "alphabetic_tokens": gopher_quality("max_non_alpha_words_ratio"),
    "stop_words": gopher_quality("min_stop_words"),
    "punctuated_lines": fineweb("line_punct_thr"),
    "sentences": lambda limit: filters.C4QualityFilter(
        min_num_sentences=limit, filter_lorem_ipsum=False, filter_curly_bracket=False
    ),
}


def random_text(rng):
    words = rng.sample(WORDS, rng.randint(2, 30))
    pieces = ["word "]
    for _ in range(rng.randint(0, 150)):
        if rng.random() < 0.03:
            start = rng.randrange(len(pieces))
            pieces += pieces[start : start + rng.randint(3, 20)]
        before, after = (rng.choice(MARKS) if rng.random() < chance else "" for chance in (0.05, 0.2))
        pieces.append(before + rng.choice(words) + after + rng.choice(GAPS))
    return "".join(pieces)


def measure(texts, folder):
    tatami.write(folder / "texts.tatami", pa.table({"text": pa.array(texts, pa.string())}))
    query = "SELECT text, quality(text) AS q, word_count(text) AS words FROM t"
    return tatami.sql(query, {"t": tatami.open(folder / "texts.tatami")}).to_pylist()


def passes(rules, text):
    return rules.filter(Document(text, id="")) is True


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    rng = random.Random(1)
    texts = [random_text(rng) for _ in range(150)]
    texts += [f"One two {'x' * length} three." for length in (1000, 1001)]
    texts += [(ROOT / name).read_text() for name in ("LICENSE", "docs/filters.md")]
    prose = re.sub(r"\s+", " ", (ROOT / "LICENSE").read_text())
    texts += [prose[start : start + 2500] + "." for start in range(0, 9000, 1500)]
    with pytest.MonkeyPatch.context() as patch:
        split_once = functools.cache(datatrove_text.split_into_words)
        for module in (gopher_quality_filter, gopher_repetition_filter, fineweb_quality_filter):
            patch.setattr(module, "split_into_words", split_once)
        yield measure(texts, tmp_path_factory.mktemp("quality"))


@pytest.mark.parametrize("name", [*UPPER_LIMITS, *LOWER_LIMITS])
def test_a_signal_is_the_threshold_at_which_datatrove_changes_its_verdict(rows, name):
    rules, stricter = (UPPER_LIMITS[name], -math.inf) if name in UPPER_LIMITS else (LOWER_LIMITS[name], math.inf)
    assert len({row["q"][name] for row in rows}) > 3
    for row in rows:
        value = row["q"][name]
        # A limit of 0 turns a rule off.
        assert passes(rules(value or math.nextafter(0, -stricter)), row["text"]), row["text"]
        if value or name in LOWER_LIMITS:
            assert not passes(rules(math.nextafter(value, stricter)), row["text"]), row["text"]


def test_tokens_and_symbols_are_counted_as_datatrove_does(rows):
    for row in rows:
        text, signals = row["text"], row["q"]
        tokens = len(datatrove_text.split_into_words(text))
        assert (signals["tokens"], signals["words"]) == (tokens, row["words"]), text
        assert signals["hash_ratio"] == text.count("#") / tokens
        assert signals["ellipsis_ratio"] == (text.count("...") + text.count("…")) / tokens


@pytest.mark.parametrize(
    ("name", "rules", "when_passing"),
    [
        ("gopher_quality", filters.GopherQualityFilter(), True),
        ("gopher_repetition", filters.GopherRepetitionFilter(), True),
        ("c4", filters.C4QualityFilter(), True),
        ("fineweb", filters.FineWebQualityFilter(), True),
        ("lorem_ipsum", filters.C4QualityFilter(min_num_sentences=-1, filter_curly_bracket=False), False),
        ("curly_bracket", filters.C4QualityFilter(min_num_sentences=-1, filter_lorem_ipsum=False), False),
    ],
)
def test_verdicts_are_datatroves(rows, name, rules, when_passing):
    assert {row["q"][name] for row in rows} == {False, True}
    for row in rows:
        assert row["q"][name] == (passes(rules, row["text"]) == when_passing), row["text"]


def test_every_exception_of_the_tokenizer_is_known(tmp_path):
    spellings = load_word_tokenizer("eng").tokenizer.tokenizer.rules
    texts = [pattern.format(spelling) for spelling in spellings for pattern in ("{}", "({}),", "so {} it", "x-{}")]
    counts = {row["text"]: row["q"]["tokens"] for row in measure(texts, tmp_path)}
    assert [text for text in texts if counts[text] != len(datatrove_text.split_into_words(text))] == []


def test_nothing_passes_no_rules_and_null_is_null(tmp_path):
    null, *blank = measure([None, "", "\n"], tmp_path)
    assert null == {"text": None, "q": None, "words": None}
    assert not any(blank[0]["q"].values())
    assert [row["words"] for row in blank] == [0, 0]
