"""A module's preshader as a compute shader, and that compute shader as C."""
