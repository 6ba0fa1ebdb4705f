"""Runs the programs as a user does, and reads what they write."""

import json
import random
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from safetensors.torch import load_file

ROOT = Path(__file__).resolve().parents[2]
COGWAY = ROOT / "build" / "bin" / "cogway"
COGWAY_OPT = COGWAY.with_name("cogway-opt")
EXAMPLES = ROOT / "examples"
GPU = "cuda:sm_90"
STAND_INS = ROOT / "build" / "test" / "cuda" / "lib"
IGNORED = -100
# Only a hang takes this long.
TIMEOUT = 300


def command(*words, **options):
    """`batch_size=4` is `--batch-size 4`. True is a flag, and None is left out.

    A list gives several values.
    """
    arguments = [str(word) for word in words]
    for name, value in options.items():
        if value is not None:
            arguments.append("--" + name.replace("_", "-"))
            values = value if isinstance(value, list) else [value]
            arguments += [] if value is True else map(str, values)
    return arguments


def launch(*words, **options):
    return subprocess.run(
        command(*words, **options),
        capture_output=True,
        cwd=ROOT,
        encoding="utf-8",
        errors="surrogateescape",
        timeout=TIMEOUT,
        check=False,
    )


def succeed(*words, **options):
    """Returns standard output."""
    result = launch(*words, **options)
    assert result.returncode == 0, f"{' '.join(result.args)}\n{result.stderr}"
    return result.stdout


def refuse(*words, naming, **options):
    """The command must fail cleanly, with every part of `naming` in its message."""
    result = launch(*words, **options)
    assert 1 <= result.returncode <= 125, result.stderr
    assert result.stdout == ""
    for part in naming:
        assert str(part) in result.stderr


def interrupt(arguments, folder, after_steps, how):
    """Returns the exit status of a run that gets the signal `how`."""
    metrics = folder / "metrics.jsonl"
    with subprocess.Popen(arguments, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None and (
                not metrics.exists() or metrics.read_text().count("\n") < after_steps
            ):
                time.sleep(0.001)
            process.send_signal(how)
            return process.wait(TIMEOUT)
        finally:
            process.kill()


def plan(**options):
    return json.loads(succeed(COGWAY, "plan", json=True, **options))


@dataclass(frozen=True)
class Run:
    """An output folder."""

    folder: Path

    @property
    def metrics(self):
        lines = (self.folder / "metrics.jsonl").read_text().splitlines()
        return [json.loads(line) for line in lines]

    def figures(self, key):
        return [entry[key] for entry in self.metrics if key in entry]

    @property
    def weights(self):
        return read_weights(self.folder)

    @property
    def bits(self):
        return {name: w.numpy().tobytes() for name, w in self.weights.items()}


def train(output, *program, **options):
    """Trains with `program`, which is `cogway` unless a trainer is given."""
    succeed(*(program or [COGWAY]), "train", output=output, **options)
    return Run(output)


def read_weights(folder):
    return load_file(folder / "model.safetensors")


def write_examples(path, examples):
    path.write_text("".join(json.dumps(example) + "\n" for example in examples))
    return path


def draw_examples(lengths, vocabulary):
    """Random tokens. Every third example leaves some of its labels unscored."""
    draw = random.Random(0)
    examples = []
    for index, length in enumerate(lengths):
        ids = draw.choices(range(vocabulary), k=length)
        examples.append({"input_ids": ids})
        if index % 3 == 2:
            examples[-1]["labels"] = [draw.choice([i, i, IGNORED]) for i in ids]
    return examples


def draw_lengths(count, longest):
    """Ragged lengths. The first batch has both extremes."""
    draw = random.Random(1)
    return [longest, 1, *(draw.randint(1, longest) for _ in range(count - 2))]
