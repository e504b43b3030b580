"""Answers the tests' device queries as a profile, and follows each case as far as its guards."""
