"""Draws the README's chart from the first table of searches in docs/benchmarks.md: python bench/chart.py"""

import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
LABELS = ["a AND b", "+a b", "a phrase", "a OR b", "a question", "a web query"]
MODES = {"top 10": "#4d7c2a", "count": "#dba63a"}
TITLE = "Wikipedia, real queries: times as fast as the best of tantivy, Lucene and SeekStorm"
LEFT, TOP, ROW, BAR, WIDTH, LONGEST = 130, 64, 32, 12, 720, 520


def gains(mode: str) -> list[float]:
    rows = (DOCS / "benchmarks.md").read_text().splitlines()
    row = next(row for row in rows if row.startswith(f"| **tatami, {mode}** |"))
    return [float(gain) for gain in re.findall(r"\(([\d.]+)x\)", row)]


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{words}</text>'


def chart() -> str:
    series = {mode: gains(mode) for mode in MODES}
    scale = LONGEST / max(max(values) for values in series.values())
    height = TOP + ROW * len(LABELS) + 10
    parts = [
        f'<rect width="{WIDTH}" height="{height}" rx="8" fill="#faf9f5"/>',
        text(16, 26, TITLE, 'font-size="15" font-weight="600"'),
    ]
    for row, label in enumerate(LABELS):
        parts.append(text(LEFT - 10, TOP + row * ROW + BAR + 4, label, 'text-anchor="end"'))
    for place, (mode, colour) in enumerate(MODES.items()):
        parts.append(f'<rect x="{LEFT + place * 100}" y="38" width="10" height="10" fill="{colour}"/>')
        parts.append(text(LEFT + place * 100 + 15, 47, mode))
        for row, gain in enumerate(series[mode]):
            y = TOP + row * ROW + place * BAR
            parts.append(f'<rect x="{LEFT}" y="{y}" width="{gain * scale:.0f}" height="{BAR - 1}" fill="{colour}"/>')
            parts.append(text(LEFT + gain * scale + 5, y + BAR - 2, f"{gain:g}x", 'font-size="11"'))
    parts.append(f'<path d="M{LEFT + scale:.0f} {TOP - 6}V{height - 12}" stroke="#222" stroke-dasharray="2 3"/>')
    size = f'width="{WIDTH}" height="{height}" font-family="sans-serif" font-size="12" fill="#222"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>", ""])


if __name__ == "__main__":
    (DOCS / "images/search-speed.svg").write_text(chart())
