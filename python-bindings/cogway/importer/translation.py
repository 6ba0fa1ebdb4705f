"""Walks an exported graph, and applies each operator's rule.

An operator that fails leaves a mark in the graph, and the walk goes on. So all
that the loss depends on can be reported at once, and the rest do no harm.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import fx
from torch._decomp import decomposition_table
from torch._ops import OpOverload
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils import _pytree as pytree

from . import formulas as f
from . import graph, layout
from .graph import Node, UnsupportedError
from .guards import Symbols
from .layout import Tensor
from .rules import INVERSES, RULES, SCALAR_RULES, SHAPED_RULES, UNUSED
from .sizes import LengthError
from .tracing import read_place
from .weights import Weights, element_of

_MOST_DECOMPOSITIONS = 8
# How a literal tensor arrives. Nothing else holds the copy, so it is no view.
_LITERAL = (torch.ops.aten.lift_fresh_copy.default, torch.ops.aten.detach_.default)


@dataclass(frozen=True)
class Unknown:
    """The result of an operator that failed, where not even its shape is known."""

    node: Node


@dataclass(eq=False)
class Cell:
    """What an fx node holds. A view follows its base through writes to either."""

    value: Any
    base: Cell | None = None
    derive: Callable[[Any], Any] | None = None
    undo: Callable[[Tensor, Tensor], Tensor] | None = None
    seen: Any = None
    state_name: str = ""
    """Set if it is a tensor of the module, which no step may change."""

    def read(self) -> Any:
        if self.base and self.derive and self.base.read() is not self.seen:
            self.seen = self.base.read()
            is_unknown = isinstance(self.seen, Unknown)
            self.value = self.seen if is_unknown else self.derive(self.seen)
        return self.value

    def write(self, value: Tensor | Unknown) -> None:
        if not self.base:
            self.value = value
        elif isinstance(value, Unknown) or isinstance(self.base.read(), Unknown):
            self.base.write(value if isinstance(value, Unknown) else self.base.read())
        elif self.undo:
            self.base.write(self.undo(self.base.read(), value))
        else:
            raise UnsupportedError("in place, on this kind of view")

    @property
    def root(self) -> Cell:
        return self.base.root if self.base else self


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple | list):
        for item in value:
            yield from _leaves(item)
    else:
        yield value


def _shares_memory(result: Any, base: Any) -> bool:
    first = next(_leaves(result), None)
    return (
        isinstance(first, torch.Tensor)
        and isinstance(base, torch.Tensor)
        and first.untyped_storage()._cdata == base.untyped_storage()._cdata
    )


def _writes_first(op: OpOverload) -> bool:
    alias = op._schema.arguments[0].alias_info if op._schema.arguments else None
    return bool(alias and alias.is_write) and torch.Tag.inplace_view not in op.tags


def _keep_history(old: Any, new: Any) -> Any:
    """A write under `no_grad` changes a tensor's values, and not its gradient."""
    if not isinstance(old, Tensor) or isinstance(new, Unknown) or f.detach(old) is old:
        return new
    zero = f.sub(old, f.detach(old))
    return f.add(f.detach(new), f.where(f.compare("==", zero, 0), zero, 0.0))


def _get_name(op: OpOverload) -> str:
    """That of the plain form, for an operator in place."""
    name: str = op.overloadpacket.__name__ if op.namespace == "aten" else op.name()
    return name if name.endswith("__") else name.removesuffix("_")


def _find_rule(op: OpOverload) -> tuple[Callable[..., Any] | None, bool]:
    """And whether it takes the result's shape."""
    name = _get_name(op)
    rule = RULES.get(f"{name}.{op._overloadname}") or RULES.get(name)
    return (rule, False) if rule else (SHAPED_RULES.get(name), True)


def find_layer_ends(program: fx.Graph, root: torch.nn.Module) -> set[fx.Node]:
    """The last result of each block in a list of blocks of one class."""
    blocks: set[str] = set()
    for name, module in root.named_modules():
        if isinstance(module, torch.nn.ModuleList | torch.nn.Sequential):
            kinds = [type(child) for child in module]
            for key, child in module.named_children():
                if kinds.count(type(child)) > 1 and any(child.children()):
                    blocks.add(f"{name}.{key}")

    def find_block(node: fx.Node) -> str | None:
        stack = node.meta.get("nn_module_stack", {}).items()
        return next((call for call, (path, _) in stack if path in blocks), None)

    ends = {}
    for node in program.nodes:
        block = find_block(node)
        if block and any(find_block(user) != block for user in node.users):
            ends[block] = node
    return set(ends.values())


