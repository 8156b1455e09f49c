"""GLSL through glslang's shared library, in this process.

glslang spends over 100 ms building its tables of built-in functions, and about 2 ms on a small
shader. The library keeps the tables, so a process that compiles many shaders pays for them once.

This is only a short cut to what the program `glslang` would write. It loads the library that the
program on PATH is linked with, and gives up on any source that earns a message or that it could
read differently. The caller then runs the program.
"""

from __future__ import annotations

import ctypes
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from typing import Any, Final, NamedTuple

from shadir.errors import InputError
from shadir.files import read_file
from shadir.sources import glslang
from shadir.sources.environments import ENVIRONMENTS
from shadir.sources.languages import GLSL, LATER_STAGES

# glslang itself follows a cycle of includes until no memory is left.
_MAX_INCLUDE_DEPTH: Final = 200
# The major versions whose C interface is the one declared here.
_VERSIONS: Final = (16, 15)
# A program that is larger has the library built in.
_LARGEST_PROGRAM: Final = 1 << 20
# The C interface parses preprocessed text. In that, a pragma has lost its spaces, a string has lost
# its escapes, lines may have run together after `#line 0`, and the source has no name.
_GARBLED_BY_PREPROCESSING: Final = [
    re.compile(each) for each in (rb"STDGL", rb'".*\\', rb"#\s*line", rb"__FILE__", rb"\0")
]

# From glslang_c_shader_types.h.
_STAGES: Final = (
    *("vert", "tesc", "tese", "geom", "frag", "comp"),
    *("rgen", "rint", "rahit", "rchit", "rmiss", "rcall", "task", "mesh"),
)
_SPIRV_AND_VULKAN_RULES: Final = 1 << 3 | 1 << 4
# Structs that grow from release to release get more room than they need, all zero.
_ROOM: Final = 4096
_DISABLE_OPTIMIZER: Final = b"\0\0\1"


class GlslSource(NamedTuple):
    """`defines` are as for `-D`. `limits` is a `.conf` file, or None for glslang's own."""

    text: bytes
    stage: str
    environment: str
    spirv_version: str
    defines: Sequence[str]
    headers: Mapping[bytes, bytes]
    limits: str | None


class Compiled(NamedTuple):
    module: bytes
    included: set[bytes]


# From the name in a directive, and its depth from 1, to a key of `headers`.
Resolver = Callable[[bytes, int], bytes | None]


class _Header(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("data", c_char_p), ("length", c_size_t))


_Includer = ctypes.CFUNCTYPE(c_void_p, c_void_p, c_char_p, c_char_p, c_size_t)


class _Input(ctypes.Structure):
    _fields_ = (
        *[(name, c_int) for name in ("language", "stage", "client", "client_version")],
        *[(name, c_int) for name in ("target_language", "target_language_version")],
        ("code", c_char_p),
        *[(name, c_int) for name in ("default_version", "default_profile", "force_defaults")],
        *[(name, c_int) for name in ("forward_compatible", "messages")],
        ("resource", c_void_p),
        ("include_system", _Includer),
        ("include_local", _Includer),
        ("free_include_result", c_void_p),
        ("callbacks_context", c_void_p),
    )


# The result of each function, and its parameters.
_SIGNATURES: Final[dict[str, tuple[Any, ...]]] = {
    "initialize_process": (c_int,),
    "shader_create": (c_void_p, c_void_p),
    "shader_delete": (None, c_void_p),
    "shader_set_preamble": (None, c_void_p, c_char_p),
    "shader_preprocess": (c_int, c_void_p, c_void_p),
    "shader_get_preprocessed_code": (c_char_p, c_void_p),
    "shader_set_preprocessed_code": (None, c_void_p, c_char_p),
    "shader_parse": (c_int, c_void_p, c_void_p),
    "shader_get_info_log": (c_char_p, c_void_p),
    "program_create": (c_void_p,),
    "program_delete": (None, c_void_p),
    "program_add_shader": (None, c_void_p, c_void_p),
    "program_link": (c_int, c_void_p, c_int),
    "program_map_io": (c_int, c_void_p),
    "program_get_info_log": (c_char_p, c_void_p),
    "program_SPIRV_generate_with_options": (None, c_void_p, c_int, c_void_p),
    "program_SPIRV_get_messages": (c_char_p, c_void_p),
    "program_SPIRV_get_ptr": (c_void_p, c_void_p),
    "program_SPIRV_get_size": (c_size_t, c_void_p),
}


