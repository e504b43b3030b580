"""Finds the line that skipped a case, and lifts it for a challenge."""
