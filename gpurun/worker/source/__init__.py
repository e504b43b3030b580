"""Reads the suite's source, and runs none of it."""
