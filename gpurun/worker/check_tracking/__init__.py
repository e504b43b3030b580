"""Follows a running test to its checks, by flags that its steps set."""
