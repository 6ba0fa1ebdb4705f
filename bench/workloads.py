"""What is measured. Cogway and its peer both read these definitions."""

from dataclasses import dataclass, replace

PRECISIONS = ("f32", "bf16")
# These fault memory in, fill caches and create the peer's optimizer state.
WARMUP_STEPS = 2


@dataclass(frozen=True)
class Workload:
    """Steps of AdamW with clipping, for a GPT-2 on full-length random examples."""

    examples: int
    length: int
    timed_steps: int
    vocabulary: int = 50257
    positions: int = 1024
    width: int = 768
    layers: int = 12
    heads: int = 12
    dropout: float = 0.1

    learning_rate = 1e-4
    weight_decay = 0.01
    clip_norm = 1.0

    @property
    def steps(self) -> int:
        return WARMUP_STEPS + self.timed_steps

    @property
    def config(self) -> dict[str, object]:
        """The model's `config.json`."""
        return {
            "architectures": ["GPT2LMHeadModel"],
            "model_type": "gpt2",
            "vocab_size": self.vocabulary,
            "n_positions": self.positions,
            "n_embd": self.width,
            "n_layer": self.layers,
            "n_head": self.heads,
            "attn_pdrop": self.dropout,
            "embd_pdrop": self.dropout,
            "resid_pdrop": self.dropout,
            "bos_token_id": None,
            "eos_token_id": None,
            "use_cache": False,
        }


GPT2 = Workload(examples=2, length=512, timed_steps=5)
GPT_SMALL = Workload(
    examples=16,
    length=128,
    timed_steps=50,
    vocabulary=256,
    positions=128,
    width=128,
    layers=4,
    heads=4,
)
WORKLOADS = {
    "gpt-small": GPT_SMALL,
    "gpt-small-no-dropout": replace(GPT_SMALL, dropout=0.0),
    "gpt2": GPT2,
    "gpt2-no-dropout": replace(GPT2, dropout=0.0),
}


@dataclass(frozen=True)
class Product:
    """One of the three products of a linear layer whose weight is [inputs, outputs]."""

    form: str
    tokens: int
    inputs: int
    outputs: int

    @property
    def flops(self) -> int:
        return 2 * self.tokens * self.inputs * self.outputs


PRODUCTS = [
    Product(form, GPT2.examples * GPT2.length, inputs, outputs)
    for inputs, outputs in [
        (GPT2.width, 3 * GPT2.width),
        (GPT2.width, 4 * GPT2.width),
        (4 * GPT2.width, GPT2.width),
        # The tied embedding, whose second form computes the logits.
        (GPT2.vocabulary, GPT2.width),
    ]
    for form in ("x*W", "dy*W^T", "x^T*dy")
]
