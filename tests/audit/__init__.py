"""The long check of `--audit`, on a real torch and real models."""
