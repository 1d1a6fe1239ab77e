"""The code under test: its files, and what it needs installed."""
