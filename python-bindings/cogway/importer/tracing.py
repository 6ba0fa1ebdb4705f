"""Runs `torch.export` on a module, with its batch size and lengths left open."""

import inspect
import io
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stderr
from dataclasses import dataclass
from pathlib import Path
from traceback import StackSummary, extract_tb
from typing import Any
from unittest import mock

import torch
from torch.autograd.function import BackwardCFunction
from torch.export import Dim, ExportedProgram
from torch.fx.experimental import _config as shape_config
from torch.fx.proxy import TracerBase

from . import ModelImportError
from .batches import Example
from .graph import Place

_LIBRARIES = (f"{Path(torch.__file__).parent}/", f"{Path(__file__).parents[1]}/")


def _find_users_frame(frames: StackSummary) -> StackSummary:
    """The innermost that is neither PyTorch's nor Cogway's, if there is one."""
    skipped = (*_LIBRARIES, "<eval_with_key", "<frozen")
    own = [frame for frame in frames if not frame.filename.startswith(skipped)]
    return StackSummary.from_list(own[-1:])


def read_place(stack_trace: str) -> Place | None:
    found = re.search(r'File "(.*)", line (\d+), in .*\n? *(.*)', stack_trace)
    return Place(found[1], int(found[2]), found[3]) if found else None


@contextmanager
def symbolic_settings() -> Iterator[None]:
    """For all tracing, of the module and of PyTorch's decompositions."""
    with (
        # Else checks for contiguity, and the search for an einsum's best order,
        # would tie the graph to the example's sizes.
        shape_config.patch(backed_size_oblivious=True),  # type: ignore[attr-defined]
        torch.backends.opt_einsum.flags(enabled=False),
        # Else an operator in a helper function gets the line of `forward`.
        mock.patch.object(
            TracerBase, "_filter_traceback_frames", staticmethod(_find_users_frame)
        ),
        # It would branch on a mask's values. `masks` finds out the same later.
        mock.patch(
            "torch.nn.modules.transformer._detect_is_causal_mask",
            lambda mask, is_causal=None, size=None: is_causal is True,
        ),
    ):
        yield


def _find_loss(output: Any) -> torch.Tensor:
    if isinstance(output, Mapping):
        found = [output["loss"]] if "loss" in output else list(output.values())
    elif hasattr(output, "loss"):
        found = [output.loss]
    else:
        found = list(output) if isinstance(output, tuple | list) else [output]
    scalars = [
        x
        for x in found
        if isinstance(x, torch.Tensor)
        and x.is_floating_point()
        and all(isinstance(size, int) and size == 1 for size in x.shape)
    ]
    trained = [x for x in scalars if x.requires_grad]
    if len(trained) == 1:
        return trained[0].reshape(())
    if trained:
        raise ModelImportError(
            f"forward returns {len(trained)} scalars that have gradients. Return only "
            "the loss, or a dict in which it is called 'loss'"
        )
    if scalars:
        raise ModelImportError(
            "the loss depends on no parameter that requires a gradient"
        )
    raise ModelImportError(
        "forward must return a scalar loss, alone or in a tuple or dict, but its "
        f"{type(output).__name__} has none. Do example_inputs include the labels?"
    )


def _refuse_custom_gradients(loss: torch.Tensor) -> None:
    """An export keeps only the `forward` of an `autograd.Function`."""
    pending, seen = [loss.grad_fn], set()
    while pending:
        step = pending.pop()
        if step is None or step in seen:
            continue
        if isinstance(step, BackwardCFunction):
            raise ModelImportError(
                f"the module has a backward of its own, {type(step).__name__}, from an "
                "autograd.Function, a backward hook or gradient checkpointing. Cogway "
                "derives gradients from forward, and plans what to recompute itself"
            )
        seen.add(step)
        pending += [earlier for earlier, _ in step.next_functions]


class _LossOf(torch.nn.Module):
    def __init__(
        self, model: torch.nn.Module, example: Example, ties: list[list[int]]
    ) -> None:
        super().__init__()
        self.model, self.ties = model, ties
        self.names, self.settings = example.names, example.settings
        self.is_positional = example.is_positional

    def forward(self, tensors: list[torch.Tensor]) -> torch.Tensor:
        for x in tensors:
            torch._check(x.shape[0] == tensors[0].shape[0])
        for first, *others in self.ties:
            for other in others:
                torch._check(tensors[other].shape[1] == tensors[first].shape[1])
        rest = iter(tensors)
        given = {
            n: self.settings[n] if n in self.settings else next(rest)
            for n in self.names
        }
        output = (
            self.model(*given.values()) if self.is_positional else self.model(**given)
        )
        loss = _find_loss(output)
        _refuse_custom_gradients(loss)
        return loss


def _measure(sized: Any) -> Any:
    return sized.shape[0] if isinstance(sized, torch.Tensor) else len(sized)


@contextmanager
def _leaving_len_open(module: torch.nn.Module) -> Iterator[None]:
    """Python's `len` must give an `int`, so `len(x)` would fix the batch size."""
    with ExitStack() as stack:
        for layer in module.modules():
            names = getattr(inspect.unwrap(layer.forward), "__globals__", {})
            is_users = not names.get("__name__", "torch.").startswith("torch.")
            if is_users and names.setdefault("len", _measure) is _measure:
                stack.callback(names.pop, "len", None)
        yield


@dataclass(frozen=True)
class Trace:
    program: ExportedProgram
    root: torch.nn.Module
    """What the program's names are relative to."""

    @property
    def inputs(self) -> list[torch.Tensor]:
        """Their symbolic stand-ins, in the order of the example's tensors."""
        names = self.program.graph_signature.user_inputs
        nodes = self.program.graph.find_nodes(op="placeholder")
        return [node.meta["val"] for node in nodes if node.name in names]


def trace(module: torch.nn.Module, example: Example, *, has_lengths: bool) -> Trace:
    """A length is a second dimension that the module leaves open.

    Those that are equal in the example are taken to be one.
    """
    # A batch of 1 would broadcast, and so take paths of its own.
    copies = 2 if example.size == 1 else 1
    device = next(module.parameters()).device
    tensors = [torch.cat([x] * copies).to(device) for x in example.tensors.values()]
    shapes: list[dict[int, Any]] = [{0: Dim.AUTO} for _ in tensors]
    ties: dict[int, list[int]] = {}
    for index, x in enumerate(tensors):
        if has_lengths and x.ndim > 1 and x.shape[1] > 1:
            shapes[index][1] = Dim.AUTO
            ties.setdefault(x.shape[1], []).append(index)
    root = _LossOf(module, example, list(ties.values()))
    # An export that fails prints all of its graph so far.
    held = io.StringIO()
    try:
        with torch.enable_grad(), _leaving_len_open(module), redirect_stderr(held):
            program = torch.export.export(root, (tensors,), dynamic_shapes=(shapes,))
    except ModelImportError:
        raise
    except Exception as error:
        frame = _find_users_frame(extract_tb(error.__traceback__))
        place = read_place("".join(frame.format())) or Place()
        cause = str(error).strip().partition("\n")[0]
        raise ModelImportError(
            f"{place}: torch.export cannot trace the module: {cause}\n    {place.code}"
        ) from error
    sys.stderr.write(held.getvalue())
    return Trace(program, root)
