"""Reads a command line as glslc does. Mistakes are told in its words, which scripts may match."""

from __future__ import annotations

import os
import re
import sys
from collections import deque
from collections.abc import Iterable
from typing import Final, NamedTuple

from shadir.cli.glslc.diagnostics import WARNING, report
from shadir.cli.glslc.limits import parse_limits
from shadir.errors import InputError, UsageError
from shadir.files import read_file, read_stream, shown
from shadir.sources.languages import ASSEMBLY, GLSL, HLSL, STAGES
from shadir.sources.options import has_line_break

STREAM: Final = "-"
# glslc's long names for stages, with glslang's. Flags take either.
LONG_STAGES: Final = {
    "vertex": "vert",
    "tesscontrol": "tesc",
    "tesseval": "tese",
    "geometry": "geom",
    "fragment": "frag",
    "compute": "comp",
}
_STAGES: Final = LONG_STAGES | {stage: stage for stage in STAGES}
_LANGUAGES: Final = {"glsl": GLSL, "hlsl": HLSL}
_QUESTIONS: Final = ("-h", "--help", "--version", "--show-limits")

# Flags that glslang has under another name.
SWITCHES: Final = {
    "-fauto-bind-uniforms": "--auto-map-bindings",
    "-fauto-combined-image-sampler": "--auto-sampled-textures",
    "-fauto-map-locations": "--auto-map-locations",
    "-fhlsl-16bit-types": "--hlsl-enable-16bit-types",
    "-fhlsl-functionality1": "-fhlsl_functionality1",
    "-fhlsl_functionality1": "-fhlsl_functionality1",
    "-fhlsl-iomap": "--hlsl-iomap",
    "-fhlsl-offsets": "--hlsl-offsets",
    "-finvert-y": "--invert-y",
    "-fnan-clamp": "--nan-clamp",
}
BINDING_BASES: Final = {
    f"-f{kind}-binding-base": f"--shift-{kind}-binding"
    for kind in ("image", "sampler", "texture", "ubo", "cbuffer", "ssbo", "uav")
}
_ENVIRONMENTS: Final = {
    **{f"vulkan1.{minor}": f"vulkan1.{minor}" for minor in range(5)},
    "vulkan": "vulkan1.0",
    "opengl": "opengl4.5",
    "opengl4.5": "opengl4.5",
}
_SPIRV_VERSIONS: Final = [f"spv1.{minor}" for minor in range(7)]
_FORMATS: Final = {"bin": "binary", "num": "list of hex numbers", "c": "C-style initializer list"}
_STANDARD: Final = re.compile(r"(1[0-5]0|3[0-3]0|4[0-6]0)(core|es|compatibility|)")


class InputFile(NamedTuple):
    """A file, with the flags that were in force where it was named."""

    path: str
    language: str
    forced_stage: str | None
    entry: str

    @property
    def name(self) -> str:
        return "<stdin>" if self.path == STREAM else self.path

    @property
    def extension(self) -> str:
        return _extension(self.path)


