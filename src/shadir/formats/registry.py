"""The registry of the formats that shadir reads and writes itself.

A new format is a folder here and a line in `FORMATS`. Its code is imported on first use.
"""

from __future__ import annotations

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, Final

from shadir.files import OutputKind, check_size

if TYPE_CHECKING:
    from shadir.ir.shader import Shader

SPIRV: Final = "SPIR-V"
IR_BINARY: Final = "binary IR"
IR_TEXT: Final = "IR text"
WGSL: Final = "WGSL"


class Format:
    """`writer` and `reader` name functions under `shadir.formats`. There need be no reader.

    A binary format is told by a `magic` number. One that has none is text, and is told by its
    suffix alone; its functions take and give a `str`.
    """

    def __init__(
        self, name: str, suffix: str, writer: str, reader: str = "", magic: tuple[bytes, ...] = ()
    ) -> None:
        self.name, self.suffix, self.magic = name, suffix, magic
        self.writer, self.reader = writer, reader
        self.is_text = not magic
        self.output = OutputKind(name, suffix, is_own=None if magic else lambda start: False)


_SPIRV_MAGIC: Final = (b"\x03\x02\x23\x07", b"\x07\x23\x02\x03")
# Only the start of it. The rest shows damage, which the reader names.
_IR_MAGIC: Final = (b"\x89SIRB",)

FORMATS: Final = {
    each.name: each
    for each in [
        Format(SPIRV, ".spv", "spirv.writer.write_spirv", "spirv.reader.read_spirv", _SPIRV_MAGIC),
        Format(
            IR_BINARY, ".sirb", "binary.writer.write_binary", "binary.reader.read_binary", _IR_MAGIC
        ),
        Format(IR_TEXT, ".sir", "text.printer.print_shader", "text.parser.parse_shader"),
        Format(WGSL, ".wgsl", "wgsl.writer.write_wgsl"),
    ]
}
# Those that a folder or a manifest can be built in, as `--format` spells them.
FORMAT_WORDS: Final = {"spirv": SPIRV, "wgsl": WGSL}


def format_by_magic(start: bytes) -> str | None:
    for name, each in FORMATS.items():
        if start.startswith(each.magic):
            return name
    return None


def format_by_suffix(path: str) -> str | None:
    for name, each in FORMATS.items():
        if path.lower().endswith(each.suffix):
            return name
    return None


def format_for_output(path: str) -> str:
    return format_by_suffix(path) or SPIRV


def read_shader(form: bytes | str) -> Shader:
    """Bytes with no magic number go to the SPIR-V reader, which says what is wrong with them."""
    check_size(len(form))
    name = IR_TEXT if isinstance(form, str) else format_by_magic(form) or SPIRV
    shader: Shader = _function(FORMATS[name].reader)(form)
    return shader


def write_shader(shader: Shader, name: str = SPIRV, stripped: bool = False) -> bytes:
    """As IR, a `stripped` shader also loses the names of its types and declarations."""
    if stripped and name in (IR_BINARY, IR_TEXT):
        shader = without_names(shader)
    written: bytes | str = _function(FORMATS[name].writer)(shader)
    return written.encode() if isinstance(written, str) else written


def without_names(shader: Shader) -> Shader:
    """A copy. Types are shared between shaders, so `strip-debug` cannot take their names."""
    return read_shader(_function(FORMATS[IR_BINARY].writer)(shader, names=False))


@cache
def _function(path: str) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(import_module(f"shadir.formats.{module}"), name)
