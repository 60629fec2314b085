"""Figures, and the files that `--out` writes."""
