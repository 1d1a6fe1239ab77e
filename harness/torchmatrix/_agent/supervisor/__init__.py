"""The job from start to end."""
