"""Stacks, which are data, and their locks."""
