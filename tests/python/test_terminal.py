"""What the command shows on a terminal."""

import contextlib
import os
import pty
import subprocess

import tatami


def shown(*arguments):
    ours, theirs = pty.openpty()
    command = [os.environ["TATAMI_BIN"], *map(str, arguments)]
    job = subprocess.Popen(command, stdout=theirs, stderr=theirs, env=os.environ | {"NO_COLOR": "1"})
    os.close(theirs)
    text = b""
    # Linux reports the end of a terminal as an error.
    with contextlib.suppress(OSError):
        while piece := os.read(ours, 65536):
            text += piece
    os.close(ours)
    assert job.wait() == 0, text
    return text.decode()


def test_cat_stops_after_a_hundred_rows_unless_asked_for_more(pages):
    text = shown("cat", pages.source, "--columns", "url")
    assert text.count("https://") == 100 and "--limit" in text
    assert shown("cat", pages.source, "--columns", "url", "--limit", 500).count("https://") == 500
    assert shown("cat", pages.source, "--columns", "url", "--format", "table").count("https://") == 1000
    assert "--limit" not in shown("cat", pages.source, "--where", "id < 5")


def test_get_shows_whole_values(tmp_path):
    article = "word " * 1000 + "end\nsecond line \x1b[2J"
    tatami.write(tmp_path / "a.tatami", {"id": [1, 2], "text": [article, "short"]}, sort_key="id")
    text = shown("get", tmp_path / "a.tatami", 1)
    assert "word " * 1000 + "end\r\n      second line \\u{1b}[2J" in text
    assert shown("get", tmp_path / "a.tatami", 2).split()[:2] == ["id", "text"]
