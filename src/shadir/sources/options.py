"""What a user can tell the compilers of source languages."""

from __future__ import annotations

from collections.abc import Sequence

from shadir.errors import UsageError
from shadir.sources.formats import STAGES


class SourceOptions:
    """Each of `defines` is `NAME` or `NAME=VALUE`. None of this bears on SPIR-V or IR text."""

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

    def replace(self, include_dirs: Sequence[str], defines: Sequence[str]) -> SourceOptions:
        options = SourceOptions(self.stage, self.entry, self.target_env, include_dirs, defines)
        options.lines = self.lines
        return options
