"""What the host and the agent agree on: the job, the events, and how a test's outcome is decided.

This package is copied into each job. So it runs on Python 3.9, imports only the standard library, and imports its own
modules by relative names.
"""
