"""Makes passes of users' functions.

Such a pass is not trusted. Its result is validated, and no analysis outlives it, so a
mistake ends in a message that points into the user's file and not in a bad module.
"""

from __future__ import annotations

import inspect
import re
import sys
import traceback
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Final, Protocol, overload

from shadir.errors import Error, UsageError
from shadir.files import shown
from shadir.ir import InvalidIR
from shadir.ir.shader import Shader
from shadir.ir.validate.shader import validate
from shadir.passes.manager.definition import FUNCTION_SCOPE, MODULE_SCOPE, Pass

_OPTION_TYPES: Final = (bool, int, float, str)

Run = Callable[..., Any]


class _Decorator(Protocol):
    def __call__(self, run: Run, /) -> Pass: ...


@overload
def function_pass(run: Run, /) -> Pass: ...
@overload
def function_pass(*, name: str = ..., follow_up: Sequence[str] = ...) -> _Decorator: ...
def function_pass(
    run: Run | None = None, /, *, name: str = "", follow_up: Sequence[str] = ()
) -> Pass | _Decorator:
    """Make a pass of a function that changes a `Function` and returns whether it did.

    Its other parameters, which need defaults, are the options of the pass.

    Args:
        name: For pass lists. By default the function's own, with `-` for `_`.
        follow_up: The passes and groups that tidy up after it has changed something.
    """
    decorate = partial(_define, FUNCTION_SCOPE, name, follow_up)
    return decorate if run is None else decorate(run)


@overload
def module_pass(run: Run, /) -> Pass: ...
@overload
def module_pass(*, name: str = ..., follow_up: Sequence[str] = ...) -> _Decorator: ...
def module_pass(
    run: Run | None = None, /, *, name: str = "", follow_up: Sequence[str] = ()
) -> Pass | _Decorator:
    """As `function_pass`, for a function that changes a whole `Shader`."""
    decorate = partial(_define, MODULE_SCOPE, name, follow_up)
    return decorate if run is None else decorate(run)


def _define(scope: str, name: str, follow_up: Sequence[str], run: Run) -> Pass:
    if not callable(run) or isinstance(follow_up, str):
        raise UsageError('a pass is named as in (name="my-pass", follow_up=["dce"])')
    if inspect.isgeneratorfunction(run):
        raise UsageError("a pass cannot yield; for rules, use @rule_pass from shadir.rules")
    name = name or getattr(run, "__name__", "").strip("_").replace("_", "-")
    if not re.fullmatch(r"\w[\w.-]*", name) or name == "repeat":
        raise UsageError(f"{name!r} cannot stand in a pass list; give the pass another name")
    summary = (inspect.getdoc(run) or "").partition("\n")[0].removesuffix(".")
    checked = UserPass(name, scope, run)
    options = _options(name, run)
    return Pass(name, MODULE_SCOPE, checked, summary, options=options, follow_up=follow_up)


def _options(name: str, run: Run) -> dict[str, object]:
    parameters = list(inspect.signature(run).parameters.values())
    if not parameters:
        raise UsageError(f"the pass {name} needs a parameter, for what it changes")
    for each in parameters[1:]:
        if type(each.default) not in _OPTION_TYPES:
            raise UsageError(
                f"the option {each.name} of {name} needs a default: a bool, int, float or str"
            )
    return {each.name: each.default for each in parameters[1:]}


class UserPass:
    """Runs a user's function over a shader, and checks what it left."""

    def __init__(self, name: str, scope: str, run: Run) -> None:
        self.name, self.scope, self.run = name, scope, run

    def __call__(self, shader: Shader, /, **options: object) -> bool:
        bodies = [function for function in shader.functions if not function.is_imported]
        changed = False
        try:
            for subject in bodies if self.scope == FUNCTION_SCOPE else [shader]:
                answer = self.run(subject, **options)
                if answer is None:
                    raise UsageError("it must return whether it changed anything")
                changed |= bool(answer)
        except MemoryError:
            raise
        except (Exception, SystemExit) as error:
            raise UsageError(f"the pass {self.name} failed: {describe(error)}") from error
        for function in shader.functions:
            function.analyses.clear()
        self._validate(shader)
        return changed

    def _validate(self, shader: Shader) -> None:
        try:
            validate(shader)
        except InvalidIR as error:
            fault = error.message + _excerpt(shader, error)
            raise UsageError(f"the pass {self.name} left invalid IR: {fault}") from error
        except (TypeError, AttributeError) as error:
            raise UsageError(f"the pass {self.name} left invalid IR: {error}") from error


def describe(error: BaseException) -> str:
    """An exception from a user's code, with the last line of that code that it passed."""
    what = str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
    place, home = "", None
    for frame, line in traceback.walk_tb(error.__traceback__):
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if home is None and package != "shadir" and package not in sys.stdlib_module_names:
            home = package
        if package == home:
            place = f"{shown(frame.f_code.co_filename)}, line {line}: "
    return place + what


def _excerpt(shader: Shader, error: InvalidIR) -> str:
    from shadir.formats.text.printer import print_shader

    lines = print_shader(shader, {error.value: "here"}).splitlines()
    for index, line in enumerate(lines):
        if line.endswith("// <-- here"):
            return "".join(f"\n  {each}" for each in lines[max(index - 2, 0) : index + 2])
    return ""
