"""Both halves of scripts/gpu-check run, on an emulated GPU at small sizes."""

import os
import sys

import pytest

from bench.gpu.checks import check_races
from bench.gpu.session import CheckError
from harness import launch, refuse

PREPARE = sys.executable, "-m", "bench.gpu.prepare"
# The real one needs a real GPU. This one runs the program that follows its options.
SANITIZER = """#!/bin/sh
while [ "${1#/}" = "$1" ]; do shift; done
exec "$@"
"""


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    """The folder, and the result of running it."""
    folder, tools = (tmp_path_factory.mktemp(name) for name in ("folder", "tools"))
    (tools / "compute-sanitizer").write_text(SANITIZER)
    (tools / "compute-sanitizer").chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(tools), prepend=os.pathsep)
        return folder, launch(*PREPARE, folder, emulate=True, cases="teams/heads_of_64")


def read_rows(result):
    """The verdict and detail of each subject's check."""
    lines = [
        line[2:-2].split(" | ")
        for line in result.stdout.splitlines()[2:]
        if "|" in line
    ]
    return {
        (subject, check): (verdict, detail) for subject, check, verdict, detail in lines
    }


def test_everything_passes(checked):
    _, result = checked
    assert result.returncode == 0, result.stdout + result.stderr
    rows = read_rows(result)
    assert rows["op cases", "against the CPU"] == ("passed", "1 of 1")
    assert rows["models and op cases", "racecheck"] == ("passed", "3 of 3")
    assert rows["tiny-gpt2-f32", "nccl-2-dgc"][0] == "passed"
    assert "same bits twice" in rows["tiny-bert-bf16", "against the CPU"][1]
    assert "x the peer" in rows["tiny-classify-bf16", "Cogway"][1]
    assert any(check.startswith("attention") for _, check in rows)


@pytest.mark.usefixtures("emulated_gpu")
def test_it_goes_on_past_failures(checked, monkeypatch):
    """With no algorithm for any product, only the op case can pass."""
    monkeypatch.setenv("COGWAY_EMULATED_ALGORITHMS", "0")
    monkeypatch.setenv("PYTHON", sys.executable)
    result = launch(checked[0] / "run")
    assert result.returncode == 1
    rows = read_rows(result)
    assert rows["op cases", "against the CPU"][0] == "passed"
    assert "two GPUs" in rows["tiny-gpt2-f32", "nccl-2"][1]
    for key in ("tiny-gpt2-f32", "against the CPU"), ("tiny-classify-bf16", "profile"):
        assert rows[key][0] == "FAILED"
        assert "no algorithm" in rows[key][1]


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "run").write_text("mine")
    refuse(*PREPARE, tmp_path, naming=[tmp_path])
    assert (tmp_path / "run").read_text() == "mine"


def test_only_races_in_generated_kernels_count():
    report = "========= Error: Race reported between Write access at {}+0x2eb0"
    check_races(report.format("nvjet_sm90_tss_64x8_64x16_1x1_h_bz_splitK_NNT"))
    with pytest.raises(CheckError, match="attention_5x32"):
        check_races(report.format("attention_5x32"))
