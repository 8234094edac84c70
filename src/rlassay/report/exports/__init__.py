"""Figures and tables as files, for papers and pull requests."""
