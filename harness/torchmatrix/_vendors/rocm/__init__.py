"""AMD GPUs on Linux."""
