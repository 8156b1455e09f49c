"""Calls the functions of a shader on NumPy arrays. See docs/functions.md.

`signatures` describes the functions, `arguments` fits Python's values to one, `overloads` chooses
among several, `wrapper` builds a compute shader around the chosen one, and `calls` runs that.
`library` is what the user holds.
"""
