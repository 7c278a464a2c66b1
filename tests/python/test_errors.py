"""Errors have their parts as attributes, and name options as Python does."""

import pickle

import pytest
import tatami


def refusal(tmp_path, name, text, **options):
    (tmp_path / name).write_text(text)
    with pytest.raises(tatami.InputError) as caught:
        tatami.convert(tmp_path / name, tmp_path / "out.tatami", **options)
    return caught.value


def test_an_error_has_its_place_cause_and_hint(tmp_path):
    error = refusal(tmp_path, "a: b.csv", "n,day\n1,01/02/2024\n")
    for seen in [error, pickle.loads(pickle.dumps(error))]:
        assert (seen.file, seen.line, seen.record, seen.column) == (str(tmp_path / "a: b.csv"), 2, None, "day")
        assert seen.cause == '"01/02/2024" may start with the day or the month'
        assert seen.hint == 'date_order="dmy" or date_order="mdy" says which; types={"day": "text"} keeps it as text'
    assert str(error) == f'{error.file}, line 2: column "day": {error.cause}\nhint: {error.hint}'
    # The hint can be followed as it is written.
    tatami.convert(error.file, tmp_path / "out.tatami", types={"day": "text"})


def test_a_user_s_text_is_not_respelt(tmp_path):
    error = refusal(tmp_path, "a.jsonl", '{"--force": "--sort-key"}\n', types={"--force": "int64"})
    assert error.column == "--force"
    assert '"--sort-key"' in error.cause
    assert error.hint == 'rejects="bad.jsonl" sets such records aside'


def test_built_in_exceptions_have_the_parts_too(tmp_path):
    source, path = tmp_path / "a.jsonl", str(tmp_path / "a.tatami")
    source.write_text('{"text": "oak"}\n')
    tatami.convert(source, path)
    with pytest.raises(FileExistsError) as caught:
        tatami.convert(source, path)
    assert (caught.value.file, caught.value.line, caught.value.hint) == (path, None, "force=True replaces it")


def test_a_hint_names_a_call_and_not_a_command(tmp_path):
    with pytest.raises(FileNotFoundError) as caught:
        tatami.Collection(tmp_path / "none").log()
    assert caught.value.hint == f'`tatami.Collection("{tmp_path / "none"}").add("INPUT...")` makes one'


def test_a_negative_count_is_refused_by_its_name(pages):
    with pytest.raises(ValueError, match="k cannot be negative"):
        pages.search("oak", -1)
    with pytest.raises(ValueError, match="limit cannot be negative"):
        pages.read(limit=-1)
