"""What the host and the agent agree on.

This package is copied into each job, so it runs on Python 3.9, and its imports are relative.
"""
