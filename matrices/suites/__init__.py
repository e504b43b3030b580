"""The examples' tests, and the small libraries that they test."""

import os

# Puts back, in each example, a fault of the kind that a real GPU library has shipped.
FAULT = os.environ.get("EXAMPLE_FAULT") == "1"
