"""The simulated machine, which answers the tests' device queries as a profile."""
