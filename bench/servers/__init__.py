"""Measures training with parameter servers."""
