"""The ways in which the worker reaches into Python, pytest and libraries."""
