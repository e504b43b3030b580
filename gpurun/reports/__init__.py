"""One small module per format, each a function of the report."""
