"""Starts, forks, talks to and ends worker processes."""
