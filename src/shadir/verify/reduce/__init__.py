"""Test-case reduction, as `llvm-reduce` and `spirv-reduce` do: shrinks a failing shader."""
