"""All that runs inside an environment.

The host copies this package into each job, beside `_protocol` and each vendor's `device.py`, and never imports it. It
runs on Python 3.9. Its imports are relative, or reach the standard library, pytest, pytest-xdist and torch.
"""
