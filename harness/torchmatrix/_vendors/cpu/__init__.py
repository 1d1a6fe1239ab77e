"""No GPU."""
