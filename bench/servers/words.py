"""The skip-gram data, and the timing that its peers share."""

import statistics
import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

WORDS, WIDTH, NEGATIVES = 10000, 8, 5
EXAMPLES = 2**18


def draw_words() -> NDArray[np.int64]:
    """Each row is a word, its context and the negatives, by Zipf's law."""
    chances = 1 / np.arange(1, WORDS + 1)
    generator = np.random.default_rng(0)
    ids = generator.choice(WORDS, (EXAMPLES, 2 + NEGATIVES), p=chances / chances.sum())
    return generator.permutation(WORDS)[ids]


def time_steps(step: Callable[[NDArray[np.int64]], object], batch: int) -> float:
    """The median seconds of the second half, with the data ready in memory."""
    seconds = []
    for ids in draw_words().reshape(-1, batch, 2 + NEGATIVES)[:512]:
        start = time.perf_counter()
        step(ids)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[len(seconds) // 2 :])
