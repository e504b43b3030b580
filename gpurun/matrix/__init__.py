"""From TOML to frozen, validated suites, and their expressions."""
