"""Runs the cases, and turns pytest's reports into results."""
