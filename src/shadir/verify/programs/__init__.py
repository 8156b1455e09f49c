"""Random shaders that are valid, that end, and whose every result is defined."""
