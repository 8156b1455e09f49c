"""The forms in which a shader is stored: SPIR-V, IR text and binary IR."""
