"""The cases that are timed."""
