"""One module for each form of the report."""
