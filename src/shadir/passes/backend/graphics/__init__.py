"""Lowers images and fragment shaders, for a target that runs only compute shaders on buffers."""
