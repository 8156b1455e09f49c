"""The interpreter: all invocations advance together on NumPy, under a mask. See `engine`."""
