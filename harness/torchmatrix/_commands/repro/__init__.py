"""Turns what a teammate sends into a stack. All of it is data, and none of it is trusted."""
