"""What a user can tell the compilers of source languages."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from shadir.errors import UsageError
from shadir.sources.languages import PREPROCESSED, STAGES


class SourceOptions:
    """Each of `defines` is `NAME` or `NAME=VALUE`. An input obeys each option, or is refused."""

    def __init__(
        self,
        stage: str | None = None,
        entry: str | None = None,
        target_env: str | None = None,
        include_dirs: Sequence[str] = (),
        defines: Sequence[str] = (),
    ) -> None:
        if stage is not None and stage not in STAGES:
            raise UsageError(f"unknown stage {stage!r}; choose from {', '.join(STAGES)}")
        for define in defines:
            if not define.partition("=")[0]:
                raise UsageError(f"the macro definition {define!r} has no name")
        self.stage = stage
        self.entry = entry
        self.target_env = target_env
        self.include_dirs = list(include_dirs)
        self.defines = list(defines)
        # Whether the module should tell the source line of each instruction.
        self.lines = False
        # Whether the command itself uses `entry`, to choose among the entry points of a module.
        self.entry_selects = False
        # The languages of all the inputs, if the options are for several.
        self.languages: list[str] = []

    def replace(self, include_dirs: Sequence[str], defines: Sequence[str]) -> SourceOptions:
        options = SourceOptions(self.stage, self.entry, self.target_env, include_dirs, defines)
        options.lines, options.entry_selects = self.lines, self.entry_selects
        options.languages = self.languages
        return options

    def shared_by(self, languages: Iterable[str]) -> SourceOptions:
        """The options for several inputs, of which it is enough for one to have a use for them."""
        options = self.replace(self.include_dirs, self.defines)
        options.languages = sorted(set(languages))
        options.refuse_unused()
        return options

    def refuse_unused(self, *languages: str) -> None:
        """Refuse macros and include folders, unless some input has a preprocessor."""
        every = sorted({*languages, *self.languages})
        if every and (self.defines or self.include_dirs) and set(every).isdisjoint(PREPROCESSED):
            what = "defines (-D)" if self.defines else "include folders (-I)"
            raise UsageError(f"{what} are for GLSL, HLSL and OpenCL C, not {' or '.join(every)}")
