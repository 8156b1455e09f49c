"""Passes that change how a stage meets the other stages, the rasteriser and the host."""
