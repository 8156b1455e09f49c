"""SPIR-V in and out."""
