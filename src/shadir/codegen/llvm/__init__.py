"""The part of the LLVM emitter that is common to all targets."""