class _Library:
    """Has each function of `_SIGNATURES` as an attribute."""

    def __init__(self, path: str) -> None:
        library = ctypes.CDLL(path)
        self._functions = {name: library[f"glslang_{name}"] for name in _SIGNATURES}
        for name, function in self._functions.items():
            function.restype, *function.argtypes = _SIGNATURES[name]
        folder, name = os.path.split(path)
        limits_name = name.replace(".so", "-default-resource-limits.so")
        limits = ctypes.CDLL(os.path.join(folder, limits_name))
        self.decode_resource_limits = limits.glslang_decode_resource_limits
        self.default_resource = limits.glslang_default_resource
        self.default_resource.restype = c_void_p
        self.initialize_process()

    def __getattr__(self, name: str) -> Any:
        return self._functions[name]


# At most one, by the state of its file: a library cannot be unloaded, and two would share symbols.
_loaded: dict[tuple[str, int, int], _Library] = {}


def compile_glsl(
    glsl: GlslSource, resolve: Resolver = lambda name, depth: name, with_includes: bool = True
) -> Compiled | None:
    """None unless the program would have written this module, and said nothing.

    `with_includes` is as for `glslang.run`.
    """
    macros = b"".join(b"#define %s\n" % os.fsencode(d.replace("=", " ", 1)) for d in glsl.defines)
    if not glsl.environment.startswith("vulkan") or macros.count(b"\n") != len(glsl.defines):
        return None
    is_fit = _has_sound_tables(glsl) and not _may_be_garbled(macros + glsl.text)
    library = _library() if is_fit else None
    if library is None:
        return None
    return _on_a_thread(lambda: _compile(library, glsl, macros, resolve, with_includes))


def _has_sound_tables(glsl: GlslSource) -> bool:
    """glslang raises a version that is too low for the stage, but keeps its profile.

    Its tables may not parse under that mixture. It then prints them on our standard output.
    """
    found = glslang.VERSION.match(glsl.text)
    if found and found[3] == b"es":
        return found[2] in (b"310", b"320") and glsl.stage not in LATER_STAGES
    return bool(found and found[3] in (b"", b"core") and re.fullmatch(rb"330|4[0-6]0", found[2]))


def _may_be_garbled(text: bytes) -> bool:
    return any(pattern.search(text) for pattern in _GARBLED_BY_PREPROCESSING)


def _library() -> _Library | None:
    for path in _linked_with(os.path.realpath(glslang.find(GLSL))):
        status = os.stat(path)
        key = path, status.st_ino, status.st_mtime_ns
        if not _loaded:
            with suppress(OSError, AttributeError):
                _loaded[key] = _Library(path)
        return _loaded.get(key)
    return None


def _linked_with(program: str) -> Iterator[str]:
    """The libraries in a program's own install that it names."""
    if sys.platform != "linux":
        return
    prefix = os.path.dirname(os.path.dirname(program))
    for name in (f"libglslang.so.{version}" for version in _VERSIONS):
        for folder in ("lib64", f"lib/{os.uname().machine}-linux-gnu", "lib"):
            path = os.path.join(prefix, folder, name)
            with suppress(InputError):
                if os.path.isfile(path) and name.encode() in read_file(program, _LARGEST_PROGRAM):
                    yield path


