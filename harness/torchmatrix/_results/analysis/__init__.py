"""The matrix: rows, verdicts, causes and baselines."""