class CommandLine:
    """What a call asks for. Reading stops at a `question`, such as `--help`."""

    def __init__(self, words: Iterable[str]) -> None:
        self.question: str | None = None
        self.inputs: list[InputFile] = []
        self.output: str | None = None
        # Those of `-c`, `-S` and `-E` that were given or implied.
        self.modes: set[str] = set()
        self.format: str | None = None
        self.level = "-O0"
        self.debug_info = self.preserves_bindings = False
        self.warnings_are_errors = self.hides_warnings = False
        self.environment, self.spirv_version = "vulkan1.0", ""
        # The version and the profile of `-std`.
        self.standard: tuple[str, str] | None = None
        self.defines: dict[str, str] = {}
        self.include_dirs: list[str] = []
        self.limits: dict[str, int] = {}
        # `-M` or `-MD`, and the values of `-MF` and `-MT`.
        self.dependencies: str | None = None
        self.depfile: str | None = None
        self.rule_target: str | None = None
        # Each is for one stage, or for all. Given a stage, glslang would not tell the others apart.
        self._glslang_flags: list[tuple[str | None, list[str]]] = []
        self._registers: list[tuple[str | None, list[str]]] = []
        self._stage: str | None = None
        self._language: str | None = None
        self._entry = "main"
        self._rest = deque(words)
        while self._rest and self.question is None:
            self._read(self._rest.popleft())
        if self.question is None:
            self._check()

    @property
    def makes_module(self) -> bool:
        """As opposed to assembly or preprocessed text."""
        return self.modes <= {"-c"}

    @property
    def only_preprocesses(self) -> bool:
        return "-E" in self.modes

    def glslang_flags(self, stage: str) -> list[str]:
        """Those that glslang takes as they are."""
        flags, registers = (
            [word for only, words in listed if only in (None, stage) for word in words]
            for listed in (self._glslang_flags, self._registers)
        )
        return flags + (["--resource-set-binding", stage, *registers] if registers else [])

    def _read(self, word: str) -> None:
        name, equals, value = word.partition("=")
        if word == STREAM or not word.startswith("-"):
            self._add_input(word)
        elif word in _QUESTIONS:
            self.question = word
        elif word in SWITCHES:
            self._glslang_flags.append((None, [SWITCHES[word]]))
        elif word in BINDING_BASES:
            self._read_binding_base(word)
        elif not (self._read_plain(word) or self._read_setting(name + equals, value)):
            self._read_prefixed(word)

    def _add_input(self, path: str) -> None:
        if path == STREAM and any(each.path == STREAM for each in self.inputs):
            raise UsageError(
                'specifying standard input "-" as input more than once is not allowed.'
            )
        language = self._language or _LANGUAGES.get(_extension(path), GLSL)
        if _extension(path) == "spvasm" and self._stage is None:
            language = ASSEMBLY
        self.inputs.append(InputFile(path, language, self._stage, self._entry))

    def _read_plain(self, word: str) -> bool:
        match word:
            case "-c" | "-S" | "-E":
                self.modes.add(word)
            case "-O" | "-Os" | "-O0":
                self.level = word
            case "-g":
                self.debug_info = True
            case "-w":
                self.hides_warnings = True
            case "-Werror":
                self.warnings_are_errors = True
            case "-fpreserve-bindings":
                self.preserves_bindings = True
            case "-fresource-set-binding":
                self._read_registers(word)
            case "-M" | "-MM" | "-MD":
                self._read_dependency_mode(word)
            case "-MF":
                self.depfile = self._next("missing dependency info filename after '-MF'")
            case "-MT":
                self.rule_target = self._next("missing dependency info target after '-MT'")
            case _:
                return False
        return True

    def _read_setting(self, flag: str, value: str) -> bool:
        invalid = UsageError(f"invalid value '{value}' in '{flag}{value}'")
        match flag:
            case "-fshader-stage=":
                if value not in _STAGES:
                    raise UsageError(f"stage not recognized: '{value}'")
                self._stage = _STAGES[value]
            case "-fentry-point=":
                self._entry = value
            case "-flimit=":
                self.limits |= parse_limits(value, "-flimit")
            case "-fmax-id-bound=":
                # It only lets spirv-opt use more ids on the way, and our passes use none.
                _unsigned(value, str(invalid))
            case "-std=" if found := _STANDARD.fullmatch(value):
                self.standard = found[1], found[2]
            case "--target-env=" if value in _ENVIRONMENTS:
                self.environment = _ENVIRONMENTS[value]
            case "--target-env=" if value == "opengl_compat":
                raise UsageError("opengl_compat is no longer supported")
            case "--target-spv=" if value in _SPIRV_VERSIONS:
                self.spirv_version = value
            case "-mfmt=" if value in _FORMATS:
                self.format = value
            case "-mfmt=" if value == "wgsl":
                raise UsageError("-mfmt=wgsl is not implemented")
            case "-std=" | "--target-env=" | "--target-spv=" | "-mfmt=":
                raise invalid
            case _:
                return False
        return True

    def _read_prefixed(self, word: str) -> None:
        """The flags whose value follows with no `=`."""
        if word.startswith("-o"):
            self.output = self._value(word, "-o")
        elif word.startswith("-I"):
            self.include_dirs.append(self._value(word, "-I"))
        elif word.startswith("-D"):
            self._define(word)
        elif word.startswith("-x"):
            if (language := self._value(word, "-x")) not in _LANGUAGES:
                raise UsageError(f"language not recognized: '{language}'")
            self._language = _LANGUAGES[language]
        elif word.startswith("-flimit-file"):
            text = read_input(self._value(word, "-flimit-file")).decode("utf-8-sig", "replace")
            self.limits |= parse_limits(text, "-flimit-file")
        elif word.startswith("-O"):
            raise UsageError(f"invalid value '{word[2:]}' in '{word}'")
        else:
            problem = "unsupported option" if word.startswith("--") else "unknown argument"
            raise UsageError(f"{problem}: '{word}'")

    def _define(self, word: str) -> None:
        name, _, value = word[2:].partition("=")
        if not name:
            raise UsageError("argument to '-D' is missing")
        if name.startswith("GL_"):
            raise UsageError(f"names beginning with 'GL_' cannot be defined: {word}")
        if "__" in name:
            report(WARNING, f"names containing consecutive underscores are reserved: {word}")
        if has_line_break(word):
            raise UsageError(f"a line break in a macro is not implemented: -D{shown(name)}")
        self.defines[name] = value.rstrip()

    def _read_dependency_mode(self, word: str) -> None:
        if self.dependencies is not None:
            raise UsageError(
                "both -M (or -MM) and -MD are specified. Only one should be used at one time."
            )
        self.dependencies = "-MD" if word == "-MD" else "-M"
        if self.dependencies == "-M":
            self.modes.add("-E")
            self.hides_warnings = True

    def _read_binding_base(self, flag: str) -> None:
        stage = self._optional_stage()
        value = self._next(f"Option {flag} requires at least one argument")
        base = _unsigned(value, f"invalid offset value {value} for {flag}")
        self._glslang_flags.append((stage, [BINDING_BASES[flag], str(base)]))

    def _read_registers(self, flag: str) -> None:
        stage, rest, before = self._optional_stage(), self._rest, len(self._registers)
        while len(rest) >= 3 and not any(rest[i].startswith("-") for i in range(3)):
            register, set, binding = (rest.popleft() for _ in range(3))
            set = str(_unsigned(set, f"Invalid set number: {set}"))
            binding = str(_unsigned(binding, f"Invalid binding number: {binding}"))
            self._registers.append((stage, [register, set, binding]))
        if len(self._registers) == before:
            raise UsageError(f"Option {flag} requires at least 3 arguments")

    def _optional_stage(self) -> str | None:
        return _STAGES[self._rest.popleft()] if self._rest and self._rest[0] in _STAGES else None

    def _value(self, word: str, flag: str) -> str:
        missing = f"argument to '{flag}' is missing (expected 1 value)"
        return word.removeprefix(flag) or self._next(missing)

    def _next(self, complaint: str) -> str:
        if not self._rest:
            raise UsageError(complaint)
        return self._rest.popleft()

    def _check(self) -> None:
        several = len(self.inputs) > 1
        if not self.inputs:
            raise UsageError("no input files")
        if several and not self.modes:
            raise UsageError(
                "linking multiple files is not supported yet. Use -c to compile files individually."
            )
        if several and self.output and not (self.only_preprocesses and self.output == STREAM):
            raise UsageError("cannot specify -o when generating multiple output files")
        names_rule = self.depfile is not None or self.rule_target is not None
        if names_rule and self.dependencies is None:
            raise UsageError("to generate dependencies you must specify either -M (-MM) or -MD")
        if names_rule and several:
            raise UsageError(
                "to specify dependency info file name or dependency info target, "
                "only one input file is allowed."
            )
        if self.format is not None and not self.makes_module:
            raise UsageError(
                f"cannot emit output as a {_FORMATS[self.format]} "
                "when only preprocessing the source"
            )


def read_input(path: str) -> bytes:
    try:
        return read_stream(sys.stdin.buffer) if path == STREAM else read_file(path)
    except InputError as error:
        cause = str(error).removeprefix("cannot read it: ")
        raise InputError(f"cannot open input file: '{path}': {cause}") from error


def _extension(path: str) -> str:
    _, dot, extension = os.path.basename(path).rpartition(".")
    return extension if dot else ""


def _unsigned(text: str, complaint: str) -> int:
    """A 32-bit number, written as in C."""
    if re.fullmatch(r"0[xX][0-9a-fA-F]{1,8}|0[0-7]{0,11}|[1-9][0-9]{0,9}", text):
        number = int(text, 8 if text.isdigit() and text.startswith("0") else 0)
        if not number >> 32:
            return number
    raise UsageError(complaint)