class Translator:
    def __init__(
        self, symbols: Symbols, weights: Weights, layer_ends: set[fx.Node]
    ) -> None:
        self.symbols, self.weights, self.layer_ends = symbols, weights, layer_ends
        self.state = graph.current()
        self.has_gradients = True
        self.depth = 0
        self.failures: dict[Node, Exception] = {}
        """The marks that say why. Any other only passes one on."""
        self.fatal: list[Node] = []
        """Those that count even if the loss does not depend on them."""

    def run(self, module: fx.GraphModule, inputs: Sequence[Cell]) -> Any:
        """The cells of the graph's outputs."""
        cells = dict(
            zip(module.graph.find_nodes(op="placeholder"), inputs, strict=True)
        )
        for node in module.graph.nodes:
            if node.op == "get_attr":
                held = operator.attrgetter(node.target)(module)
                is_tensor = isinstance(held, torch.Tensor)
                cells[node] = Cell(
                    self.weights.get(node.name, held) if is_tensor else held
                )
            elif node.op == "call_function":
                if not self.depth and (place := read_place(node.stack_trace or "")):
                    self.state.place = place
                cells[node] = self._visit(node, cells)
                if node in self.layer_ends:
                    self._end_layer(cells[node])
        outputs = module.graph.output_node().args[0]
        return pytree.tree_map_only(fx.Node, cells.__getitem__, outputs)

    def _end_layer(self, cell: Cell) -> None:
        x = cell.read()
        if (
            isinstance(x, Tensor)
            and x.element == "f32"
            and x.rank > 1
            and x.node.reads_data
        ):
            cell.value = x.over(graph.like(x.node, "layer_boundary", x.node))

    def _visit(self, node: fx.Node, cells: dict[fx.Node, Cell]) -> Cell:
        target: Any = node.target
        sources = [cells[source] for source in node.all_input_nodes]
        if target is operator.getitem:
            whole, pick = sources[0], operator.itemgetter(node.args[1])
            if whole.base or not isinstance(whole.value, tuple | list):
                return Cell(None, whole, pick)
            return item if isinstance(item := pick(whole.value), Cell) else Cell(item)
        if getattr(target, "__name__", "").startswith("wrap_with_"):
            return Cell(self._inline(node, cells))
        if node.meta.get("val") is None and not node.users:
            return Cell(None)
        if not isinstance(target, OpOverload) or not _writes_first(target):
            return self._attempt(node, sources, lambda: self._compute(node, cells))

        written = cells[next(_leaves(node.args[0]))]
        result = self._attempt(node, sources, lambda: self._compute(node, cells)).read()
        try:
            if name := written.root.state_name:
                raise UnsupportedError(
                    f"on '{name}', as a step can change only trained weights"
                )
            old = written.root.read()
            written.write(result)
            if not self.has_gradients:
                written.root.write(_keep_history(old, written.root.read()))
        except (UnsupportedError, LengthError) as error:
            self.fatal.append(self._mark(node, sources, error))
        return written

    def _inline(self, node: fx.Node, cells: dict[fx.Node, Cell]) -> Any:
        """A region of `no_grad`, or of `autocast`, which `precision` overrides."""
        given = [
            cells[argument] for argument in node.args if isinstance(argument, fx.Node)
        ]
        had_gradients = self.has_gradients
        if "set_grad_enabled" in str(node.target):
            self.has_gradients = bool(node.args[0])
        outputs = self.run(given[0].value, given[1:])
        self.has_gradients = had_gradients
        return outputs

    def _mark(
        self, node: fx.Node, sources: Sequence[Cell], error: Exception | None
    ) -> Node:
        read = _leaves([source.read() for source in sources])
        operands = [x.node for x in read if isinstance(x, Tensor | Unknown)]
        name = str(node.target) if isinstance(node.target, OpOverload) else node.name
        mark = graph.make(
            "failure", operands, [], "f32", _of=name, _at=self.state.place
        )
        mark.reads_weights = True
        if error:
            self.failures[mark] = error
        return mark

    def _attempt(
        self, node: fx.Node, sources: Sequence[Cell], run: Callable[[], Cell]
    ) -> Cell:
        try:
            return run()
        except (UnsupportedError, LengthError) as error:
            mark = self._mark(node, sources, error)
        except _UnknownOperandError:
            mark = self._mark(node, sources, None)

        def stand_in(x: torch.Tensor) -> Tensor:
            shape, element = self.symbols.shape(x), element_of(x.dtype)
            return layout.wrap(graph.make("failure", [mark], shape, element))

        value = node.meta.get("val")
        try:
            if all(isinstance(x, torch.Tensor) for x in _leaves(value)):
                return Cell(pytree.tree_map(stand_in, value))
        except (UnsupportedError, LengthError):
            pass
        return Cell(Unknown(mark))

    def _compute(self, node: fx.Node, cells: dict[fx.Node, Cell]) -> Cell:
        op = node.target
        wanted: Any = node.meta.get("val")
        if isinstance(
            wanted, torch.SymInt | torch.SymFloat | torch.SymBool | int | float
        ):
            return Cell(self._compute_scalar(node, cells))
        if not isinstance(op, OpOverload) or any(
            a.is_out for a in op._schema.arguments
        ):
            raise UnsupportedError
        rule, takes_shape = _find_rule(op)
        if not rule:
            return self._decompose(node, cells)
        names = [argument.name for argument in op._schema.arguments]
        used = [
            x for name, x in zip(names, node.args, strict=False) if name not in UNUSED
        ]
        given = self._read(used, cells)
        named = {
            n: self._read(x, cells) for n, x in node.kwargs.items() if n not in UNUSED
        }
        shapes = pytree.tree_map(lambda x: list(self.symbols.shape(x)), [wanted])
        first, has_gradients = shapes if takes_shape else [], self.has_gradients

        def finish(result: f.Operand, like: torch.Tensor) -> Tensor:
            x = f.scalar(result, element_of(like.dtype))
            if x.shape != self.symbols.shape(like):
                raise LengthError(
                    f"its shape would be {x.shape}, not {list(like.shape)}"
                )
            return x if has_gradients else f.detach(x)

        def derive(*changed: Any) -> Any:
            try:
                result = rule(*first, *changed, *given[len(changed) :], **named)
            except (TypeError, AttributeError, IndexError) as error:
                # As when a rate is computed, or a tensor is empty.
                raise UnsupportedError("with these arguments") from error
            if isinstance(wanted, torch.Tensor):
                return finish(result, wanted)
            return list(map(finish, result, wanted))

        base = node.args[0] if node.args else None
        if (
            not isinstance(base, fx.Node)
            or _writes_first(op)
            or (base.target, op) == _LITERAL
            or not _shares_memory(wanted, base.meta.get("val"))
        ):
            return Cell(derive())
        cell = Cell(derive(), cells[base], derive, seen=given[0])
        if inverse := INVERSES.get(_get_name(op)):
            cell.undo = lambda whole, part: inverse(whole, part, *given[1:])
        return cell

    def _read(self, arguments: Any, cells: dict[fx.Node, Cell]) -> Any:
        values = fx.node.map_arg(arguments, lambda node: cells[node].read())
        if any(isinstance(value, Unknown) for value in _leaves(values)):
            raise _UnknownOperandError
        return values

    def _compute_scalar(self, node: fx.Node, cells: dict[fx.Node, Cell]) -> Any:
        wanted, name = node.meta["val"], getattr(node.target, "__name__", "")
        if isinstance(wanted, int | float):
            return wanted
        rule = None if isinstance(node.target, OpOverload) else SCALAR_RULES.get(name)
        if isinstance(wanted, torch.SymInt):
            try:
                return self.symbols.size(wanted)
            except UnsupportedError:
                self._read(node.args, cells)
                raise
        given = self._read(node.args, cells)
        if not rule or isinstance(wanted, torch.SymBool):
            raise UnsupportedError("where Python reads a value")
        return rule(*given)

    def _decompose(self, node: fx.Node, cells: dict[fx.Node, Cell]) -> Cell:
        """Traces PyTorch's own definition of an operator in terms of others."""
        op: Any = node.target
        plain = (
            getattr(torch.ops.aten, _get_name(op), None) if _writes_first(op) else None
        )
        op = getattr(plain, op._overloadname, op)
        formula = op.decompose if op._can_decompose() else decomposition_table.get(op)
        if not formula or self.depth > _MOST_DECOMPOSITIONS:
            raise UnsupportedError
        sources = node.all_input_nodes

        def call(*values: Any) -> Any:
            known = dict(zip(sources, values, strict=True))
            given, named = fx.node.map_arg((node.args, node.kwargs), known.__getitem__)
            return formula(*given, **named)

        try:
            with torch.no_grad():
                parts = make_fx(call, tracing_mode="symbolic")(
                    *(source.meta["val"] for source in sources)
                )
        except Exception as error:
            raise UnsupportedError from error
        known = len(self.failures)
        self.depth += 1
        outputs = self.run(parts, [cells[source] for source in sources])
        self.depth -= 1
        # The user wrote this operator, and not those that it is made of.
        for mark in list(self.failures)[known:]:
            mark.attributes["_of"] = str(node.target)
        if isinstance(outputs, Cell):
            return outputs
        return Cell([cell and cell.read() for cell in outputs])


class _UnknownOperandError(Exception):
    pass
