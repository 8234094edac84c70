"""Intervals, rank tests and the bootstrap: arrays in, results out."""
