"""Results drawn with Matplotlib, each figure on one axes."""
