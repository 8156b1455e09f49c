"""Tests as small pieces of IR that a person can read. docs/ir.md has the syntax."""

import difflib

from shadir.formats.text.parser import parse_shader
from shadir.formats.text.printer import print_shader
from shadir.ir.control import Construct, joins_of
from shadir.ir.limits import compiling
from shadir.passes.manager.debug_mode import validate_or_explain
from shadir.passes.manager.definition import FUNCTION_SCOPE, Pass


def parse(text):
    """The valid shader that a text describes."""
    return parse_shader(text)


def check(passes, text, **options):
    """Run a pass, or a list of passes in order, on a text in the form of a diff.

    Lines that start with "-" must go, lines that start with "+" must appear, and the rest must
    stay. The names of temporaries do not matter; those of variables, functions and structs do.
    Each option goes to the passes that have it. Returns the shader that came out.
    """
    passes = [passes] if isinstance(passes, Pass) else list(passes)
    unknown = set(options).difference(*(each.options for each in passes))
    assert not unknown, f"no such option: {sorted(unknown)}"
    before, after = sides(text)
    shader, expected = parse(before), normalised(after)
    for each in passes:
        run(each, shader, **{name: options[name] for name in options if name in each.options})
    printed = print_shader(shader)
    actual = normalised(printed)
    if actual != expected:
        lines = expected.splitlines(), actual.splitlines()
        difference = "\n".join(difflib.unified_diff(*lines, "expected", "actual", lineterm=""))
        raise AssertionError(f"the result differs:\n{difference}\n\nThe result:\n{printed}")
    return shader


def sides(text):
    """The texts before and after a diff. Each keeps the diff's line numbers."""
    before, after = [], []
    for line in text.splitlines():
        sign = line.lstrip()[:1]
        code = line.replace(sign, " ", 1) if sign in ("-", "+") else line
        before.append("" if sign == "+" else code)
        after.append("" if sign == "-" else code)
    return "\n".join(before), "\n".join(after)


def run(definition, shader, **options):
    """Run one pass, see that it leaves valid IR and reports its progress truly, and return that."""
    before = _fingerprint(shader)
    with compiling():
        progress = _run(definition, shader, {**definition.options, **options})
    validate_or_explain(shader)
    changed = _fingerprint(shader) != before
    assert progress == changed, (
        f"{definition.name} reported {'' if progress else 'no '}progress, but changed"
        f" {'something' if changed else 'nothing'}:\n{print_shader(shader)}"
    )
    return progress


def _run(definition, shader, options):
    by_function = definition.scope == FUNCTION_SCOPE
    progress = False
    for subject in _defined(shader) if by_function else [shader]:
        for function in [subject] if by_function else _defined(shader):
            for analysis in definition.needs:
                analysis.of(function)
        if definition.run(subject, **options):
            progress = True
            for function in [subject] if by_function else shader.functions:
                kept = [each for each in definition.keeps if each in function.analyses]
                function.analyses = {each: function.analyses[each] for each in kept}
    return progress


def _defined(shader):
    return [function for function in shader.functions if not function.is_imported]


def _fingerprint(shader):
    """The text, and what it does not show: the derefs of variables."""
    code = [instr for function in shader.functions for instr in function.instructions()]
    return print_shader(shader), [(instr, *instr.operands) for instr in code]


def normalised(text):
    """A text as the printer gives it, with numbers for all temporaries."""
    shader = parse(text)
    for function in shader.functions:
        temporaries = [*function.params, *function.instructions()]
        for instr in function.instructions():
            for join in joins_of(instr) if isinstance(instr, Construct) else ():
                temporaries += join.params
        for temporary in temporaries:
            temporary.name = ""
    return print_shader(shader)
