"""Finds the torch version at which a test or a script changed."""
