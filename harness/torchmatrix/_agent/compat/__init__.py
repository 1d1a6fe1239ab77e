"""Every use of a private name of another project. tests/contracts holds each against the supported releases."""
