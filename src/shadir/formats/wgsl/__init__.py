"""The WGSL writer. It prints IR that the passes of `legalize-wgsl` have prepared."""
