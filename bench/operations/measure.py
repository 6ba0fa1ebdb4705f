"""The operations. Both sides start from files, and Cogway's launch counts."""

import functools
import itertools
import json
import random
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.arguments import CORES
from bench.measure import write_model
from bench.process import ProgramError, make_peer_environment, run, run_cogway
from bench.saved import Pair
from bench.turns import Rival, race, repeat
from bench.worker import Worker
from bench.workloads import CLASSIFY, GPT2, GPT_SMALL, Workload

PEER = "bench.operations.peer"
MODELS = {"small": GPT_SMALL, "large": GPT2}
TOKENIZERS = {
    "wordpiece": "google-bert/bert-base-uncased",
    "bpe": "openai-community/gpt2",
    "unigram": "google-t5/t5-small",
}
# It only has to hold the ids of each of those.
READER = replace(CLASSIFY, width=64, layers=1, length=512, vocabulary=60_000)
TURNS = 3


class Operations(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.scratch = Path(self.enter_context(TemporaryDirectory()))
        self.data = self.scratch / "data.jsonl"
        self.peer = Worker(make_peer_environment(self.scratch / "inductor"))
        self.callback(self.peer.close)

    def make_weights(self, size: str) -> Path:
        folder = self.scratch / size
        if not folder.exists():
            self.peer.call(f"{PEER}:write_weights", MODELS[size], folder)
        return folder

    def compile(self, workload: Workload, precision: str) -> Path:
        options = write_model(workload, precision, self.scratch)
        run_cogway(self.scratch, "compile", *options, "-o", self.scratch / "trainer")
        return self.scratch / "trainer"

    def compare(
        self, ours: Callable[[], float], job: str, *settings: tuple[object, ...]
    ) -> Pair:
        """Each setting is arguments for the peer's `job`. The fastest counts."""
        with ExitStack() as stack:
            peers = [
                stack.enter_context(self.peer.start(f"{PEER}:{job}", *setting))
                for setting in settings
            ]
            rivals: list[Rival] = [functools.partial(repeat, ours), *peers]
            cogway, *theirs = race(dict(enumerate(rivals)), TURNS, warmups=1).values()
        return Pair(cogway, min(theirs))

    def compare_inference(
        self, ours: Callable[[], float], job: str, precision: str, *arguments: object
    ) -> Pair:
        kinds = self.peer.call("bench.peer_torch:choose_precisions", precision)
        return self.compare(ours, job, *((*arguments, kind) for kind in kinds))

    def evaluate(self, size: str, rows: Workload, steps: int, precision: str) -> Pair:
        weights, trainer = self.make_weights(size), self.compile(rows, precision)
        rows.write_data(self.data, steps)
        command = trainer, "eval", f"--init={weights}", f"--data={self.data}"
        return self.compare_inference(
            lambda: run(*command, f"--threads={CORES}").seconds,
            *("evaluate", precision, weights, self.data, rows.examples),
        )

    def load(self, size: str) -> Pair:
        """Up to a first result, since the peer only maps the file until then."""
        return self.evaluate(
            size, replace(MODELS[size], examples=1, length=8), 1, "f32"
        )

    def generate(
        self, size: str, length: int, tokens: int, beams: int, precision: str
    ) -> Pair:
        model = MODELS[size]
        weights, trainer = self.make_weights(size), self.compile(model, precision)
        prompt = model.draw_example(random.Random(0), length)["input_ids"]

        def ours() -> float:
            process = run(
                *(trainer, "generate", f"--init={weights}", f"--threads={CORES}"),
                *(f"--prompt-ids={','.join(map(str, prompt))}", "--temperature=0"),
                *(f"--max-new-tokens={tokens}", f"--beams={beams}"),
            )
            if len(json.loads(process.output)) != length + tokens:
                raise ProgramError("generate", 1, "it stopped early")
            return process.seconds

        arguments = weights, prompt, tokens, beams
        return self.compare_inference(ours, "generate", precision, *arguments)

    def tokenize(self, kind: str, rows: int) -> Pair:
        """The lines of Cogway's manual, over and over."""
        pages = sorted((Path(__file__).parents[2] / "docs").glob("*.md"))
        lines = [line for p in pages for line in p.read_text().splitlines() if line]
        with self.data.open("w") as file:
            for number, text in zip(range(rows), itertools.cycle(lines)):
                print(json.dumps({"text": text, "label": number % 2}), file=file)
        tokenizer = self.peer.call(f"{PEER}:fetch_tokenizer", TOKENIZERS[kind])
        # It tokenizes every row before it prints the first step's.
        command = (
            *(self.compile(READER, "f32"), "tokenize", f"--tokenizer={tokenizer}"),
            *(f"--data={self.data}", "--steps=1", f"--threads={CORES}"),
        )
        return self.compare(
            lambda: run(*command).seconds, "tokenize", (tokenizer, self.data)
        )

    def save(self, size: str) -> Pair:
        """What follows the last step of a run: a checkpoint, and the model."""
        row = replace(MODELS[size], examples=1, length=8)
        weights, trainer = self.make_weights(size), self.compile(row, "f32")
        row.write_data(self.data, 1)

        def ours() -> float:
            with TemporaryDirectory(dir=self.scratch) as output:
                process = run(
                    *(trainer, "train", f"--init={weights}", f"--data={self.data}"),
                    *(f"--output={output}", "--steps=1", f"--threads={CORES}"),
                )
            return process.seconds - process.first_step_seconds

        with TemporaryDirectory(dir=self.scratch) as output:
            return self.compare(ours, "save", (weights, self.data, Path(output)))


def plan(method: Callable[..., Pair], *arguments: object) -> Callable[..., Pair]:
    return lambda operations: method(operations, *arguments)


OPERATIONS: dict[str, Callable[[Operations], Pair]] = {
    "evaluate-small": plan(Operations.evaluate, "small", GPT_SMALL, 16, "bf16"),
    "evaluate-large": plan(Operations.evaluate, "large", GPT2, 2, "bf16"),
    "generate-small": plan(Operations.generate, "small", 8, 100, 1, "bf16"),
    "generate-large": plan(Operations.generate, "large", 8, 48, 1, "bf16"),
    "generate-large-f32": plan(Operations.generate, "large", 8, 48, 1, "f32"),
    "generate-large-prompt": plan(Operations.generate, "large", 480, 16, 1, "bf16"),
    "generate-small-beams": plan(Operations.generate, "small", 8, 100, 4, "bf16"),
    "generate-large-beams": plan(Operations.generate, "large", 8, 24, 4, "bf16"),
    **{
        f"tokenize-{size}-{kind}": plan(Operations.tokenize, kind, rows)
        for size, rows in [("small", 100), ("large", 20_000)]
        for kind in TOKENIZERS
    },
    **{f"load-{size}": plan(Operations.load, size) for size in MODELS},
    **{f"save-{size}": plan(Operations.save, size) for size in MODELS},
}
