"""Where a stack is built and run."""
