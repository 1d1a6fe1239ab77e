"""Each benchmark measures the harness and its baseline in one run: `nox -s bench -- [NAME...]`."""
