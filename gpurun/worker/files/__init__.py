"""Whose a file is: the project's, a package's or the user's to lose."""
