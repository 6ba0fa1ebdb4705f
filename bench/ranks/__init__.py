"""Benchmarks of training on several ranks."""
