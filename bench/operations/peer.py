"""The peers' side of each operation. It runs in a worker, whose imports are free."""

import json
import os
import tempfile
from pathlib import Path
from typing import Any

import safetensors.torch
import tokenizers
import torch
from huggingface_hub import hf_hub_download

from bench.arguments import CORES
from bench.peer_torch import ELEMENTS
from bench.torch_training import Trainer, load_model, make_model, read_batches
from bench.worker import Job
from bench.workloads import Workload


def write_weights(workload: Workload, folder: Path) -> None:
    torch.manual_seed(0)
    model: Any = make_model(workload.config)
    model.save_pretrained(folder)


def fetch_tokenizer(model: str) -> str:
    return hf_hub_download(model, "tokenizer.json")


def load_for_inference(weights: Path, precision: str) -> Any:
    torch.set_num_threads(CORES)
    # Weights in 16 bits are faster than autocast.
    return load_model(weights, dtype=ELEMENTS[precision])


def evaluate(weights: Path, data: Path, examples: int, precision: str) -> Job:
    @torch.inference_mode()
    def job() -> None:
        model = load_for_inference(weights, precision)
        for batch in read_batches(data, examples):
            model(batch["input_ids"], labels=batch["input_ids"]).loss.item()

    return job


def generate(
    weights: Path, prompt: list[int], tokens: int, beams: int, precision: str
) -> Job:
    @torch.inference_mode()
    def job() -> None:
        [ids] = load_for_inference(weights, precision).generate(
            torch.tensor([prompt]),
            max_new_tokens=tokens,
            num_beams=beams,
            do_sample=False,
            use_cache=True,
        )
        assert len(ids) == len(prompt) + tokens

    return job


def tokenize(tokenizer: str, data: Path) -> Job:
    def job() -> None:
        with data.open() as file:
            texts = [json.loads(line)["text"] for line in file]
        tokenizers.Tokenizer.from_file(tokenizer).encode_batch_fast(texts)

    return job


def save(weights: Path, data: Path, output: Path) -> Job:
    """A checkpoint and then the model, synced as Cogway's are."""
    trainer = Trainer(load_model(weights), "f32", Workload.learning_rate)
    trainer.step(read_batches(data, 1)[0])
    model: Any = trainer.model
    state = {
        f"{name}.{key}": tensor.detach()
        for name, weight in model.named_parameters()
        for key, tensor in {"weight": weight, **trainer.optimizer.state[weight]}.items()
    }

    def job() -> None:
        folder = Path(tempfile.mkdtemp(dir=output))
        safetensors.torch.save_file(state, folder / "checkpoint.safetensors")
        model.save_pretrained(folder)
        for path in folder.glob("*.safetensors"):
            with path.open() as file:
                os.fsync(file)

    return job
