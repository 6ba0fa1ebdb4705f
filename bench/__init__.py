"""Times Cogway beside PyTorch. `scripts/bench` is the way in."""
