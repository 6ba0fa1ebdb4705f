"""Runs both sides of a case."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.arguments import CORES
from bench.measure import list_update_options, raise_ceilings, write_model
from bench.process import BIN, make_peer_environment, run_cogway
from bench.turns import Rival, race, start_training
from bench.wide.cases import IMPORTED, Case
from bench.wide.results import Outcome
from bench.worker import Worker

HELD_TO_AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}
BATCHES = 8
# The second step is the first that allocates beside the optimizer's state.
WARMUP_STEPS = 2


def count_threads(case: Case) -> int:
    return 1 if case.threads == "one" else CORES


class Referee(ExitStack):
    """Each case leaves its config, its data and its command in a folder of `output`."""

    def __init__(self, output: Path, modes: Sequence[str], turns: int) -> None:
        super().__init__()
        self.output, self.modes, self.turns = output, modes, turns
        self.scratch = Path(self.enter_context(TemporaryDirectory()))
        self.ceilings: dict[tuple[int, bool], dict[str, float]] = {}
        env = make_peer_environment(self.scratch / "inductor")
        self.peers = {"host": Worker(env), "avx2": Worker(env | HELD_TO_AVX2)}
        self.python = Worker(
            {
                "PYTHONPATH": str(BIN.parent / "python"),
                "COGWAY_CACHE": str(self.scratch / "cache"),
            }
        )
        for worker in self.python, *self.peers.values():
            self.callback(worker.close)

    def locate_data(self, case: Case) -> Path:
        return self.output / case.name / "data.jsonl"

    @contextmanager
    def start_cogway(self, case: Case) -> Iterator[Rival]:
        data, workload = self.locate_data(case), case.workload
        data.parent.mkdir(parents=True, exist_ok=True)
        workload.write_data(data, BATCHES)
        model = write_model(workload, case.precision, data.parent)
        model += ["--target=x86-64-v3"] if case.instructions == "avx2" else []
        update = list_update_options(workload, case.precision, count_threads(case))
        running = [*update, f"--data={data}", "--no-shuffle"]
        command = [str(BIN / "cogway"), "train", *model, *running]
        if case.family not in IMPORTED:
            script = f'exec {shlex.join(command)} "$@"\n'
            (data.parent / "train.sh").write_text(script)

        if case.route == "python":
            factory = "bench.wide.in_python:make_step"
            side = self.python.start(factory, case, data, [*model, *update])
        elif case.route == "binary":
            trainer = self.scratch / "trainer"
            run_cogway(self.scratch, "compile", *model, "-o", trainer)
            side = start_training([trainer, "train", *running])
        else:
            side = start_training(command)
        with side as rival:
            yield rival

    def measure(self, case: Case) -> Outcome:
        threads, peer = count_threads(case), self.peers[case.instructions]
        machine = threads, case.instructions == "avx2"
        if machine not in self.ceilings:
            raise_ceilings(self.ceilings.setdefault(machine, {}), *machine)
        with ExitStack() as sides:
            rivals = {"cogway": sides.enter_context(self.start_cogway(case))}
            shared = "bench.wide.peer:make_step", case, self.locate_data(case), threads
            for kind in peer.call("bench.peer_torch:choose_precisions", case.precision):
                for mode in self.modes:
                    side = peer.start(*shared, kind, mode)
                    rivals[f"{kind} {mode}"] = sides.enter_context(side)
            seconds = race(rivals, self.turns, WARMUP_STEPS)
        ours = seconds.pop("cogway")
        raise_ceilings(self.ceilings[machine], *machine)
        ceiling = self.ceilings[machine][case.precision]
        return Outcome(case.count_flops(), ceiling, ours, seconds)

    def measure_again(self, case: Case, earlier: Outcome) -> Outcome:
        """Only Cogway's side."""
        with self.start_cogway(case) as rival:
            [ours] = race({"cogway": rival}, self.turns, WARMUP_STEPS).values()
        return replace(earlier, cogway=ours)
