"""Draws speeds as an SVG: a bar from 1× to each, on a logarithmic axis."""

import math
from html import escape

# In pixels: the chart's width, the plot's edges, and the height of a row.
WIDTH, LEFT, RIGHT, TOP, ROW = 760, 245, 730, 68, 24
# It has a background of its own, since a page's theme need not be the one that the browser reports.
STYLE = """
text { font: 13px system-ui, Helvetica, Arial, sans-serif } .title { font-size: 16px }
.title, .speed { font-weight: 600 }
.page { fill: #ffffff } text { fill: #1f2328 } .note { fill: #59636e }
.grid { stroke: #dfe3e8 } .par { stroke: #59636e } .win { fill: #79b8ff } .loss { fill: #f5a962 }
@media (prefers-color-scheme: dark) {
.page { fill: #0d1117 } text { fill: #f0f6fc } .note { fill: #9198a1 }
.grid { stroke: #2b323b } .par { stroke: #9198a1 } .win { fill: #1f6feb } .loss { fill: #bd561d }
}
"""
TICKS = (0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 8)


def text(left: float, top: float, words: str, kind: str = "label", anchor: str = "start") -> str:
    return f'<text x="{left}" y="{top}" class="{kind}" text-anchor="{anchor}">{escape(words)}</text>'


def chart(title: str, note: str, speeds: dict[str, float]) -> str:
    least, most = min(1, *speeds.values()) / 1.05, max(2, *speeds.values()) * 1.05
    bottom = TOP + ROW * len(speeds)
    height = bottom + 32

    def x(speed: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * math.log(speed / least) / math.log(most / least), 1)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}">',
        f"<title>{escape(title)}</title><style>{STYLE}</style>",
        f'<rect width="{WIDTH}" height="{height}" rx="6" class="page"/>',
        text(16, 28, title, "title"),
        text(16, 49, note, "note"),
    ]
    for tick in (tick for tick in TICKS if least <= tick <= most):
        kind = "par" if tick == 1 else "grid"
        parts.append(f'<line x1="{x(tick)}" x2="{x(tick)}" y1="{TOP}" y2="{bottom}" class="{kind}"/>')
        parts.append(text(x(tick), bottom + 18, f"{tick:g}×", "note", "middle"))
    for row, (name, speed) in enumerate(sorted(speeds.items(), key=lambda item: -item[1])):
        middle = TOP + ROW * row + ROW // 2
        start, end = sorted((x(1), x(speed)))
        kind = "win" if speed >= 1 else "loss"
        parts += [text(16, middle + 4, name), text(LEFT - 12, middle + 4, f"{speed:.2f}×", "speed", "end")]
        parts.append(f'<rect x="{start}" y="{middle - 8}" width="{end - start:.1f}" height="16" class="{kind}"/>')
    return "\n".join([*parts, "</svg>\n"])
