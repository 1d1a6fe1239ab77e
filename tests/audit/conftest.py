collect_ignore = ["project", "unchanged"]  # the command runs those
