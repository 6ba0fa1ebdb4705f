"""`compile`, and the trainer that it returns."""

import contextlib
import json
import os
import pathlib
import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import FrameType
from typing import Any, TypeAlias, overload

from cogway import _native
from cogway._batches import Batch, Batches, Data, Files, are_files, to_columns
from cogway._models import Model, Plan, Source, find_source
from cogway._options import Option, Path, encode
from cogway._weights import Mismatch, Weights

#: A JSON object that the command writes or prints. A figure that is not finite is None.
Figures: TypeAlias = dict[str, Any]


def compile(
    model: Model = None,
    *,
    example_inputs: Batch = None,
    quiet: bool = False,
    **options: Option,
) -> "Trainer":
    """Compiles a model's training step, or finds it cached, and loads the weights.

    Args:
        model: A Hugging Face folder or hub name, a `config.json`, a `.mlir` file, a
            `cogway.ir.Module`, or a `torch.nn.Module` that returns a loss. The
            trainer has its own copy of a module's weights.
        example_inputs: For a module, a batch that it takes.
        quiet: Write only warnings to `sys.stderr`, and no progress.
        **options: Any of `cogway train`, such as `batch_size=8`, `precision="bf16"`,
            `lr=1e-4` or `config="recipe.toml"`. Run options apply to `step`, and are
            the defaults of the other methods.

    Raises:
        cogway.Error: With the compiler's diagnostic, or whatever else is wrong.
    """
    return Trainer(find_source(model, example_inputs, quiet, options), model)


