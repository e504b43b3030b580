"""Pure: expected × observed → verdicts and findings; merges and baselines."""
