"""Shrinks a shader while it stays valid and a test of it still holds."""
