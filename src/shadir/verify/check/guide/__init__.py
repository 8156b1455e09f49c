"""Finds inputs that reach code: sizes, strides, modes, specialisation constants and workgroups.

A run in the interpreter is too slow for a fuzzer's thousands of tries. So a genetic search
(`planner`) tries its candidates on a surrogate model of the shader (`model`), which takes hundreds
at once, and only the fittest is run. The model may be wrong: it chooses inputs, and has no say in
the verdict or the coverage.
"""