class Trainer:
    """A compiled model, with its weights and its optimizer. `compile` makes one.

    Methods release the GIL, and calls from several threads take turns. One that
    raises `cogway.Error` over its input has changed nothing.
    """

    def __init__(self, source: Source, model: Any) -> None:
        imported = source.imported
        # This is how transformers marks a model that it has loaded.
        pretrained = bool(imported and getattr(model, "name_or_path", ""))
        self._source = source
        self._native = _native.Trainer(source.to_job(), pretrained)
        self._weights = Weights(self._native)
        if imported:
            self._weights.take(model.state_dict(), imported)

    def __repr__(self) -> str:
        return f"<cogway.Trainer of {self._source.options['model']}>"

    @property
    def steps(self) -> int:
        """The number of the latest step. `fit` starts counting anew."""
        return self._native.count_steps()

    def step(self, batch: Batch, *, lr: float | None = None) -> Figures:
        """Takes one optimizer step, and returns its object of `metrics.jsonl`.

        The rate is constant after any warm-up, unless `compile` was given `steps` or
        a `schedule`. `lr` replaces it for this step.
        """
        return _parse(self._native.step(self._prepare(batch), lr))

    def fit(
        self,
        data: Data = None,
        *,
        eval_data: Data = None,
        callback: Callable[[Figures], object] | None = None,
        **options: Option,
    ) -> Figures:
        """Does a whole run, as `cogway train` does, and returns its summary.

        It starts from the present weights, with a new optimizer and schedule. With
        `output`, it writes that folder, saves a checkpoint on Ctrl-C, and resumes
        when it is called again.

        Args:
            data: Files or globs, or an iterable of batches, which each epoch goes
                through anew.
            eval_data: Held-out files or batches.
            callback: Receives each step's and each evaluation's figures. It may call
                the methods that change nothing. An exception stops the run as
                Ctrl-C does.
            **options: Run options for this call, such as `epochs=3` or `output="run"`.
        """
        batches = self._open(data, "data", options)
        eval_batches = self._open(eval_data, "eval_data", options)
        report = None if callback is None else lambda line: callback(_parse(line))
        with _postponing_termination():
            summary = self._native.fit(batches, eval_batches, encode(options), report)
        return _parse(summary)

    def evaluate(self, data: Data = None, **options: Option) -> Figures:
        """The `eval_` figures, without dropout, over a batch, several or files.

        By default, over the `eval_data` of `compile`. A batch may have any number of
        examples. `options` say how to read the data, such as `text_column="body"`.
        """
        batches = self._open(data, "eval_data", options)
        return _parse(self._native.evaluate(batches, encode(options)))

    @overload
    def predict(self, inputs: str, **options: Option) -> Figures: ...  # type: ignore[overload-overlap]
    @overload
    def predict(
        self,
        inputs: Sequence[str] | Mapping[str, Any] | None = None,
        *,
        data: Files | None = None,
        **options: Option,
    ) -> list[Figures]: ...
    def predict(self, inputs: Any = None, **options: Any) -> Figures | list[Figures]:
        """The label, number or tags of a text, as `cogway predict` prints them.

        For a list of texts, a batch, or the files in `data`, a list of those.
        """
        if isinstance(inputs, str):
            return self.predict([inputs], **options)[0]
        if isinstance(inputs, os.PathLike):
            inputs, options = None, {**options, "data": inputs}
        if inputs is not None and options.get("data") is not None:
            raise TypeError("give either inputs or `data`, but not both")
        if isinstance(inputs, list | tuple):
            inputs = {"text": inputs}
        batch = None if inputs is None else to_columns(inputs)
        lines = self._native.predict(batch, encode(options))
        return [_parse(line) for line in lines.split("\n")[:-1]]

    @overload
    def generate(self, prompt: str, **options: Option) -> str: ...
    @overload
    def generate(self, prompt: Sequence[int], **options: Option) -> list[int]: ...
    def generate(self, prompt: Any, **options: Option) -> str | list[int]:
        """A text or token ids with their continuation, or their translation.

        `options` are those of `cogway generate`, such as `max_new_tokens`,
        `temperature`, `beams` and `seed`. One seed always gives the same draws.
        """
        if isinstance(prompt, str):
            text = self._native.generate(encode({**options, "prompt": prompt}))
            return text.removesuffix("\n")
        ids = prompt.tolist() if hasattr(prompt, "tolist") else prompt
        line = self._native.generate(encode({**options, "prompt_ids": ids}))
        return list(json.loads(line))

    def state_dict(
        self, *, merge: bool = True, numpy: bool | None = None
    ) -> dict[str, Any]:
        """A copy of the weights in `f32`, for the PyTorch module's `load_state_dict`.

        Args:
            merge: Add any adapters to their weights, rather than list them.
            numpy: Give NumPy arrays rather than torch tensors. By default, only if
                torch is not installed.
        """
        return self._weights.read(merge, numpy)

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True
    ) -> Mismatch:
        """Copies in tensors or arrays. The optimizer's state and the step stay.

        If `strict`, a missing or unknown name is an error. A tied weight needs only
        one of its names. A weight that comes without its adapter counts as merged.
        """
        return self._weights.write(state_dict, strict)

    def save(self, folder: Path, *, merge: bool | None = None) -> None:
        """Writes the model as transformers loads it, or its adapters for PEFT.

        It replaces any model in `folder`. `merge` stands in for `lora_merge`.
        """
        self._native.save(folder, merge)

    def save_checkpoint(self, folder: Path) -> None:
        """Adds the trained weights, the optimizer's state and the step to `folder`."""
        self._native.save_checkpoint(folder)

    def load_checkpoint(self, folder: Path) -> None:
        """Goes back to the newest checkpoint there, which `fit` may have written."""
        self._native.load_checkpoint(folder)

    def plan(self) -> Plan:
        """The memory and work of a step, as `cogway plan` reports them."""
        return Plan(*self._source.to_job().plan())

    def export(self, path: Path, **options: Option) -> None:
        """Writes a training binary, which starts from the present weights.

        Unless those are the model's own, they go to the folder `path` + `.weights`.
        `options` replace those of `compile`, and may be `target`, `ranks` or
        `servers`. The binary takes its run options from its command line.
        """
        job = self._source.to_job(**options)
        weights = None
        if self._native.has_other_weights():
            weights = pathlib.Path(f"{os.fspath(path)}.weights")
            self.save(weights)
        job.export(path, weights)

    def _prepare(self, batch: Batch) -> dict[str, Any]:
        imported = self._source.imported
        return to_columns(imported.prepare(batch) if imported else batch)

    def _open(self, data: Any, key: str, options: dict[str, Any]) -> Batches | None:
        """Files are no batches, and go into `options`."""
        if data is None or are_files(data):
            options.setdefault(key, data)
            return None
        return Batches([data] if self._is_one_batch(data) else data, self._prepare)

    def _is_one_batch(self, data: Data) -> bool:
        """A module's may be one tensor, or a tuple or list of them."""
        if isinstance(data, list | tuple) and data:
            return hasattr(data[0], "__array__") and not self._source.takes_one_tensor
        return isinstance(data, Mapping) or hasattr(data, "__array__")


def _parse(line: str) -> Figures:
    figures: Figures = json.loads(line)
    return figures


class _Terminated(BaseException):
    pass


@contextlib.contextmanager
def _postponing_termination() -> Iterator[None]:
    """Where SIGTERM would end the process, it first lets a run save a checkpoint."""
    if (
        threading.current_thread() is not threading.main_thread()
        or signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL
    ):
        yield
        return
    process = os.getpid()

    def end() -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)

    def stop(number: int, frame: FrameType | None) -> None:
        # A child that a loader of data has forked inherits this handler.
        if os.getpid() != process:
            end()
        raise _Terminated

    signal.signal(signal.SIGTERM, stop)
    try:
        yield
    except _Terminated:
        end()
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
