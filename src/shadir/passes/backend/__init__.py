"""The lowerings that take a shader from variables down to offsets, scalars and registers."""
