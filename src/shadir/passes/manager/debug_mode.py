"""The debug mode, like LLVM's `-verify-each`: after each pass, validate the IR and its report."""

from __future__ import annotations

from typing import TYPE_CHECKING

from shadir.analysis.cache import Analysis
from shadir.errors import Error, InternalError, UsageError
from shadir.formats.text.printer import print_shader
from shadir.ir.control import joins_of
from shadir.ir.shader import Function, Shader
from shadir.ir.validate.shader import InvalidIR, validate
from shadir.passes.manager.decorators import UserPass

if TYPE_CHECKING:
    from shadir.passes.manager.runner import Outcome


class PassVerifier:
    def __init__(self, shader: Shader) -> None:
        validate_or_explain(shader)
        self._state = _fingerprint(shader)

    def after_pass(self, outcome: Outcome) -> None:
        name, shader = outcome.name, outcome.shader
        try:
            validate_or_explain(shader)
        except Error as error:
            raise InternalError(f"the pass {name} left invalid IR: {error}") from error
        before, self._state = self._state, _fingerprint(shader)
        if outcome.changed and self._state == before:
            raise _fault(outcome, "reported progress but changed nothing")
        if not outcome.changed and self._state != before:
            raise _fault(outcome, "changed the IR but reported no progress")
        if not outcome.changed:
            return
        for function in shader.functions:
            for analysis in list(function.analyses):
                if isinstance(analysis, Analysis) and _is_stale(analysis, function):
                    raise InternalError(
                        f"the pass {name} claims to keep the analysis {analysis.name}, "
                        f"but left it stale in the function '{function.name}'"
                    )


def _fault(outcome: Outcome, what: str) -> Error:
    """A fault in a user's pass is no internal error."""
    message = f"the pass {outcome.name} {what}"
    run: object = outcome.step.definition.run
    return UsageError(message) if isinstance(run, UserPass) else InternalError(message)


def _fingerprint(shader: Shader) -> list[object]:
    """The printed IR, and the instructions themselves: the text leaves out derefs of variables."""
    state: list[object] = [print_shader(shader)]
    for function in shader.functions:
        for instr in function.instructions():
            state.append([instr, *instr.operands])
    return state


def _is_stale(analysis: Analysis[object], function: Function) -> bool:
    # Dominance keeps a part of its result in the instructions.
    positions = _positions(function)
    fresh = analysis.compute(function)
    return fresh != function.analyses[analysis] or _positions(function) != positions


def _positions(function: Function) -> list[int]:
    positions = [instr.position for instr in function.instructions()]
    for construct in function.constructs():
        for join in joins_of(construct):
            positions += [param.position for param in join.params]
    return positions


def validate_or_explain(shader: Shader) -> None:
    """Validate. An `InvalidIR` also shows the shader, with a comment at the fault."""
    try:
        validate(shader)
    except InvalidIR as error:
        text = print_shader(shader, {error.value: error.message})
        raise InvalidIR(error.value, f"invalid IR: {error.message}\n\n{text}") from None
