"""WebGPU as a judge of the WGSL that shadir writes: wgpu, whose compiler is naga, on lavapipe.

`device.validate_wgsl` asks whether a text is valid. `differential.assert_runs_alike` runs it, and
compares the results with those of the source in the interpreter.
"""
