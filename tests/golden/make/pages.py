"""The rows that cover the search index."""

import random

import pyarrow as pa

PAGE_ROWS = 1300
#: Words that the analyser changes, with their tokens as docs/search.md gives them. A bar joins those of one position.
TOKENS = {
    "Straße": "strasse",
    "图书馆": "图 书 馆",
    "C++": "c|c++",
    "C#": "c|c#",
    ".NET": "net|.net",
    "Wi-Fi": "wi fi|wifi",
    "O’Farrell": "o farrell|ofarrell",
    "rock'n'roll": "rock n|rockn roll|rocknroll",
    "counter-example": "counter example",
    "1990-95": "1990 95",
    "3.11": "3 11|.11",
    "v3.11": "v3|3 11|.11",
    "lighthouses¹": "lighthouses1|lighthouses",
    "🚀": "🚀",
    "🇫🇷": "🇫🇷",
    "bed-times": "bed times|bedtimes",
}
#: For each stemmer, the tokens that it joins to another.
STEMS = {
    "english": {"running": "run", "runs": "run", "bedtimes": "bedtim", "bedtime": "bedtim", "times": "time"},
}
RARE = [*TOKENS, "running", "runs", "bedtime", "c", "net", "11"]
CHARACTERS = "图书馆大学山水日月"
#: A title's term holds its length modulo 127.
LONG_TITLE = " ".join(f"w{number}" for number in range(100, 140))
TITLES = {11: "C++", 12: "C#", 13: "c", 14: "Wi-Fi", 15: "w7 w300", 16: "w300 w7", 17: LONG_TITLE}


def pages() -> pa.Table:
    """Words follow Zipf's law, so that there are lists of every length, and pairs."""
    draw = random.Random(2)

    def text(most: int) -> str:
        words = (f"w{int(600 ** draw.random())}" for _ in range(draw.randint(0, most)))
        return " ".join(draw.choice(RARE) if draw.random() < 0.02 else word for word in words)

    def body(row: int) -> str | None:
        # A word that comes in bursts has Rice codes of their own kind.
        burst = " burst" * (row % 300 < 45 and row % 7 > 0)
        return None if row % 50 == 7 else text(400 if row % 90 == 0 else 24) + burst

    rows = range(PAGE_ROWS)
    return pa.table(
        {
            "id": rows,
            "title": [TITLES.get(row) or text(4) for row in rows],
            "body": [body(row) for row in rows],
            "tags": [[text(2) for _ in range(row % 3)] for row in rows],
            "unspaced": ["".join(draw.choices(CHARACTERS, k=row % 9)) for row in rows],
        }
    )


def long() -> pa.Table:
    """Enough rows for a dense list of two superblocks, and for Rice codes of more than 16 blocks."""
    rows = range(67_000)

    def body(row: int) -> str:
        counts = {"w1 ": row % 5 < 2, "w2 ": row % 2000 < 40, "w3 ": (row % 37 == 0) * (1 + row // 65_600)}
        return "".join(word * count for word, count in counts.items())

    return pa.table({"body": [body(row) for row in rows]})
