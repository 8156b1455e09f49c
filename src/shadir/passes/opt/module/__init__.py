"""Passes over a module's functions and declarations. Importing one registers it."""

# ruff: noqa: F401
from shadir.passes.opt.module import (
    merge_functions,
    pointer_params,
    strip_debug,
    trim_capabilities,
    trim_signatures,
    unused_members,
)
