"""The structurizer: from a control-flow graph to the IR's tree of `if`, `switch` and `loop`.

A shader declares its structure in merge instructions, and `merges` follows them. If two arms of a
selection rejoin ahead of its merge block, `shared_blocks` takes over. An OpenCL kernel may have any
graph, even an irreducible one, and is read by `unstructured`. No code is ever duplicated.
"""
