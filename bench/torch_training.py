"""Training in PyTorch as an expert would set it up, on Cogway's JSON Lines.

That is transformers' models with SDPA attention, fused AdamW, batches padded only to
their longest row, and the masked-LM head on the scored positions alone.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import fp16_compress_hook
from torch.nn.functional import cross_entropy
from torch.nn.parallel import DistributedDataParallel
from torch.nn.utils.rnn import pad_sequence

from bench.workloads import IGNORED, LOSS_SCALE, Example, Workload

Batch = dict[str, torch.Tensor]
# The logits and the labels of each term of a loss.
Terms = list[tuple[torch.Tensor, torch.Tensor]]


def make_model(config: dict[str, Any]) -> torch.nn.Module:
    kind = getattr(transformers, config["architectures"][0])
    model: torch.nn.Module = kind(
        kind.config_class.from_dict(config, attn_implementation="sdpa")
    )
    return model


def load_model(folder: Path, **options: object) -> Any:
    name = json.loads((folder / "config.json").read_text())["architectures"][0]
    kind = getattr(transformers, name)
    return kind.from_pretrained(folder, attn_implementation="sdpa", **options)


def collate(examples: list[Example]) -> Batch:
    def pad(rows: list[list[int]], value: int = 0) -> torch.Tensor:
        return pad_sequence([torch.tensor(row) for row in rows], True, value)

    columns = {key: [example[key] for example in examples] for key in examples[0]}
    batch: Batch = {
        k: pad(columns[k]) for k in ("input_ids", "token_type_ids") if k in columns
    }
    mask = pad([[1] * len(row) for row in columns["input_ids"]])
    if not mask.all():
        batch["attention_mask"] = mask
    if "labels" in columns:
        batch["labels"] = pad(columns["labels"], IGNORED)
        labels = batch["labels"].flatten()
        batch["positions"] = (labels != IGNORED).nonzero().flatten()
        batch["words"] = labels[batch["positions"]]
    for key in "label", "next_sentence_label":
        if key in columns:
            batch["classes"] = torch.tensor(columns[key])
    return batch


def read_batches(path: Path, size: int) -> list[Batch]:
    examples = [json.loads(line) for line in path.read_text().splitlines()]
    return [collate(examples[i : i + size]) for i in range(0, len(examples), size)]


def predict(model: Any, batch: Batch) -> Terms:
    """For a BERT. Where there is a masked-LM term, it comes first."""
    keys = "input_ids", "token_type_ids", "attention_mask"
    inputs = {key: batch.get(key) for key in keys}
    if "positions" not in batch:
        return [(model(**inputs).logits, batch["classes"])]
    encoded = model.bert(**inputs)
    scored = encoded.last_hidden_state.flatten(0, 1).index_select(0, batch["positions"])
    words, classes = model.cls(scored, encoded.pooler_output)
    return [(words, batch["words"]), (classes, batch["classes"])]


class Trainer:
    def __init__(self, model: torch.nn.Module, precision: str, lr: float) -> None:
        self.model = model
        self.precision = precision
        self.parameters = [p for p in model.parameters() if p.requires_grad]
        groups: list[dict[str, object]] = [
            {"params": [p for p in self.parameters if p.dim() > 1]},
            {"params": [p for p in self.parameters if p.dim() == 1], "weight_decay": 0},
        ]
        self.optimizer = torch.optim.AdamW(
            groups, lr=lr, weight_decay=Workload.weight_decay, fused=True
        )
        self.scaler = torch.GradScaler(
            self.parameters[0].device.type, LOSS_SCALE, enabled=precision == "fp16"
        )
        self.forward: Callable[[Batch], torch.Tensor] = self.compute_loss

    def compile(self, dynamic: bool, **options: Any) -> None:
        self.forward = torch.compile(self.compute_loss, dynamic=dynamic, **options)

    def distribute(self) -> None:
        """DDP with 16-bit gradients, on the ranks that the environment names."""
        torch.distributed.init_process_group("gloo")
        whole = torch.nn.ModuleList([self.model])
        vars(whole)["forward"] = self.compute_loss
        # One seed has given all ranks the same weights.
        ddp = DistributedDataParallel(
            whole, gradient_as_bucket_view=True, init_sync=False
        )
        ddp.register_comm_hook(None, fp16_compress_hook)
        self.forward = ddp

    def checkpoint_layers(self) -> None:
        model: Any = self.model
        model.gradient_checkpointing_enable({"use_reentrant": False})

    # Returning only the loss lets the logits be freed, or never be stored.
    def compute_loss(self, batch: Batch) -> torch.Tensor:
        if "classes" in batch:
            terms = predict(self.model, batch)
            return torch.stack([cross_entropy(*term) for term in terms]).sum()
        loss: torch.Tensor = self.model(
            input_ids=batch["input_ids"],
            attention_mask=batch.get("attention_mask"),
            labels=batch.get("labels", batch["input_ids"]),
        ).loss
        return loss

    def step(self, batch: Batch) -> float:
        device = self.parameters[0].device.type
        half = torch.float16 if self.precision == "fp16" else torch.bfloat16
        with torch.autocast(device, half, enabled=self.precision != "f32"):
            loss = self.forward(batch)
        self.scaler.scale(loss).backward()
        self.scaler.unscale_(self.optimizer)
        torch.nn.utils.clip_grad_norm_(self.parameters, Workload.clip_norm)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()
        return loss.item()
