"""Measures Cogway beside PyTorch, for `scripts/bench` and `scripts/accuracy`."""
