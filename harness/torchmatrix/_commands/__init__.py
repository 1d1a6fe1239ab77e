"""The commands other than `run`, one module or folder each."""
