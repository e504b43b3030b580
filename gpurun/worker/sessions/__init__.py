"""The two kinds of pytest session that a process may be."""
