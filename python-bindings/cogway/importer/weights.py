"""A module's parameters, buffers and other tensors, as arguments and literals."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch

from . import ModelImportError, graph, indexing, layout
from . import formulas as f
from .batches import to_array
from .graph import Array, Element, Node, UnsupportedError
from .layout import Tensor

# A larger tensor of floats is loaded with the weights, and not written in the text.
_LARGEST_LITERAL = 1 << 14


def element_of(dtype: torch.dtype) -> Element:
    if dtype.is_complex:
        raise UnsupportedError("on complex numbers")
    return "f32" if dtype.is_floating_point else "i1" if dtype == torch.bool else "i32"


def _find_operands(nodes: Iterable[Node], slots: Mapping[str, int]) -> set[Node]:
    """What each kind of op in `slots` takes in that place, under any views."""
    return {
        graph.strip(node.operands[slots[node.op]], *graph.MOVES - {"concat"})
        for node in nodes
        if slots.get(node.op, len(node.operands)) < len(node.operands)
    }


class Weights:
    """Tensors are told apart by identity, so a tied weight is one parameter."""

    def __init__(self, module: torch.nn.Module) -> None:
        self.names: dict[int, list[str]] = {}
        for name, tensor in module.state_dict(keep_vars=True).items():
            self.names.setdefault(id(tensor), []).append(name)
        self.trained = {id(p) for p in module.parameters() if p.requires_grad}
        self.parameters = {id(p) for p in module.parameters()}
        self.values: dict[Node, Array] = {}
        self.marks: dict[Node, dict[str, Any]] = {}
        self._tensors: dict[int, Tensor] = {}

        owners: dict[int, str] = {}
        for name, parameter in module.named_parameters():
            if parameter.is_meta or torch.nn.parameter.is_lazy(parameter):
                raise ModelImportError(f"the parameter '{name}' has no values yet")
            if parameter._backward_hooks:
                raise ModelImportError(
                    f"the parameter '{name}' has a hook on its gradient"
                )
            if (
                parameter.numel()
                and owners.setdefault(parameter.data_ptr(), name) != name
            ):
                raise ModelImportError(
                    f"'{name}' and '{owners[parameter.data_ptr()]}' share their "
                    "memory. To tie them, assign one Parameter to both"
                )
            self.get(name, parameter)

    def get(self, name: str, tensor: torch.Tensor) -> Tensor:
        if id(tensor) not in self._tensors:
            self._tensors[id(tensor)] = self._convert(name, tensor)
        return self._tensors[id(tensor)]

    def _convert(self, name: str, tensor: torch.Tensor) -> Tensor:
        element = element_of(tensor.dtype)
        try:
            values = to_array(name, tensor)
        except ValueError as error:
            raise ModelImportError(str(error)) from error
        if values.size == 0:
            return indexing.full(values.shape, f.scalar(0, element))
        names = self.names.get(id(tensor))
        if element == "f32" and (names or id(tensor) in self.parameters):
            return self._declare(names or [name], values, id(tensor))
        if values.min() == values.max():
            return indexing.full(values.shape, f.scalar(values.min().item(), element))
        if element == "i32" and (values.ravel() == np.arange(values.size)).all():
            return layout.wrap(graph.iota([values.size], 0), values.shape)
        if values.size > _LARGEST_LITERAL and element != "i32":
            name = f"constant/{len(self.values)}"
            return f.cast(
                self._declare([name], values.astype("f4"), id(tensor)), element
            )
        return f.cast(layout.wrap(graph.literal(values)), element)

    def _declare(self, names: list[str], values: Array, identity: int) -> Tensor:
        node = graph.make("parameter", (), values.shape, "f32", _name=names[0])
        self.values[node] = values
        marks = self.marks[node] = {"train.parameter": names[0]}
        if names[1:]:
            marks["train.aliases"] = names[1:]
        if identity not in self.trained:
            marks["train.frozen"] = True
        if identity in self.parameters:
            node.reads_weights = True
        else:
            node.values = values
        return layout.wrap(node)

    def list_arguments(self, nodes: Iterable[Node]) -> dict[Node, dict[str, Any]]:
        """All parameters, and the buffers that are among `nodes`."""
        nodes = set(nodes)
        gains = _find_operands(nodes, {"layer_norm": 1, "rms_norm": 1})
        biases = _find_operands(nodes, {"layer_norm": 2, "linear": 2})
        for node, marks in self.marks.items():
            if node in gains or node in biases:
                marks["train.decay"] = False
            # It goes by role, since the text must not depend on the weights: a
            # checkpoint belongs to one text.
            is_drawn = len(node.shape) > 1 and "train.decay" not in marks
            marks["train.init"] = (
                {"normal": 0.02} if is_drawn else {"constant": float(node in gains)}
            )
        return {
            n: marks for n, marks in self.marks.items() if n.reads_weights or n in nodes
        }
