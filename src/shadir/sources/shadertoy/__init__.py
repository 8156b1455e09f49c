"""Shadertoy's form: GLSL with a `mainImage` and no `main`. See docs/shadertoy.md.

The file reaches glslang as it is, so its lines keep their numbers. `preamble` has what the site
would declare ahead of it, `webgl` adds what WebGL guarantees and Vulkan does not, and `compiler`
puts the two together.
"""