def _on_a_thread(work: Callable[[], Compiled | None]) -> Compiled | None:
    """So that Ctrl-C need not wait for C code, and is never raised in a callback from it."""
    outcome: list[Compiled | Exception | None] = []

    def run() -> None:
        try:
            outcome.append(work())
        except Exception as error:
            outcome.append(error)

    thread = threading.Thread(target=run, daemon=True)
    try:
        thread.start()
    except RuntimeError:  # No more threads are allowed.
        return None
    thread.join()
    if isinstance(outcome[0], Exception):
        raise outcome[0]
    return outcome[0]


def _compile(
    library: _Library, glsl: GlslSource, macros: bytes, resolve: Resolver, with_includes: bool
) -> Compiled | None:
    included: dict[bytes, _Header] = {}
    deepest = 0

    def include(context: object, spelling: bytes, includer: bytes, depth: int) -> int | None:
        """None is an error, after which the preprocessor goes on. So every cycle must stop."""
        nonlocal deepest
        name, deepest = resolve(spelling, depth), max(deepest, depth)
        if name is None or name not in glsl.headers or deepest > _MAX_INCLUDE_DEPTH:
            return None
        if name not in included:
            if _may_be_garbled(text := glsl.headers[name]):
                return None
            included[name] = _Header(name, text, len(text))
        return ctypes.addressof(included[name])

    input = _input_for(glsl, library.default_resource())
    if glsl.limits is not None:
        limits = ctypes.create_string_buffer(_ROOM)
        library.decode_resource_limits(limits, ctypes.create_string_buffer(glsl.limits.encode()))
        input.resource = ctypes.addressof(limits)
    input.include_local = _Includer(include)
    extension = f"{glslang.INCLUDE_EXTENSION}\n".encode()
    preamble = macros + extension
    with ExitStack() as stack:
        first, shader = [library.shader_create(ctypes.byref(input)) for _ in range(2)]
        stack.callback(library.shader_delete, first)
        stack.callback(library.shader_delete, shader)
        library.shader_set_preamble(first, preamble)
        if not library.shader_preprocess(first, ctypes.byref(input)):
            return None
        # The preamble is printed too, and nothing may come before `#version`.
        text = library.shader_get_preprocessed_code(first).partition(extension)[2]
        if with_includes:
            library.shader_set_preamble(shader, extension)
        library.shader_set_preprocessed_code(shader, text)
        if not library.shader_parse(shader, ctypes.byref(input)):
            return None
        if library.shader_get_info_log(first) or library.shader_get_info_log(shader):
            return None
        module = _link(library, shader, input.stage)
    return None if module is None else Compiled(module, set(included))


def _input_for(glsl: GlslSource, limits: int) -> _Input:
    vulkan_minor = int(glsl.environment.removeprefix("vulkan1."))
    spirv_minor = ENVIRONMENTS[glsl.spirv_version or glsl.environment]
    return _Input(
        language=1,  # GLSL
        stage=_STAGES.index(glsl.stage),
        client=1,  # Vulkan
        client_version=1 << 22 | vulkan_minor << 12,
        target_language=1,  # SPIR-V
        target_language_version=1 << 16 | spirv_minor << 8,
        code=glsl.text,
        default_version=100,  # It is also the value of the macro VULKAN.
        default_profile=1,  # None
        messages=_SPIRV_AND_VULKAN_RULES,
        resource=limits,
    )


def _link(library: _Library, shader: int, stage: int) -> bytes | None:
    program = library.program_create()
    try:
        library.program_add_shader(program, shader)
        is_linked = library.program_link(program, _SPIRV_AND_VULKAN_RULES)
        if not (is_linked and library.program_map_io(program)):
            return None
        options = ctypes.create_string_buffer(_DISABLE_OPTIMIZER, _ROOM)
        library.program_SPIRV_generate_with_options(program, stage, options)
        if library.program_get_info_log(program) or library.program_SPIRV_get_messages(program):
            return None
        words = library.program_SPIRV_get_size(program)
        return ctypes.string_at(library.program_SPIRV_get_ptr(program), 4 * words)
    finally:
        library.program_delete(program)
