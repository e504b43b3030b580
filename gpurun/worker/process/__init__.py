"""The worker's own process: its connection, streams, children and settings, and what it reads."""
