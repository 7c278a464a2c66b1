import datetime as dt
import random

import pyarrow as pa
import pytest
import tatami

WORDS = ["ash", "birch", "cedar", "elm", "fir", "oak", "pine", "yew"]
START = dt.datetime(2026, 3, 1, tzinfo=dt.timezone.utc)


@pytest.fixture(scope="session")
def table():
    rng = random.Random(1)
    rows = [
        {
            "id": n,
            "url": f"https://a.example/{n:04}",
            "lang": rng.choice(["en", "de", "it's", None]),
            "score": rng.choice([0.1, -0.0, 2.5, float("nan"), None]),
            "at": START + dt.timedelta(hours=n),
            "meta": {"depth": n % 5},
            "title": rng.choice(WORDS),
            "body": " ".join(rng.choices(WORDS, k=rng.randint(1, 12))),
        }
        for n in range(1000)
    ]
    return pa.Table.from_pylist(rows)


@pytest.fixture(scope="session")
def pages(table, tmp_path_factory):
    path = tmp_path_factory.mktemp("pages") / "pages.tatami"
    tatami.write(path, table, index={"title": 3, "body": 1}, sort_key="url", blob=["body"], row_group_rows=100)
    return tatami.open(path)
