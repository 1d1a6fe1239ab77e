"""Errors, files, text and subprocesses, for the host's side."""
