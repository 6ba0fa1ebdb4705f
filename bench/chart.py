"""Charts, as SVG."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import NamedTuple

INK, FAINT, GRID = "#1f2933", "#616e7c", "#e4e7eb"
Point = tuple[float, float]


@dataclass(frozen=True)
class Axis:
    name: str
    # The label at each value. The axis runs from the lowest to the highest.
    ticks: Mapping[float, str]

    def measure(self, value: float) -> float:
        return (value - min(self.ticks)) / (max(self.ticks) - min(self.ticks))


class Frame(NamedTuple):
    """The width of a picture, and the edges of its plot."""

    width: int
    left: int
    right: int
    top: int
    bottom: int


LANDSCAPE = Frame(760, 64, 736, 76, 384)


class Chart:
    def __init__(
        self,
        title: str,
        subtitle: str,
        across: Axis,
        up: Axis,
        frame: Frame = LANDSCAPE,
    ) -> None:
        self.across, self.up, self.frame = across, up, frame
        width, left, right, top, bottom = frame
        height = bottom + 56
        self.parts = [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" '
            f'height="{height}" viewBox="0 0 {width} {height}" '
            'font-family="Helvetica, Arial, sans-serif" font-size="13" role="img">',
            f"<title>{escape(title)}</title>",
            f'<rect width="{width}" height="{height}" fill="#fff"/>',
        ]
        self.add_text(20, 32, title, "start", INK, 'font-size="18" font-weight="bold"')
        self.add_text(20, 53, subtitle, "start", FAINT)
        self.add_text((left + right) / 2, bottom + 42, across.name, "middle", FAINT)
        for value, label in across.ticks.items():
            x, _ = self.locate(value, 0)
            self.parts.append(f'<path d="M{x:.1f} {top}V{bottom}" stroke="{GRID}"/>')
            self.add_text(x, bottom + 20, label, "middle", FAINT)
        for value, label in up.ticks.items():
            _, y = self.locate(0, value)
            self.parts.append(f'<path d="M{left} {y:.1f}H{right}" stroke="{GRID}"/>')
            self.add_text(left - 8, y + 4, label, "end", FAINT)

    def locate(self, across: float, up: float) -> Point:
        _, left, right, top, bottom = self.frame
        return (
            left + (right - left) * self.across.measure(across),
            bottom - (bottom - top) * self.up.measure(up),
        )

    def add_text(
        self, x: float, y: float, text: str, anchor: str, colour: str, style: str = ""
    ) -> None:
        place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="{colour}"'
        self.parts.append(f"<text {place} {style}>{escape(text)}</text>")

    def add_line(self, values: Sequence[Point], colour: str, dot: float) -> list[Point]:
        """Returns where the points are. `dot` is their radius."""
        marks = [self.locate(*value) for value in values]
        line = " ".join(f"{x:.1f},{y:.1f}" for x, y in marks)
        self.parts.append(f'<polyline points="{line}" fill="none" stroke="{colour}"/>')
        self.parts += [
            f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{dot}" fill="{colour}"/>'
            for x, y in marks
        ]
        return marks

    def add_box(
        self, left: float, right: float, middle: float, height: float, colour: str
    ) -> None:
        place = f'x="{left:.1f}" y="{middle - height / 2:.1f}"'
        size = f'width="{right - left:.1f}" height="{height}"'
        self.parts.append(f'<rect {place} {size} fill="{colour}"/>')

    def finish(self) -> str:
        return "\n".join([*self.parts, "</svg>\n"])
