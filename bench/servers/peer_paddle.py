"""One process of a skip-gram job on Paddle 2.6's parameter server."""

import sys
from pathlib import Path

import numpy as np
import paddle
from numpy.typing import NDArray
from paddle.distributed import fleet

from bench.servers.words import NEGATIVES, WIDTH, WORDS, time_steps


def main(batch: int, result: Path) -> None:
    paddle.enable_static()
    fleet.init()
    word = paddle.static.data("word", [-1, 1], "int64")
    others = paddle.static.data("others", [-1, 1 + NEGATIVES], "int64")
    truth = paddle.static.data("truth", [-1, 1 + NEGATIVES], "float32")
    inputs, outputs, biases = (
        paddle.static.nn.embedding(ids, [WORDS, width], is_sparse=True)
        for ids, width in ((word, WIDTH), (others, WIDTH), (others, 1))
    )
    logits = (inputs * outputs).sum(2) + biases.sum(2)
    losses = paddle.nn.functional.binary_cross_entropy_with_logits(logits, truth)
    loss = losses * (1 + NEGATIVES)
    # Its own needs a part of protobuf 3 that has no wheel for this Python.
    fleet.DistributedStrategy.__repr__ = object.__repr__
    strategy = fleet.DistributedStrategy()
    # Its synchronous mode crashes at the first barrier.
    strategy.a_sync = True
    fleet.distributed_optimizer(paddle.optimizer.SGD(1.0), strategy).minimize(loss)
    if fleet.is_server():
        fleet.init_server()
        fleet.run_server()
        return

    executor = paddle.static.Executor(paddle.CPUPlace())
    executor.run(paddle.static.default_startup_program())
    fleet.init_worker()
    rank, ranks = fleet.worker_index(), fleet.worker_num()
    labels = np.tile(np.eye(1 + NEGATIVES, dtype="float32")[0], (batch // ranks, 1))

    def step(rows: NDArray[np.int64]) -> object:
        own = rows[rank::ranks]
        feed = {"word": own[:, :1].copy(), "others": own[:, 1:].copy(), "truth": labels}
        return executor.run(feed=feed, fetch_list=[loss])

    seconds = time_steps(step, batch)
    if rank == 0:
        result.write_text(str(seconds))
    fleet.stop_worker()


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
