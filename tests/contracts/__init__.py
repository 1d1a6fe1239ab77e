"""Holds the compat modules against the oldest and the newest releases whose private names they use."""
