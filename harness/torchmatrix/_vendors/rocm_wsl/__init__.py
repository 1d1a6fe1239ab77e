"""AMD GPUs under WSL2."""
