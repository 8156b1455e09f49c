"""Has glslang preprocess or compile one input, with the settings that glslc gives it."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Final

from shadir.cli.glslc import directives, preprocessing
from shadir.cli.glslc.arguments import STREAM, CommandLine, InputFile
from shadir.cli.glslc.diagnostics import ERROR, WARNING, Diagnostics
from shadir.cli.glslc.limits import configuration
from shadir.cli.glslc.staging import MAIN, StagedSource
from shadir.errors import UsageError
from shadir.files import write_file
from shadir.sources import glslang, libglslang
from shadir.sources.include_cycles import break_cycles
from shadir.sources.languages import GLSL, HLSL, STAGES
from shadir.sources.tools import temporary_folder

_MODULE: Final = "module.spv"
_DEPFILE: Final = "module.d"
_LIMITS: Final = "limits.conf"


class Refused(Exception):
    """The input has errors, which have been reported."""


class Translation:
    def __init__(
        self, source: InputFile, content: bytes, line: CommandLine, diagnostics: Diagnostics
    ) -> None:
        self._source, self._line, self._diagnostics = source, line, diagnostics
        self._errors_before = diagnostics.errors
        self._staged = StagedSource(source.name, content, line.include_dirs)
        self._standard = line.standard if source.language == GLSL else None
        self._defines = [f"{name}={value}" for name, value in line.defines.items()]
        self._unforced = self._staged.text
        if self._standard:
            self._staged.text = directives.force_version(self._unforced, self._standard)
        # The files that the last run included.
        self.headers: list[str] = []

    def preprocess(self) -> bytes:
        text = self._preprocess()
        first_line = directives.first_line(text)
        if self._standard:
            text = directives.restore_version(text, self._unforced)
        if self.headers:
            return preprocessing.with_file_names(text, self._source.name, first_line)
        return text

    def compile(self) -> bytes:
        source, line = self._source, self._line
        stage = self._stage()
        if self._standard and (
            change := directives.change_of_version(self._unforced, self._standard)
        ):
            self._diagnostics.add(source.name, WARNING, change)
        flags = line.glslang_flags(stage) + ["-g"] * line.debug_info
        if source.language == HLSL:
            if line.environment.startswith("opengl"):
                raise UsageError("--target-env=opengl is not implemented for HLSL")
            # We legalise it ourselves. Some HLSL comes out past mending, which glslc refuses.
            flags += ["-e", source.entry, "-Od", "--spirv-val"]
        module = None if flags else self._compile_by_library(stage)
        module = module or self._compile_by_program(stage, flags)
        self._stop_at_errors()
        return module

    def _preprocess(self) -> bytes:
        texts = {name: preprocessing.disguise(text) for name, text in self._staged.texts().items()}
        flags = preprocessing.flags(self._line.environment)
        with _folder_of(texts) as folder:
            printed = self._run(self._named_stage() or "vert", flags, folder)
        self.headers = self._staged.headers_in(printed)
        return preprocessing.reveal(self._staged.with_real_names(printed))

    def _compile_by_library(self, stage: str) -> bytes | None:
        line, texts = self._line, self._staged.texts()
        target, limits = (line.environment, line.spirv_version), configuration(line.limits)
        glsl = libglslang.GlslSource(texts[MAIN], stage, *target, self._defines, texts, limits)
        compiled = libglslang.compile_glsl(glsl)
        if compiled is None:
            return None
        self.headers = self._staged.headers_in(b" ".join(compiled.included))
        return compiled.module

    def _compile_by_program(self, stage: str, flags: list[str]) -> bytes:
        line = self._line
        flags = [*flags, *glslang.target_flags(line.environment + line.spirv_version)]
        limits = {_LIMITS.encode(): configuration(line.limits).encode()}
        with _folder_of(self._staged.texts() | limits) as folder:
            self._run(stage, [*flags, "-o", _MODULE, "--depfile", _DEPFILE, _LIMITS], folder)
            module = glslang.read_module(os.path.join(folder, _MODULE))
            rule = glslang.read_rule(os.path.join(folder, _DEPFILE))
        self.headers = self._staged.headers_in(rule)
        return self._staged.restore_debug_info(module)

    def _named_stage(self) -> str | None:
        extension = self._source.extension
        return self._source.forced_stage or (extension if extension in STAGES else None)

    def _stage(self) -> str:
        source = self._source
        if stage := source.forced_stage or self._stage_by_pragma() or self._named_stage():
            return stage
        if source.path == STREAM:
            problem = '-fshader-stage required when input is from standard input "-"'
        elif source.extension in ("glsl", "hlsl"):
            problem = f".{source.extension} file encountered but no -fshader-stage specified ahead"
        else:
            problem = "file not recognized: File format not recognized"
        raise UsageError(f"'{source.path}': {problem}")

    def _stage_by_pragma(self) -> str | None:
        """A second run of glslang doubles the time, so it is made only where nothing else tells."""
        mentions = sum(text.count(b"shader_stage") for text in self._staged.texts().values())
        if mentions == 0:
            return None
        if mentions == 1 and (stage := directives.stage_at_head(self._unforced)):
            return stage
        stage, errors = directives.stage_by_pragma(self._preprocess(), self._source.name)
        if errors:
            # glslc leaves these out of its count.
            print(*errors, sep="\n", file=sys.stderr)
            raise Refused
        return stage

    def _run(self, stage: str, flags: list[str], folder: str) -> bytes:
        """What it prints, if that is preprocessed text."""
        source, preprocesses = self._source, "-E" in flags
        # -C goes on after an error, and -d takes a file without #version for desktop GLSL.
        common = ["--quiet", "-C", "-d", "-S", stage] + ["-D"] * (source.language == HLSL)
        common += [f"-D{define}" for define in self._defines]
        errors = subprocess.PIPE if preprocesses else subprocess.STDOUT
        words = [*flags, *common, MAIN.decode()]
        done = glslang.run(source.language, words, errors, folder, with_includes=True)
        messages = self._staged.with_real_names(done.stderr if preprocesses else done.stdout)
        errors_so_far = self._diagnostics.errors
        self._diagnostics.relay(source.name, messages, with_warnings=not preprocesses)
        if done.returncode != 0 and self._diagnostics.errors == errors_so_far:
            message = f"glslang failed with status {done.returncode}"
            self._diagnostics.add(source.name, ERROR, message)
        self._stop_at_errors()
        return done.stdout

    def _stop_at_errors(self) -> None:
        if self._diagnostics.errors > self._errors_before:
            raise Refused


@contextmanager
def _folder_of(files: Mapping[bytes, bytes]) -> Iterator[str]:
    texts = {name.decode(): text for name, text in files.items()}
    with temporary_folder() as folder:
        for name, text in (texts | break_cycles(texts)).items():
            write_file(os.path.join(folder, name), text)
        yield folder
