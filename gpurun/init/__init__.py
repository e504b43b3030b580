"""Writes a first matrix from a real run, or from the simulation of a fleet."""
