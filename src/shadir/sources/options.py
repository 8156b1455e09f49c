"""What a user can tell the compilers of source languages."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from typing import Final

from shadir.errors import UsageError
from shadir.formats.registry import SPIRV
from shadir.sources import languages
from shadir.sources.languages import PREPROCESSED, STAGES

REGISTER_CLASSES: Final = ("b", "s", "t", "u")
# glslang keeps a binding in 16 bits.
MAX_SHIFT: Final = 65_000
# In a compiler's command.
PLACEHOLDER: Final = re.compile(r"\{([a-z]+)\}")
_PLACEHOLDERS: Final = ("input", "output", "depfile", "stage", "profile", "entry", "target")


class SourceOptions:
    """Each of `defines` is `NAME` or `NAME=VALUE`. An input obeys each option, or is refused.

    `shifts` has a number to add to each class of HLSL's registers. `compiler` is a command that
    takes the place of glslang or clang, and `compiler_flags` go to whichever runs.
    """

    def __init__(
        self,
        stage: str | None = None,
        entry: str | None = None,
        target_env: str | None = None,
        include_dirs: Sequence[str] = (),
        defines: Sequence[str] = (),
        *,
        debug_info: bool = False,
        shifts: Mapping[str, object] | None = None,
        compiler: str | Sequence[str] | None = None,
        compiler_flags: str | Sequence[str] = (),
    ) -> None:
        if stage is not None and stage not in STAGES:
            raise UsageError(f"unknown stage {stage!r}; choose from {', '.join(STAGES)}")
        for define in defines:
            if not define.partition("=")[0]:
                raise UsageError(f"the macro definition {define!r} has no name")
            if has_line_break(define):
                raise UsageError(f"the macro definition {define!r} has a line break")
        self.stage = stage
        self.entry = entry
        self.target_env = target_env
        self.include_dirs = list(include_dirs)
        self.defines = list(defines)
        self.debug_info = debug_info
        self.shifts = _checked_shifts(shifts or {})
        self.compiler = [] if compiler is None else _checked_command(words_of(compiler))
        self.compiler_flags = words_of(compiler_flags)
        if self.compiler and (debug_info or shifts):
            raise UsageError(
                "debug information (-g) and shifts are asked of glslang;"
                " for another compiler, put its own flags in its command"
            )
        # Whether the module should tell the source line of each instruction.
        self.lines = False
        # Flags of shadir's own for glslang. Unlike the user's, they name no files.
        self.own_flags: list[str] = []
        # Whether it is compiled for its functions, with an entry point that does nothing.
        self.for_functions = False
        # Whether the command itself uses `entry`, to choose among the entry points of a module.
        self.entry_selects = False
        # The languages of all the inputs, if the options are for several.
        self.languages: list[str] = []

    @property
    def is_customised(self) -> bool:
        """Whether the compiler's command has words whose meaning we do not know."""
        return bool(self.compiler or self.compiler_flags)

    @property
    def assumed_language(self) -> str:
        """That of a file whose content and name tell none."""
        return languages.OTHER if self.compiler else languages.GLSL if self.stage else SPIRV

    def asks_for(self, placeholder: str) -> bool:
        return any(f"{{{placeholder}}}" in word for word in self.compiler)

    def stage_of(self, path: str) -> str | None:
        return self.stage or languages.stage_of(path)

    def stage_for(self, path: str) -> str:
        """As `stage_of`, for a compiler that must be told."""
        stage = self.stage_of(path)
        if stage is None:
            raise UsageError("its name tells no stage; give --stage, or name it like a.frag.glsl")
        return stage

    def target_for(self, stage: str | None) -> str:
        return self.target_env or ("vulkan1.2" if stage in languages.LATER_STAGES else "vulkan1.0")

    def preprocessor_flags(self) -> list[str]:
        """`-I` and `-D`, which all compilers spell alike."""
        folders = [f"-I{folder or os.curdir}" for folder in self.include_dirs]
        return folders + [f"-D{define}" for define in self.defines]

    def replace(self, include_dirs: Sequence[str], defines: Sequence[str]) -> SourceOptions:
        options = copy(self)
        options.include_dirs, options.defines = list(include_dirs), list(defines)
        return options

    def with_lines(self) -> SourceOptions:
        options = copy(self)
        options.lines = True
        return options

    def shared_by(self, languages: Iterable[str]) -> SourceOptions:
        """The options for several inputs, of which it is enough for one to have a use for them."""
        options = copy(self)
        options.languages = sorted(set(languages))
        options.refuse_unused()
        return options

    def refuse_unused(self, *others: str) -> None:
        """Refuse an option unless some input, among `languages` and `others`, can obey it."""
        every = sorted({*others, *self.languages})
        sources, shaders = "GLSL, HLSL and OpenCL C", "GLSL and HLSL"
        for is_given, what, takers, named in [
            (self.defines, "defines (-D) are", PREPROCESSED, sources),
            (self.include_dirs, "include folders (-I) are", PREPROCESSED, sources),
            (self.is_customised, "a compiler and its flags are", PREPROCESSED, "source languages"),
            (self.debug_info, "debug information (-g) is", languages.THROUGH_GLSLANG, shaders),
            (self.shifts, "shifts of registers are", (languages.HLSL,), "HLSL"),
        ]:
            if is_given and every and set(every).isdisjoint(takers):
                raise UsageError(f"{what} for {named}, not {' or '.join(every)}")


def has_line_break(define: str) -> bool:
    """The compilers would drop the rest in silence, or take it for code."""
    return re.search(r"[\r\n]", define.rstrip()) is not None


def words_of(given: str | Sequence[str]) -> list[str]:
    """A list is taken as it is. A string is split at white space, except inside quotes."""
    if not isinstance(given, str):
        return [os.fspath(word) for word in given]
    import shlex

    lexer = shlex.shlex(given, posix=True)
    # A backslash stays, as it is part of a path on Windows.
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    try:
        return list(lexer)
    except ValueError:
        raise UsageError(f"{given!r} lacks a closing quotation mark") from None


def _checked_command(words: list[str]) -> list[str]:
    used = {name for word in words[1:] for name in PLACEHOLDER.findall(word)}
    if unknown := sorted(used - set(_PLACEHOLDERS)):
        known = ", ".join(f"{{{name}}}" for name in _PLACEHOLDERS)
        raise UsageError(f"the compiler's command has {{{unknown[0]}}}; choose from {known}")
    if "input" not in used:
        raise UsageError(
            "the compiler's command needs {input}, as in 'slangc {input} -target spirv -o {output}'"
        )
    return words


def _checked_shifts(given: Mapping[str, object]) -> dict[str, int]:
    shifts = {}
    for register, shift in given.items():
        if register not in REGISTER_CLASSES:
            raise UsageError(f"{register!r} is no class of register; choose from b, s, t, u")
        if type(shift) is not int or not 0 <= shift <= MAX_SHIFT:
            raise UsageError(f"a shift is a number from 0 to {MAX_SHIFT:,}, not {shift!r}")
        shifts[register] = shift
    return dict(sorted(shifts.items()))
