"""The steps of an import, in order."""

import json
import warnings
from typing import Any

import torch
from torch.export.graph_signature import InputKind

from . import Imported, ModelImportError, graph, layout
from . import formulas as f
from .batches import Example, Preparer
from .graph import Graph, Node, UnsupportedError
from .guards import Symbols
from .layout import Tensor
from .printing import print_model
from .shares import take_share
from .sizes import LengthError
from .tracing import Trace, symbolic_settings, trace
from .translation import Cell, Translator, find_layer_ends
from .weights import Weights, element_of

_DEFAULT_BATCH_SIZE = 8
_DEFAULT_LENGTH = 512


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=4)


def _list_cells(traced: Trace, weights: Weights, inputs: list[Tensor]) -> list[Cell]:
    cells, rest = [], iter(inputs)
    owned: dict[str, torch.Tensor] = dict(
        traced.root.named_parameters(remove_duplicate=False)
    )
    owned |= traced.root.named_buffers(remove_duplicate=False)
    for spec in traced.program.graph_signature.input_specs:
        if spec.kind == InputKind.USER_INPUT:
            cells.append(Cell(next(rest)))
            continue
        path = str(spec.target)
        tensor = owned[path] if path in owned else traced.program.constants.get(path)
        name = path.removeprefix("model.")
        if not isinstance(tensor, torch.Tensor):
            raise ModelImportError(f"the module reads '{name}', which is no tensor")
        try:
            cells.append(Cell(weights.get(name, tensor), state_name=name))
        except UnsupportedError as error:
            raise ModelImportError(f"'{name}' is unsupported: it is {error}") from None
    return cells


def _report(translator: Translator, loss: Node) -> None:
    """Raises an error if the loss needs an operator that failed."""
    marks = [
        n for n in graph.ancestors(loss, *translator.fatal) if n in translator.failures
    ]
    errors = [translator.failures[mark] for mark in marks]
    if graph.current().example_lengths:
        for error in errors:
            if isinstance(error, LengthError):
                raise error
    lines = {}
    for mark, error in zip(marks, errors, strict=True):
        name = mark.attributes["_of"].removesuffix(".default")
        line = f"{mark.place}: {name} {error}".rstrip()
        lines[line] = f"\n  {line}" + (mark.place.code and f"\n      {mark.place.code}")
    if lines:
        raise ModelImportError(
            "the module has unsupported operators:" + "".join(lines.values())
        )


def _describe(module: torch.nn.Module) -> dict[str, str]:
    """A transformers model keeps its config, so that transformers loads the output."""
    config: Any = getattr(module, "config", None)
    if not hasattr(module, "save_pretrained") or not hasattr(config, "to_json_string"):
        return {}
    entries = json.loads(config.to_json_string())
    entries |= {"architectures": [type(module).__name__], "dtype": "float32"}
    return {"train.config": json.dumps(entries, indent=2, sort_keys=True) + "\n"}


def _import(
    module: torch.nn.Module,
    example: Example,
    batch_size: int,
    max_length: int | None,
    *,
    has_lengths: bool,
) -> Imported:
    traced = trace(module, example, has_lengths=has_lengths)
    symbols = Symbols(traced.inputs, list(example.tensors.values()))
    lengths = symbols.example_lengths
    if max_length and max(lengths, default=0) > max_length:
        raise ModelImportError(
            f"the example has length {max(lengths)}, but max_length is {max_length}"
        )
    state = Graph(
        max_length or max(_DEFAULT_LENGTH, *lengths, 0), example.arrays, lengths
    )
    with state.building():
        symbols.bound_lengths()
        shapes = dict(
            zip(example.tensors, map(symbols.shape, traced.inputs), strict=True)
        )
        fields, inputs = [], []
        for name, x in example.tensors.items():
            element = element_of(x.dtype)
            fields.append(
                graph.field_input(
                    name, shapes[name], "f32" if element == "f32" else "i32"
                )
            )
            inputs.append(f.cast(layout.wrap(fields[-1]), element))

        weights = Weights(module)
        layer_ends = find_layer_ends(traced.program.graph, traced.root)
        translator = Translator(symbols, weights, layer_ends)
        outputs = translator.run(
            traced.program.graph_module, _list_cells(traced, weights, inputs)
        )
        loss = outputs[-1].read()
        _report(translator, loss.node)
        if lengths and max_length and state.longest < max_length:
            raise ModelImportError(
                f"max_length is {max_length}, but the module takes at most "
                f"{state.longest}"
            )
        guards = symbols.list_guards()
        for guard in guards:
            guard.check(batch_size, state.longest)
        share = take_share(layout.dense(loss))

    nodes = graph.ancestors(share.loss)
    ports = [*fields, *(n for n in nodes if n.op == "input" and n not in fields)]
    arguments = {node: {"train.input": node.attributes["name"]} for node in ports}
    for node, how in share.counted.items():
        arguments[node]["train.counted"] = how
    parameters = weights.list_arguments(nodes)
    attributes = _describe(module)
    if share.mixed_at:
        attributes["train.whole_batch"] = f"{share.mixed_at} mixes its examples"
    if state.drawn_at:
        _warn(f"{state.drawn_at} draws random numbers, which evaluation will also draw")
    return Imported(
        print_model(share.loss, arguments | parameters, attributes, state.longest),
        {m["train.parameter"]: weights.values[node] for node, m in parameters.items()},
        {
            alias: marks["train.parameter"]
            for marks in parameters.values()
            for alias in marks.get("train.aliases", ())
        },
        frozenset(
            m["train.parameter"] for m in parameters.values() if "train.frozen" in m
        ),
        {"batch_size": batch_size} | ({"max_length": state.longest} if lengths else {}),
        Preparer(
            example,
            shapes,
            state.longest,
            list(state.checks.values()),
            [guard for guard in guards if guard.is_users],
        ),
    )


@symbolic_settings()
def assemble(
    module: torch.nn.Module, inputs: Any, batch_size: int | None, max_length: int | None
) -> Imported:
    for name, bound in (("batch_size", batch_size), ("max_length", max_length)):
        if bound is not None and (not isinstance(bound, int) or bound < 1):
            raise ModelImportError(
                f"{name} must be a positive integer, but is {bound!r}"
            )
    if not any(parameter.requires_grad for parameter in module.parameters()):
        raise ModelImportError("the module has no parameter that requires a gradient")
    if not module.training and any(
        isinstance(layer, torch.nn.Dropout) and layer.p > 0
        for layer in module.modules()
    ):
        _warn(
            "the module is in eval mode, so it trains without dropout. Call "
            ".train() first to keep it"
        )
    example = Example(module, inputs)
    batch_size = batch_size or max(example.size, _DEFAULT_BATCH_SIZE)
    try:
        return _import(module, example, batch_size, max_length, has_lengths=True)
    except LengthError as error:
        cause = error
    try:
        imported = _import(module, example, batch_size, None, has_lengths=False)
    except LengthError as error:
        raise ModelImportError(
            f"the module needs a fixed batch size: {error}"
        ) from None
    _warn(f"each batch must be as long as the example, because {cause}")
    return imported
