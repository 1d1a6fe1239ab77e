"""`init` reads a project, without running any of its code, and writes the config that it needs."""
