"""Links machine code into this process."""

from __future__ import annotations

import itertools
from functools import cache
from typing import Any, Final

from shadir.codegen.llvm.target import LOCK, Target, as_object
from shadir.errors import UnsupportedError
from shadir.extras import needing

with needing("native", "the native engine"):
    import llvmlite.binding as llvm

_LIBRARIES: Final = itertools.count()


@cache
def _linker() -> Any:
    return llvm.create_lljit_compiler(use_jit_link=True, suppress_errors=True)


class JitFunction:
    """A function in this process. Its code is freed with this object."""

    def __init__(self, text: str, target: Target, name: str, whole_pipeline: bool = False) -> None:
        image = as_object(text, target, whole_pipeline)
        with LOCK:
            library = llvm.JITLibraryBuilder().add_object_img(image).add_current_process()
            try:
                self._code = library.export_symbol(name).link(_linker(), f"s{next(_LIBRARIES)}")
            except RuntimeError as error:
                raise UnsupportedError(
                    f"the native engine cannot link its code: {error}"
                ) from error
        self.address: int = self._code[name]
