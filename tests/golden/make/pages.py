"""The rows that cover blobs, keys and the search index."""

import random

import pyarrow as pa

PAGE_ROWS = 1300
LONG_WORD = "x" * 300
#: Words that the analyser changes, with their tokens as docs/search.md gives them.
TOKENS = {
    "Straße": "strasse",
    "Łódź": "lodz",
    "ΟΔΌΣ": "οδοσ",
    "ﬁne": "fine",
    "Ｒust": "rust",
    "e-mail": "e mail",
    "data\u00adbase": "database",
    "ЙОД": "йод",
    "图书馆": "图 书 馆",
    "サーバ": "サ ー バ",
    "도서관": "도 서 관",
    "ข้าว": "ข \u0e49 า ว",
    "mangée": "mangee",
    "cœur": "coeur",
    "за\u0301мок": "замок",
    "ёж": "еж",
    "مَكْتَبة": "مكتبه",
    "שָׁלוֹם": "שלום",
    "٢٠٢٤": "2024",
}
#: For each stemmer, the tokens that it joins to another.
STEMS = {
    "english": {"running": "run", "runs": "run"},
    "french": {"mangee": "mang", "manger": "mang"},
    "russian": {"красный": "красн", "красная": "красн"},
}
RARE = [*TOKENS, *(word for stems in STEMS.values() for word in stems), "नमस्ते", LONG_WORD]


def pages() -> pa.Table:
    """Words follow Zipf's law, so that there are lists of every length, and pairs."""
    draw = random.Random(2)

    def text(most: int) -> str:
        words = (f"w{int(600 ** draw.random())}" for _ in range(draw.randint(0, most)))
        return " ".join(draw.choice(RARE) if draw.random() < 0.02 else word for word in words)

    # Passages that pages share are what a blob run's dictionary is made of.
    passages = [" ".join(f"<p{draw.getrandbits(24)}>" for _ in range(60)) for _ in range(12)]
    rows = range(PAGE_ROWS)
    return pa.table(
        {
            "id": rows,
            "url": [f"https://site{row // 100:02}.example/{row:04}" for row in rows],
            "digest": [draw.randbytes(4) for _ in rows],
            "title": [text(4) for _ in rows],
            "body": [None if row % 50 == 7 else text(400 if row % 90 == 0 else 24) for row in rows],
            "tags": [[text(2) for _ in range(row % 3)] for row in rows],
            "html": [None if row % 40 == 3 else str(row) + draw.choice(passages) * (row % 9 > 0) for row in rows],
            "note": [None if row < 100 else row / 4 for row in rows],
        }
    )


def long() -> pa.Table:
    """Enough rows for a dense list of two stretches, and for several bloom filters in a chunk."""
    rows = range(67_000)
    return pa.table(
        {
            "part": [row // 1000 * 3 for row in rows],
            "body": ["w1 " * (row % 14 == 0) + "w3 " * (row % 111 == 0) * (1 + row // 65_600) for row in rows],
        }
    )
