"""pytest's reports, and the hooks and plugins that report on a run which is spread over many sessions."""
