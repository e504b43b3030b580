"""The hooks by which conftests and plugins report on a whole run, although it is spread over many sessions."""
