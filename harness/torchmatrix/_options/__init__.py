"""Every option: its one declaration, and how flags, variables and config files are read into it."""
