"""`--audit`: checks each operator and compiled graph of a test against float64, and names those that are wrong.

Only `findings`, `clock`, `sampling` and `sources` may be imported before the project has imported torch.
"""
