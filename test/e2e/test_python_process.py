"""How the Python package shares a process: threads, forks, signals and libraries."""

import os
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import cogway
from harness import ROOT, TIMEOUT, Run

SMALL = {"precision": "f32", "batch_size": 4, "quiet": True}
BATCH = {"input_ids": [[1, 2, 3, 4], [5, 6]]}


def run_script(model, body, before=""):
    """In a new process, where `trainer` and `batch` are ready."""
    script = "\n".join(
        [
            before,
            "import os, signal, sys, threading, cogway",
            f"model, batch = {str(model)!r}, {BATCH}",
            f"trainer = cogway.compile(model, threads=2, **{SMALL})",
            textwrap.dedent(body),
        ]
    )
    return subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | {"PYTHONPATH": str(ROOT / "build" / "python")},
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
        check=False,
    )


def succeed(model, body, before=""):
    result = run_script(model, body, before)
    assert (result.returncode, result.stderr) == (0, "")


def test_threads_take_turns(model):
    shared, alone = cogway.compile(model, **SMALL), cogway.compile(model, **SMALL)
    with ThreadPoolExecutor(4) as pool:
        records = pool.map(shared.step, [BATCH] * 40)
        losses = [r["loss"] for r in sorted(records, key=lambda r: r["step"])]
    assert losses == [alone.step(BATCH)["loss"] for _ in range(40)]


def test_a_loader_may_fork(model):
    trainer = cogway.compile(model, threads=2, **SMALL)
    trainer.step(BATCH)
    rows = [{"input_ids": torch.arange(index, index + 5)} for index in range(12)]
    loader = torch.utils.data.DataLoader(
        rows, 4, num_workers=1, multiprocessing_context="fork"
    )
    assert trainer.fit(loader, epochs=2)["total_training_steps"] == 6


def test_a_child_cannot_use_the_trainer_but_exits(model):
    succeed(
        model,
        """
        trainer.step(batch)
        if child := os.fork():
            assert os.waitpid(child, 0)[1] == 0
            trainer.step(batch)
        else:
            try:
                trainer.step(batch)
                sys.exit(1)
            except cogway.Error as error:
                assert "forked" in str(error)
            del trainer
        """,
    )


def test_ctrl_c_stops_each_long_call(model, data):
    # The thread can send the signal only if the call has released the GIL.
    succeed(
        model,
        f"""
        def loop():
            while True:
                trainer.step(batch)
        def compile_again():
            while True:
                cogway.compile(model, quiet=True, dump_ir={str(data.parent / "ir")!r})
        for call in [
            loop,
            compile_again,
            lambda: trainer.fit({str(data)!r}, steps=10**9),
            lambda: trainer.evaluate(iter(lambda: batch, None)),
            lambda: trainer.generate([1], max_new_tokens=10**9),
        ]:
            try:
                threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
                call()
                sys.exit(1)
            except KeyboardInterrupt:
                assert not trainer.step(batch)["skipped"]
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
        assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
        assert sys.float_info.min / len(batch["input_ids"]) > 0
        assert "torch" not in sys.modules
        """,
        before="from signal import *; signal(SIGINT, default_int_handler)",
    )


def test_sigterm_saves_a_checkpoint(model, data, tmp_path):
    result = run_script(
        model,
        f"""
        def end(figures):
            if figures["step"] == 3:
                os.kill(os.getpid(), signal.SIGTERM)
        trainer.fit({str(data)!r}, steps=10**9, output={str(tmp_path)!r}, callback=end)
        """,
    )
    assert result.returncode == -signal.SIGTERM, result.stderr
    trainer = cogway.compile(model, **SMALL)
    trainer.load_checkpoint(tmp_path)
    assert trainer.steps == Run(tmp_path).figures("step")[-1] >= 3


def test_python_exits_under_a_daemon_thread(model):
    succeed(
        model,
        """
        started = threading.Event()
        def loop():
            while True:
                trainer.step(batch)
                started.set()
        threading.Thread(target=loop, daemon=True).start()
        started.wait()
        """,
    )


@pytest.mark.parametrize("first", ["cogway", "triton"])
def test_other_copies_of_llvm_and_zlib(model, tmp_path, first):
    others = "import triton, pyarrow.parquet, zlib"
    table = str(tmp_path / "rows.parquet")
    succeed(
        model,
        f"""
        {others}
        triton._C.libtriton.llvm.init_targets()
        pyarrow.parquet.write_table(pyarrow.table(batch), {table!r})
        trainer = cogway.compile(model, quiet=True, dump_ir={str(tmp_path)!r})
        assert trainer.evaluate({table!r}) == trainer.evaluate(batch)
        """,
        before=others if first == "triton" else "",
    )
