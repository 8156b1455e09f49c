"""Preshaders: arithmetic on uniforms moves out of the shader, as in NIR's `nir_opt_preamble`."""
