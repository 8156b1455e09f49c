"""Images and fragment shaders for an engine that runs only compute shaders on buffers."""
