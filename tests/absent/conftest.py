collect_ignore = ["project"]  # the command runs those
