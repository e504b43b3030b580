"""Finds in the tests' source what they check, and their flaws."""
