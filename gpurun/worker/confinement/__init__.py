"""Stops a case whose guard is lifted before it does harm."""
