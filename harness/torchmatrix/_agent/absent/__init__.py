"""Makes torch and Triton in this process see a GPU that is absent. docs/absent-gpus.md says how it works.

This folder depends on many private names of both. `support` tries them before a column runs.
"""
