"""The check of one pair of files, wherever it runs. It writes nothing."""

from __future__ import annotations

from typing import NamedTuple

from shadir.driver import faults_as_errors
from shadir.errors import Error, InternalError, UnsupportedError
from shadir.files import read_file, shown
from shadir.ir.limits import compiling
from shadir.ir.shader import Shader
from shadir.sources.loader import read_shader, translate
from shadir.sources.options import SourceOptions
from shadir.verify.check import check
from shadir.verify.verdict import Verdict

# An error names its file.
Report = Verdict | Error


class Pair(NamedTuple):
    name: str
    a: str
    b: str


class Checker:
    def __init__(self, options: SourceOptions, exact: bool, seed: int) -> None:
        self._options, self._exact, self._seed = options, exact, seed

    def pair(self, pair: Pair) -> Report:
        forms: list[bytes | str] = []
        shaders: list[Shader] = []
        doubts: list[str] = []
        try:
            for path in (pair.a, pair.b):
                forms.append(translate(path, read_file(path), self._options, lambda _: None))
                try:
                    with compiling(), faults_as_errors():
                        shaders.append(read_shader(forms[-1]))
                except UnsupportedError as error:
                    doubts.append(f"{shown(path)}: {error}")
            if doubts and forms[0] == forms[1]:
                return Verdict(notes=["the two are the same, byte for byte"])
            if doubts:
                return Verdict(doubts=doubts)
            with compiling(), faults_as_errors():
                return check(*shaders, exact=self._exact, seed=self._seed)
        except Error as error:
            # A new one, since a traceback would keep the whole IR alive.
            kind = InternalError if isinstance(error, InternalError) else Error
            return kind(f"{shown(path)}: {error}")
