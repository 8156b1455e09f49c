"""The optimisations. Each keeps what a shader does."""
