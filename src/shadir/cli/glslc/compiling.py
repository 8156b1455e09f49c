"""Does to one input what a glslc command line asks: glslang compiles it, and shadir optimises."""

from __future__ import annotations

import codecs
import os
import re
import subprocess
import sys
from typing import Final

from shadir.cli.glslc import directives, outputs
from shadir.cli.glslc.arguments import STREAM, CommandLine, InputFile
from shadir.cli.glslc.diagnostics import ERROR, Diagnostics
from shadir.cli.glslc.limits import configuration
from shadir.cli.glslc.staging import MAIN, StagedSource
from shadir.errors import Error, InputError, UsageError
from shadir.files import read_file, read_stream
from shadir.sources import glslang
from shadir.sources.assembly import assemble
from shadir.sources.languages import ASSEMBLY, GLSL, HLSL, STAGES
from shadir.sources.tools import lines_of, temporary_folder

_MODULE: Final = "module.spv"
_DEPFILE: Final = "module.d"
_LIMITS: Final = "limits.conf"
# glslang preprocesses alone only as if not for SPIR-V, which defines the first and not the second
# of these. A name that starts with GL_ cannot be defined or undefined, so both are renamed.
_DEPEND_ON_SPIRV: Final = re.compile(rb"\b(?=GL_(?:ARB_bindless_texture|SPIRV)\b)")
_RENAMED: Final = "shadir_renamed_"


class _Refused(Exception):
    """The input has errors, which have been reported."""


def compile_input(source: InputFile, line: CommandLine, diagnostics: Diagnostics) -> bool:
    """Write the outputs of one input, and say whether that succeeded."""
    content = _read(source)
    if source.language == ASSEMBLY:
        # glslc passes over it where there is nothing to assemble.
        if not line.modes & {"-S", "-E"}:
            outputs.write_all(_assemble(source, content), source, [], line)
        return True
    try:
        with temporary_folder() as folder:
            job = _Translation(source, content, line, diagnostics, folder)
            product = job.preprocess() if line.only_preprocesses else job.compile()
    except _Refused:
        return False
    if not line.only_preprocesses and (line.level != "-O0" or source.language == HLSL):
        from shadir.cli.glslc.optimizing import finish

        product = finish(product, source, line, diagnostics)
    outputs.write_all(product, source, job.headers, line)
    return True


def _read(source: InputFile) -> bytes:
    try:
        content = read_stream(sys.stdin.buffer) if source.path == STREAM else read_file(source.path)
    except InputError as error:
        cause = str(error).removeprefix("cannot read it: ")
        raise InputError(f"cannot open input file: '{source.path}': {cause}") from error
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"'{source.name}': it is saved as UTF-16; save it as UTF-8")
    # glslang would stop reading there, and say nothing.
    if b"\0" in content:
        raise InputError(f"'{source.name}': file not recognized: it is not text")
    return content


def _assemble(source: InputFile, content: bytes) -> bytes:
    try:
        # Whatever the target, as glslc does it.
        return assemble(content, "vulkan1.0")
    except Error as error:
        raise type(error)(f"'{source.name}': {error}") from error


class _Translation:
    """Runs glslang on a staged copy of an input, in `folder`."""

    def __init__(
        self,
        source: InputFile,
        content: bytes,
        line: CommandLine,
        diagnostics: Diagnostics,
        folder: str,
    ) -> None:
        self._source, self._line, self._diagnostics = source, line, diagnostics
        self._folder = folder
        self._errors_before = diagnostics.errors
        self._staged = staged = StagedSource(source.name, content, line.include_dirs)
        # Those that the last run included.
        self.headers: list[str] = []
        if line.standard is not None and source.language == GLSL:
            staged.text = directives.force_version(
                staged.text, line.standard, source.name, diagnostics
            )

    def preprocess(self) -> bytes:
        self._staged.write(self._folder, lambda text: _DEPEND_ON_SPIRV.sub(_RENAMED.encode(), text))
        is_vulkan = self._line.environment.startswith("vulkan")
        client = "-DVULKAN=100" if is_vulkan else f"-D{_RENAMED}GL_SPIRV=100"
        printed = self._run(self._named_stage() or "vert", ["-E", client])
        text = self._staged.with_real_names(printed).replace(_RENAMED.encode(), b"")
        return directives.tidy_preprocessed(text, self._source.name, bool(self.headers))

    def compile(self) -> bytes:
        source, line = self._source, self._line
        stage = self._stage()
        flags = [*line.glslang_flags(stage), "-o", _MODULE, _LIMITS] + ["-g"] * line.debug_info
        flags += glslang.target_flags(line.environment + line.spirv_version)
        if source.language == HLSL:
            if line.environment.startswith("opengl"):
                raise UsageError("--target-env=opengl is not implemented for HLSL")
            # glslang's own legalisation drops the resources that no code uses.
            flags += ["-e", source.entry] + ["-Od"] * line.preserves_bindings
        self._staged.write(self._folder)
        with open(os.path.join(self._folder, _LIMITS), "w", encoding="ascii") as file:
            file.write(configuration(line.limits))
        self._run(stage, flags)
        module = glslang.read_module(os.path.join(self._folder, _MODULE))
        return self._staged.restore_debug_info(module)

    def _named_stage(self) -> str | None:
        extension = self._source.extension
        return self._source.forced_stage or (extension if extension in STAGES else None)

    def _stage(self) -> str:
        source, stage = self._source, None
        # A second run of glslang doubles the time, so it is made only where it could tell.
        if source.forced_stage is None and self._staged.mentions(b"shader_stage"):
            stage = directives.stage_by_pragma(self.preprocess(), source.name, self._diagnostics)
            self._stop_at_errors()
        if stage := stage or self._named_stage():
            return stage
        if source.path == STREAM:
            problem = '-fshader-stage required when input is from standard input "-"'
        elif source.extension in ("glsl", "hlsl"):
            problem = f".{source.extension} file encountered but no -fshader-stage specified ahead"
        else:
            problem = "file not recognized: File format not recognized"
        raise UsageError(f"'{source.path}': {problem}")

    def _run(self, stage: str, flags: list[str]) -> bytes:
        """What it prints, if that is preprocessed text."""
        source, preprocesses = self._source, "-E" in flags
        # -C goes on after an error, and -d takes a file without #version for desktop GLSL.
        common = ["--quiet", "-C", "-d", "-S", stage] + ["-D"] * (source.language == HLSL)
        common += [f"-D{name}={value}" for name, value in self._line.defines.items()]
        last = [f"-P{glslang.INCLUDE_EXTENSION}", "--depfile", _DEPFILE, MAIN]
        errors = subprocess.PIPE if preprocesses else subprocess.STDOUT
        done = glslang.run(source.language, [*common, *flags, *last], errors, self._folder)
        messages = self._staged.with_real_names(done.stderr if preprocesses else done.stdout)
        self._diagnostics.relay(source.name, lines_of(messages), with_warnings=not preprocesses)
        if done.returncode != 0 and self._diagnostics.errors == self._errors_before:
            message = f"glslang failed with status {done.returncode}"
            self._diagnostics.add(source.name, ERROR, message)
        self._stop_at_errors()
        rule = glslang.read_rule(os.path.join(self._folder, _DEPFILE))
        self.headers = self._staged.headers_in(rule)
        return done.stdout

    def _stop_at_errors(self) -> None:
        if self._diagnostics.errors > self._errors_before:
            raise _Refused
