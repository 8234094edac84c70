"""Rules over intervals, turned into decisions."""
