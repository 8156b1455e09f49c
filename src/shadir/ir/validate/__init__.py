"""The validator (LLVM's verifier): the rules of the IR that passes rely on and must keep."""
