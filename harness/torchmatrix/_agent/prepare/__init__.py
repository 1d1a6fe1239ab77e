"""Making and checking the environment that tests run in."""
