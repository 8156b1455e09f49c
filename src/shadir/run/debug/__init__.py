"""The shader debugger, on top of the interpreter. See docs/debugging.md.

A run itself only looks at its results (`flaws`) and collects what is printed (`printf`). The
interpreter is deterministic, so everything else is learnt by running part of it again under a
`Probe`, which `session` arranges.
"""
