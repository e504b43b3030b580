"""Writes a first matrix from a real run."""
