"""Follows each case on a simulated machine as far as its guards."""
