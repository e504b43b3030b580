"""A hardware-aware test runner that audits every skip."""

__version__ = "0.3.0"
