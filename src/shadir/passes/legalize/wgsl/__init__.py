"""Legalisation for WGSL: passes that leave only what `formats/wgsl` can print."""
