"""Facts from the Khronos grammar: `spv` names the numbers, `tables` gives operand shapes, and
`requirements` the capabilities and extensions that each thing needs.

A shape has one letter an operand: `T` result type, `R` result id, `i` id, `l` literal word and
`s` string. Any other capital is an enumerant or mask whose own operands stand in
`tables.PARAMETERS`. What follows `?` is optional, and what follows `*` repeats.
"""

from functools import cache


@cache
def names(namespace: type) -> dict[int, str]:
    """The name of each number in one of the classes of `spv`."""
    return {number: name for name, number in numbers(namespace).items()}


@cache
def numbers(namespace: type) -> dict[str, int]:
    """The number of each name in one of the classes of `spv`."""
    return {name: number for name, number in vars(namespace).items() if not name.startswith("_")}


def name_of(namespace: type, number: int) -> str:
    """The name of a number, or its digits if the grammar does not know it."""
    return names(namespace).get(number) or str(number)
