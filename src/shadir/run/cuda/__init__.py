"""The engine that runs compute shaders on an NVIDIA GPU, through the optional `cuda-bindings`."""
