"""Cogway compiles a model's whole training step, and runs it in this process.

    trainer = cogway.compile("openai-community/gpt2", batch_size=8, lr=1e-4)
    for batch in loader:
        print(trainer.step(batch)["loss"])
    trainer.save("trained")

Options are those of the `cogway` command, as keywords.
"""

from cogway import ir
from cogway._batches import Batch
from cogway._models import Model, Plan, plan, to_ir
from cogway._native import VERSION, Error
from cogway._options import Option
from cogway._trainer import Figures, Trainer, compile
from cogway._weights import Mismatch

__version__ = VERSION

__all__ = [
    "Batch",
    "Error",
    "Figures",
    "Mismatch",
    "Model",
    "Option",
    "Plan",
    "Trainer",
    "compile",
    "ir",
    "plan",
    "to_ir",
]
