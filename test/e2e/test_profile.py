"""What `--profile` prints, and its trace."""

import json
import re

import pytest

import reference
from harness import COGWAY, launch, plan

STEPS = 4
ROW = re.compile(
    r"^ *(?P<share>[\d.]+)% +(?P<ms>[\d.]+) +(?P<calls>\d+) +[\d.]+ +(?P<rate>[\d.]+)"
    r" (?P<unit>GFLOP/s|GB/s) +(?P<ceiling>\d+)% +(?P<items>\d+)"
    r"  (?P<kernel>\S+) +(?P<source>.*)$",
    re.MULTILINE,
)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Every example has half the length that the program is compiled for."""
    folder = tmp_path_factory.mktemp("profile")
    config = reference.save_config(folder, n_embd=384, n_layer=1, n_positions=128)
    data = folder / "data.jsonl"
    data.write_text((json.dumps({"input_ids": [1] * 64}) + "\n") * 8)
    options = {"model": config, "batch_size": 8, "precision": "f32"}
    output = folder / "run"
    result = launch(
        COGWAY, "train", **options, data=data, steps=STEPS, output=output, profile=True
    )
    assert result.returncode == 0, result.stderr
    trace = json.loads((output / "summaries" / "trace.json").read_text())
    return result.stderr, trace["traceEvents"], options


def test_rates_follow_the_real_sizes(run):
    log, _, options = run
    rows = list(ROW.finditer(log))
    flops = sum(
        float(row["rate"]) * float(row["ms"]) * 1e6
        for row in rows
        if row["unit"] == "GFLOP/s"
    )
    # The smallest products are shown by their memory traffic.
    assert 0.9 < flops / plan(**options, max_length=64)["step_flops"] < 1.02


def test_each_kernel_names_its_source_and_its_items(run):
    rows = list(ROW.finditer(run[0]))
    assert any(re.match(r"h\.0\.mlp\.c_fc.*: matmul", row["source"]) for row in rows)
    assert all(int(row["items"]) >= 1 for row in rows)
    assert max(int(row["items"]) for row in rows if "matmul" in row["kernel"]) >= 48
    assert sum(float(row["share"]) for row in rows) < 103


def test_the_trace_has_every_call_of_each_step(run):
    log, events, _ = run
    steps = [event for event in events if event["cat"] == "step"]
    kernels = [event for event in events if event["cat"] == "kernel"]
    assert [step["name"] for step in steps] == ["step 2", "step 3", "step 4"]
    each = sum(int(row["calls"]) for row in ROW.finditer(log))
    assert len(kernels) == each * len(steps)
    for index, step in enumerate(steps):
        last = kernels[(index + 1) * each - 1]
        assert last["ts"] + last["dur"] <= step["ts"] + step["dur"] + 1
