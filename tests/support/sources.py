"""Test modules that several tests hand to torchmatrix."""

PASSING = "import torch\ndef test_a(): pass"
THREE_THEN_STUCK = """
    import os, pytest, time, torch
    @pytest.mark.parametrize("n", range(6))
    def test_it(n):
        time.sleep(600 if n == 3 else 0)
"""
SO_FAR = {f"test_it[{n}]": "passed" if n < 3 else "missing" for n in range(6)}
