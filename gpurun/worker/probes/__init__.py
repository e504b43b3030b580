"""A probe watches an attempt and adds one type of evidence to its result. It judges nothing."""
