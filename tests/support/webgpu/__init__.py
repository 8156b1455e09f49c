"""WebGPU as a judge of the WGSL that shadir writes: wgpu, whose compiler is naga, on lavapipe."""
