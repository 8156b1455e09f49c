"""Run shaders on the CPU."""
