"""Kernels on the host's side: their arguments, and the shape of a launch."""
