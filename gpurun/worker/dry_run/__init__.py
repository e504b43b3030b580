"""Runs a case's body on tensors that have a shape and no data, and compiles the kernels that it would launch."""
