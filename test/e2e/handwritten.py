"""Models in a few lines of the `train` dialect, which compile in no time."""

import torch
from safetensors.torch import save_file

from harness import train, write_examples

PLAIN_SGD = {"optimizer": "sgd", "schedule": "constant", "clip_norm": 0}


def write_model(path, parameters, body):
    """A model of the ragged inputs and of `parameters`, whose body makes `%loss`.

    Each parameter is a name, a shape and further attributes. It starts as ones.
    """
    arguments = "".join(
        f""",
          %{name}: !train.tensor<f32[{shape}]>
              {{train.parameter = "{name}", train.init = {{constant = 1.0}}{more}}}"""
        for name, shape, more in parameters
    )
    path.write_text(f"""
        func.func @model(
          %ids: !train.tensor<i32[T]> {{train.input = "input_ids"}},
          %keys: !train.tensor<i32[T]> {{train.input = "row_keys"}},
          %count: !train.tensor<f32[]> {{train.input = "label_count"}}{arguments})
          -> (!train.tensor<f32[]> {{train.output = "loss"}}) {{
          {body}
          return %loss : !train.tensor<f32[]>
        }}""")
    return path


def train_model(folder, parameters, body, lengths=(2,), **options):
    """Every example is the tokens 0, 1, 2 and so on."""
    folder.mkdir(exist_ok=True)
    examples = [{"input_ids": list(range(length))} for length in lengths]
    defaults = {"batch_size": len(lengths), "max_length": max(lengths), "steps": 1}
    return train(
        folder / "run",
        model=write_model(folder / "model.mlir", parameters, body),
        data=write_examples(folder / "data.jsonl", examples),
        **{"precision": "f32"} | defaults | PLAIN_SGD | options,
    )


# Each token adds 3 to the gradient of `a` and 4 to that of `b`, before the mean.
SLOPES = """
    %three = train.constant {value = 3.0} : f32[]
    %four = train.constant {value = 4.0} : f32[]
    %0 = train.mul %a, %three : f32[]
    %1 = train.mul %b, %four : f32[]
    %2 = train.add %0, %1 : f32[]
    %size = train.size {of = #train.dim<T>} : i32[]
    %tokens = train.cast %size : (i32[]) -> f32[]
    %3 = train.mul %2, %tokens : f32[]
    %twice = train.add %count, %count : f32[]
    %loss = train.div %3, %twice : f32[]"""
SCALARS = [("a", "", ""), ("b", "", "")]


# The root of 2 - id has an infinite slope at id 2.
ROOT = """
    %id = train.cast %ids : (i32[T]) -> f32[T]
    %one = train.broadcast %a {dims = []} : (f32[]) -> f32[T]
    %two = train.constant {value = 2.0} : f32[T]
    %gap = train.sub %two, %id : f32[T]
    %scaled = train.mul %gap, %one : f32[T]
    %root = train.sqrt %scaled : f32[T]
    %loss = train.reduce %root {kind = "sum", dims = [0]} : (f32[T]) -> f32[]"""


class Bigram(torch.nn.Module):
    """Predicts each token's label from that token alone."""

    VOCABULARY, WIDTH = 67, 9
    SOURCE = """
        func.func @model(
          %ids: !train.tensor<i32[T]> {train.input = "input_ids"},
          %labels: !train.tensor<i32[T]> {train.input = "labels"},
          %count: !train.tensor<f32[]> {train.input = "label_count"},
          %segments: !train.segments<B, T, S:37> {train.input = "segments"},
          %table: !train.tensor<f32[67, 9]>
              {train.parameter = "table", train.init = {constant = 0.0}},
          %weight: !train.tensor<f32[9, 67]>
              {train.parameter = "head_weight", train.init = {constant = 0.0}},
          %bias: !train.tensor<f32[67]>
              {train.parameter = "head_bias", train.init = {constant = 0.0}})
          -> (!train.tensor<f32[]> {train.output = "loss"}) {
          %x = train.gather %table, %ids : (f32[67, 9], i32[T]) -> f32[T, 9]
          %logits = train.linear %x, %weight, %bias
              : (f32[T, 9], f32[9, 67], f32[67]) -> f32[T, 67]
          %next = train.shift_labels %labels, %segments
              : (i32[T], segments<B, T, S:37>) -> i32[T]
          %each = train.cross_entropy %logits, %next : (f32[T, 67], i32[T]) -> f32[T]
          %sum = train.reduce %each {kind = "sum", dims = [0]} : (f32[T]) -> f32[]
          %loss = train.div %sum, %count : f32[]
          return %loss : !train.tensor<f32[]>
        }"""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.table = torch.nn.Parameter(torch.randn(self.VOCABULARY, self.WIDTH))
        self.head_weight = torch.nn.Parameter(torch.randn(self.WIDTH, self.VOCABULARY))
        self.head_bias = torch.nn.Parameter(torch.randn(self.VOCABULARY))

    def save(self, folder):
        """Returns the options that train from these weights."""
        save_file(self.state_dict(), folder / "model.safetensors")
        (folder / "model.mlir").write_text(self.SOURCE)
        return {"model": folder / "model.mlir", "init": folder}

    def compute_loss(self, examples):
        ids = [i for e in examples for i in e["input_ids"][:-1]]
        labels = [i for e in examples for i in e.get("labels", e["input_ids"])[1:]]
        logits = self.table[ids] @ self.head_weight + self.head_bias
        return torch.nn.functional.cross_entropy(logits, torch.tensor(labels))
