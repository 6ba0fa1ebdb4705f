"""Each kind of model that Cogway takes, and what it can say without a trainer."""

import json
import os
import pathlib
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from cogway import _native, ir
from cogway._batches import Batch
from cogway._options import Option, Path, encode

if TYPE_CHECKING:
    import torch

    from cogway.importer import Imported

#: A Hugging Face folder or hub name, a `config.json`, a `.mlir` file, parsed IR or
#: a PyTorch module. None leaves it to the recipe in `config`.
Model: TypeAlias = "Path | ir.Module | torch.nn.Module | None"


class Plan(dict[str, Any]):
    """The object of `cogway plan --json`. Printing it gives the command's table."""

    def __init__(self, figures: str, table: str, svg: str) -> None:
        super().__init__(json.loads(figures))
        self._table = table
        #: A picture of memory over the step.
        self.svg = svg

    def __str__(self) -> str:
        return self._table


@dataclass(frozen=True)
class Source:
    """A model with its options, ready for the compiler."""

    options: Mapping[str, Option]
    quiet: bool
    #: The IR, for a model that no file holds.
    text: str | None = None
    imported: "Imported | None" = None
    #: Whether a batch is one tensor, so that a list of tensors is several.
    takes_one_tensor: bool = False

    def to_job(self, **changes: Option) -> _native.Job:
        return _native.Job(encode({**self.options, **changes}), self.text, self.quiet)


def find_source(
    model: Model, example_inputs: Batch, quiet: bool, options: dict[str, Any]
) -> Source:
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(model, torch.nn.Module):
        return _import(model, example_inputs, quiet, options)
    if example_inputs is not None:
        raise TypeError("`example_inputs` is only for a torch.nn.Module")
    if isinstance(model, ir.Module):
        text = model.to_text(locations=True)
        return Source({**options, "model": model.name}, quiet, text)
    if not isinstance(model, str | os.PathLike | None):
        raise TypeError(
            "the model must be a path, a name on the hub, a cogway.ir.Module or a "
            f"torch.nn.Module, but is a {type(model).__name__}"
        )
    # It is read again for a plan or an export, perhaps from another directory.
    if model and os.path.lexists(model):
        model = pathlib.Path(model).absolute()
    return Source({**options, "model": model}, quiet)


def _import(
    module: Any, example_inputs: Batch, quiet: bool, options: dict[str, Any]
) -> Source:
    from cogway.importer import import_module

    if example_inputs is None:
        raise TypeError(
            "a torch.nn.Module needs `example_inputs`: a batch that it takes, "
            "with any labels"
        )
    named = {**options, "model": type(module).__name__}
    # A mistake in the options should not wait for the import.
    job = Source(named, quiet).to_job()
    if job.has_initial_weights:
        raise _native.Error(
            "a torch.nn.Module starts from its own weights, so it takes no `init` or "
            "`init_encoder`. Load them into the module, or call `load_state_dict`"
        )
    imported = import_module(
        module, example_inputs, batch_size=job.batch_size, max_length=job.max_length
    )
    takes_one = hasattr(example_inputs, "__array__") or len(example_inputs) == 1
    return Source(
        {**named, **imported.options}, quiet, imported.text, imported, takes_one
    )


def plan(
    model: Model = None,
    *,
    example_inputs: Batch = None,
    quiet: bool = False,
    **options: Option,
) -> Plan:
    """The memory and work of training, found without compiling or allocating.

    It takes the arguments of `compile`, and `ranks` and `servers` too.
    """
    return Plan(*find_source(model, example_inputs, quiet, options).to_job().plan())


def to_ir(
    model: Model = None,
    *,
    example_inputs: Batch = None,
    quiet: bool = False,
    **options: Option,
) -> ir.Module:
    """The model in the `train` dialect, as `cogway import` writes it.

    IR names a folder's weights, but holds none: a module's start fresh.
    """
    job = find_source(model, example_inputs, quiet, options).to_job()
    return ir.parse(job.import_model())
