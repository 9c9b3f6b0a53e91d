"""One bar for each comparison with a peer. The colours are mid-tones, which read on light and dark pages alike."""

import math
from html import escape

from benchmarks.report import Report, number

_TEXT, _AHEAD, _BEHIND = "#737b85", "#2f81f7", "#d9730d"
_WIDTH, _TOP, _ROW = 880, 64, 38
_LEFT, _RIGHT = 400, 820


def _text(x: float, y: float, content: str, size: int = 12, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" font-size="{size}" {style}>{escape(content)}</text>'


def _line(x: float, top: float, bottom: float, style: str) -> str:
    return f'<line x1="{x:.1f}" x2="{x:.1f}" y1="{top}" y2="{bottom}" stroke="{_TEXT}" {style}/>'


def draw(report: Report) -> str:
    rows = [target for target in report.targets if target.against]
    powers = [math.log2(value) for target in rows for value in (target.value, target.goal)]
    low, high = math.floor(min([0, *powers])), math.ceil(max([1, *powers]))
    bottom = _TOP + _ROW * len(rows)

    def place(ratio: float) -> float:
        return _LEFT + (math.log2(ratio) - low) / (high - low) * (_RIGHT - _LEFT)

    title = "How many times faster capgate is than each peer"
    shapes = [
        f"<title>{title}</title>",
        _text(8, 22, title, 16, 'font-weight="700"'),
        _text(8, 42, f"Side by side on {report.setting['machine']}. Left of 1×, the peer is ahead. Log scale."),
    ]
    for power in range(low, high + 1):
        x = place(2**power)
        shapes.append(_line(x, _TOP - 4, bottom, f'opacity="{0.25 if power else 1}"'))
        shapes.append(
            _text(x, bottom + 16, f"{2**power}×" if power >= 0 else f"1/{2**-power}", 12, 'text-anchor="middle"')
        )
    for index, target in enumerate(rows):
        y = _TOP + _ROW * index
        start, end = sorted((place(1), place(target.value)))
        colour = _AHEAD if target.value >= 1 else _BEHIND
        shapes += [
            _text(8, y + 14, target.work, 14, 'font-weight="600"'),
            _text(8, y + 29, f"{target.figures}, against {target.against}"),
            f'<rect x="{start:.1f}" y="{y + 8}" width="{end - start:.1f}" height="18" fill="{colour}"/>',
            _text(end + 6, y + 22, f"{number(target.value)}×", 14, f'font-weight="700" fill="{colour}"'),
        ]
    size = f'width="{_WIDTH}" height="{bottom + 26}" viewBox="0 0 {_WIDTH} {bottom + 26}"'
    style = f'font-family="Helvetica, Arial, sans-serif" fill="{_TEXT}"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" role="img" {size} {style}>', *shapes, "</svg>\n"])
