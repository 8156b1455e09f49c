"""Passes for HLSL's illegal modules, and for the flags of `shadir-opt`.

`listing` has those that a pass list can name. Nothing is imported here, so that `shadir-opt -O`
pays only for the one that it needs.
"""
