"""Expressions as text, with the parentheses that WGSL's grammar asks for and no others."""

from __future__ import annotations

from typing import Final

# From the tightest. Below `SUM` there is no order: those operators do not mix without parentheses.
PRIMARY: Final = 0
UNARY: Final = 1
PRODUCT: Final = 2
SUM: Final = 3
SHIFT: Final = 4
COMPARISON: Final = 5
BITWISE: Final = 6
LOGICAL: Final = 7

_LEVELS: Final = {
    operator: level
    for operators, level in [
        ("* / %", PRODUCT),
        ("+ -", SUM),
        ("<< >>", SHIFT),
        ("< <= > >= == !=", COMPARISON),
        ("& | ^", BITWISE),
        ("&& ||", LOGICAL),
    ]
    for operator in operators.split()
}
_OPPOSITES: Final = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
COMPONENTS: Final = "xyzw"


class Snippet:
    """A binary expression also has its `operator` and its two `sides`."""

    def __init__(self, text: str, level: int = PRIMARY) -> None:
        self.text = text
        self.level = level
        self.operator = ""
        self.sides: list[Snippet] = []

    def within(self, level: int) -> str:
        """Its text, where nothing looser than `level` may stand."""
        return self.text if self.level <= level else f"({self.text})"


def call(function: str, arguments: list[Snippet]) -> Snippet:
    texts = [each.text for each in arguments]
    for index in range(len(arguments) - 1):
        # `f(a < b, c > d)` would parse as a template list, and so would `f(p && a < b, c > d)`.
        last = arguments[index].sides[1] if arguments[index].level == LOGICAL else arguments[index]
        if "<" in last.operator and any(">" in text for text in texts[index + 1 :]):
            texts[index] = f"({texts[index]})"
    return Snippet(f"{function}({', '.join(texts)})")


def unary(operator: str, operand: Snippet) -> Snippet:
    return Snippet(operator + operand.within(PRIMARY), UNARY)


def binary(left: Snippet, operator: str, right: Snippet) -> Snippet:
    level = _LEVELS[operator]
    if level <= SUM:
        most_left, most_right = level, level - 1
    else:
        most_left = most_right = SUM if level == COMPARISON else UNARY
    if level == LOGICAL:
        most_left = most_right = COMPARISON
    if level >= BITWISE and left.operator == operator:
        most_left = level
    result = Snippet(f"{left.within(most_left)} {operator} {right.within(most_right)}", level)
    result.operator, result.sides = operator, [left, right]
    return result


def opposite(comparison: Snippet) -> Snippet:
    """For integers, which have no NaN."""
    return binary(comparison.sides[0], _OPPOSITES[comparison.operator], comparison.sides[1])


def member(whole: Snippet, name: str) -> Snippet:
    return Snippet(f"{whole.within(PRIMARY)}.{name}")


def element(whole: Snippet, index: Snippet) -> Snippet:
    return Snippet(f"{whole.within(PRIMARY)}[{index.text}]")


def swizzle(vector: Snippet, components: list[int]) -> Snippet:
    return member(vector, "".join([COMPONENTS[each] for each in components]))


def assignment(target: str, value: Snippet) -> str:
    """A statement without its semicolon, in compound form where there is one."""
    if not value.sides or value.sides[0].text != target or value.level in (COMPARISON, LOGICAL):
        return f"{target} = {value.text}"
    return f"{target} {value.operator}= {value.sides[1].text}"
