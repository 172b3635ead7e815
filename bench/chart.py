"""Draws speed-ups as an SVG chart: a row for each suite, with a dot for each query and a bar for the total."""

import math
from dataclasses import dataclass
from html import escape

WIDTH, LEFT, RIGHT, TOP, ROW = 760, 250, 20, 34, 44
TICKS = [0.25, 0.5, 1, 2, 3, 5, 10, 20, 50]


@dataclass(frozen=True)
class Speedups:
    title: str
    total: float
    queries: dict[str, float]


def position(speedup: float) -> float:
    low, high = math.log(TICKS[0]), math.log(TICKS[-1])
    return LEFT + (min(max(math.log(speedup), low), high) - low) / (high - low) * (WIDTH - LEFT - RIGHT)


def draw(suites: list[Speedups]) -> str:
    bottom = TOP + ROW * len(suites)
    marks = [f'<text x="{LEFT}" y="20">Times as fast as DuckDB. Dots are queries, and bars are totals.</text>']
    for tick in TICKS:
        x, colour = position(tick), "#555" if tick == 1 else "#ddd"
        marks.append(f'<path d="M{x:.0f} {TOP}V{bottom}" stroke="{colour}"/>')
        marks.append(f'<text x="{x:.0f}" y="{bottom + 16}" text-anchor="middle">{tick:g}</text>')
    for row, suite in enumerate(suites):
        y = TOP + ROW * row + ROW // 2
        marks.append(
            f'<text x="{LEFT - 10}" y="{y + 4}" text-anchor="end">{escape(suite.title)}: {suite.total:.1f}</text>'
        )
        for index, speedup in enumerate(suite.queries.values()):
            spread = index * 7 % 25 - 12  # Keeps dots from hiding each other.
            marks.append(f'<circle cx="{position(speedup):.0f}" cy="{y + spread}" r="3" fill="#d9622b" opacity=".55"/>')
        marks.append(f'<path d="M{position(suite.total):.0f} {y - 17}v34" stroke="#222" stroke-width="3"/>')
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 26}"',
            'font-family="sans-serif" font-size="13">',
            '<rect width="100%" height="100%" fill="#fff"/>',
            *marks,
            "</svg>\n",
        ]
    )
