"""PyTorch's side of a case. It runs in a worker."""

import itertools
from pathlib import Path
from typing import Any

import torch

from bench.peer_torch import ELEMENTS
from bench.torch_training import Batch, Trainer, make_model, read_batches
from bench.wide.cases import Case
from bench.wide.families import Imported, Lora
from bench.wide.modules import LanguageModel
from bench.worker import Job


class ModuleTrainer(Trainer):
    def compute_loss(self, batch: Batch) -> torch.Tensor:
        loss: torch.Tensor = self.model(batch["input_ids"], batch["labels"])
        return loss


def make_adapted_model(workload: Lora, precision: str) -> torch.nn.Module:
    # The other cases should not wait for this import.
    import peft

    # Frozen weights in 16 bits spare autocast a conversion in every step.
    frozen: Any = make_model(workload.config).to(ELEMENTS[precision])
    rank = workload.rank
    adapters = peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear")
    return peft.get_peft_model(frozen, adapters)


def make_step(case: Case, data: Path, threads: int, precision: str, mode: str) -> Job:
    if case.instructions == "avx2":
        assert torch.backends.cpu.get_cpu_capability() == "AVX2"
    torch.set_num_threads(threads)
    torch.manual_seed(0)
    workload = case.workload
    model: torch.nn.Module
    if isinstance(workload, Imported):
        model = LanguageModel(workload)
    elif isinstance(workload, Lora):
        model = make_adapted_model(workload, precision)
    else:
        model = make_model(workload.config)
    kind = ModuleTrainer if isinstance(workload, Imported) else Trainer
    trainer = kind(model.train(case.dropout > 0), precision, workload.learning_rate)
    if mode == "compile":
        # After a few compiles of one function, PyTorch would run it eagerly.
        torch.compiler.reset()
        trainer.compile(dynamic=False)
    batches = itertools.cycle(read_batches(data, case.examples))
    return lambda: trainer.step(next(batches))
