"""shadir: a shader compiler. SPIR-V in, better SPIR-V out."""

from shadir.errors import (
    Error,
    InputError,
    InternalError,
    UnsupportedError,
    UsageError,
    WriteError,
)

__version__ = "0.1.0"

__all__ = [
    "Error",
    "InputError",
    "InternalError",
    "Module",
    "UnsupportedError",
    "UsageError",
    "WriteError",
    "check",
    "link",
    "load",
    "load_functions",
    "optimize",
    "prove",
]

# The rest is imported on first use, so that `import shadir` costs next to nothing.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from shadir.api import Module, check, link, load, load_functions, optimize, prove
else:

    def __getattr__(name):
        from importlib import import_module

        if name in ("ir", "passes", "rules", "run"):
            return import_module(f"shadir.{name}")
        if name in __all__:
            globals()[name] = getattr(import_module("shadir.api"), name)
            return globals()[name]
        raise AttributeError(f"module 'shadir' has no attribute '{name}'")

    def __dir__():
        return sorted({*globals(), *__all__})
