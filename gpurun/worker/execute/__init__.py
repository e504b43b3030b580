"""Runs the cases, under the eyes of the probes."""
