"""Scenarios x algorithms x seeds, trained into records."""
