"""One machine's run as a short list of steps, and what it leaves for the next run."""
