"""Fills new tensors and spoils the outputs of kernels, in a process that runs cases again."""
