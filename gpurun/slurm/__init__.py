"""Runs a matrix on a Slurm cluster."""
