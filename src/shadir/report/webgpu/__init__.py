"""What a WebGPU host must know to use the WGSL that shadir wrote. docs/wgsl.md has each field."""
