"""Metrics of a run, ranks and the verdict."""
