"""Pure: suites × machine × collected cases → what should happen."""
