"""The engine that compiles shaders for this machine's processor, through the optional llvmlite."""
