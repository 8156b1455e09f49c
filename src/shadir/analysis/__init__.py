"""Facts about code that passes ask for. An analysis never changes what a shader does."""
