"""Finds the cases, names them, and describes them to the supervisor."""
