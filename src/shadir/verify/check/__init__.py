"""Differential testing of two shaders: compares their interfaces, and runs both."""
