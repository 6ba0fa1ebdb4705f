"""Writes a graph as the text of a `@model`."""

import math
import struct
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .graph import Node, ancestors
from .sizes import Size, spell


def _quote(text: str) -> str:
    plain = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02X}"
        for byte in text.encode(errors="replace")
    )
    return '"' + "".join(plain) + '"'


def _spell_float(number: float) -> str:
    if not math.isfinite(number):
        return "0x" + struct.pack(">d", number).hex().upper()
    digits, _, exponent = repr(float(number)).partition("e")
    return digits + ("" if "." in digits else ".0") + (exponent and "e" + exponent)


class _Printer:
    def __init__(self, longest: int) -> None:
        self.longest = longest
        self.names: dict[Node, str] = {}

    def value(self, value: Any) -> str:
        match value:
            case bool():
                return str(value).lower()
            case int():
                return str(value)
            case float():
                return _spell_float(value) + ("" if math.isfinite(value) else " : f64")
            case str():
                return _quote(value)
            case tuple() | list():
                return "[" + ", ".join(map(self.value, value)) + "]"
        if type(value) is dict:
            return self.attributes(value).strip()
        return f"#train.dim<{spell(value, self.longest)}>"

    def attributes(self, attributes: Mapping[str, Any]) -> str:
        """True is a bare name."""
        parts = [
            name if value is True else f"{name} = {self.value(value)}"
            for name, value in attributes.items()
            if not name.startswith("_")
        ]
        return " {" + ", ".join(parts) + "}" if parts else ""

    def sizes(self, shape: Sequence[Size]) -> str:
        return ", ".join(spell(size, self.longest) for size in shape)

    def type(self, node: Node) -> str:
        if node.op == "even_segments":
            return f"segments<{self.sizes(node.attributes['_sizes'])}>"
        return f"{node.element}[{self.sizes(node.shape)}]"

    def line(
        self, node: Node, name: str, op: str, attributes: str, types: Sequence[str]
    ) -> str:
        names = ", ".join(self.names[operand] for operand in node.operands)
        taken = ", ".join(map(self.type, node.operands))
        text = f"    {name} = train.{op} {names}".rstrip() + attributes
        text += f" : ({taken}) -> ({', '.join(types)})"
        if node.place.file:
            text += f" loc({_quote(node.place.file)}:{node.place.line}:1)"
        return text

    def op(self, node: Node) -> str:
        name = self.names[node] = f"%{len(self.names)}"
        attributes, types = self.attributes(node.attributes), [self.type(node)]
        if node.values is not None:
            numbers = ", ".join(map(_spell_float, node.values.ravel().tolist()))
            attributes = f" {{values = array<f64: {numbers}>}}"
        if node.op == "attention":
            name += f", %log_sum{name[1:]}"
            types.append(
                f"f32[{self.sizes([node.attributes['heads'], node.shape[0]])}]"
            )
        return self.line(node, name, node.op, attributes, types)

    def split(self, pieces: Sequence[Node]) -> str:
        names = [f"%{len(self.names) + index}" for index in range(len(pieces))]
        self.names.update(zip(pieces, names, strict=True))
        dim = self.attributes({"dim": pieces[0].attributes["dim"]})
        types = list(map(self.type, pieces))
        return self.line(pieces[0], ", ".join(names), "split", dim, types)


def _find_splits(nodes: Sequence[Node]) -> dict[Node, list[Node]]:
    """Slices that cover a tensor. As one split, their gradient is one concat."""
    siblings = defaultdict(list)
    for node in nodes:
        if node.op == "slice" and isinstance(node.attributes["start"], int):
            siblings[node.operands[0], node.attributes["dim"]].append(node)
    splits = {}
    for (whole, dim), pieces in siblings.items():
        pieces.sort(key=lambda piece: piece.attributes["start"])
        starts = [piece.attributes["start"] for piece in pieces]
        ends = [s + piece.shape[dim] for s, piece in zip(starts, pieces, strict=True)]
        if whole.reads_weights and [*starts, whole.shape[dim]] == [0, *ends]:
            splits.update(dict.fromkeys(pieces, pieces))
    return splits


def print_model(
    loss: Node,
    arguments: Mapping[Node, Mapping[str, Any]],
    attributes: Mapping[str, str],
    longest: int,
) -> str:
    """`arguments` has the attributes of each, and `attributes` the module's."""
    printer = _Printer(longest)

    def declare() -> Iterator[str]:
        for node, marks in arguments.items():
            name = printer.names[node] = f"%arg{len(printer.names)}"
            kind = f"!train.tensor<{printer.type(node)}>"
            yield f"      {name}: {kind}{printer.attributes(marks)}"

    lines = [
        f"module attributes{printer.attributes(attributes)} {{"
        if attributes
        else "module {",
        "  func.func @model(",
        ",\n".join(declare()) + ")",
        '      -> (!train.tensor<f32[]> {train.output = "loss"}) {',
    ]
    nodes = ancestors(loss)
    splits = _find_splits(nodes)
    for node in nodes:
        if node not in printer.names:
            lines.append(
                printer.split(splits[node]) if node in splits else printer.op(node)
            )
    lines += [
        f"    return {printer.names[loss]} : !train.tensor<f32[]>",
        "  }",
        "}",
        "",
    ]
    return "\n".join(lines)
