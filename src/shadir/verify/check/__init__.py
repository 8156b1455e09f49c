"""Differential testing of two shaders: by reading their interfaces, and by running both."""
