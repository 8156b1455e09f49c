"""Reads the keys of a manifest's entry that say which permutations it has."""

from __future__ import annotations

import re
from typing import Final

from shadir.batch.matrix import VARIANT, Axis, Exclusion, Matrix, Value, spell
from shadir.batch.toml_table import TomlTable
from shadir.errors import InputError

MATRIX_KEYS: Final = ("variants", "defines", "spec", "uniforms", "exclude")


def read_matrix(table: TomlTable) -> Matrix:
    variants = _variants(table)
    taken = [VARIANT, *(name for macros in variants.values() for name in macros)]
    owners = dict.fromkeys(taken if variants else [], "variants")
    groups: list[list[Axis]] = []
    for kind in ("defines", "spec", "uniforms"):
        axes = _macros(table) if kind == "defines" else table.table(kind)
        for name in axes.content:
            if owners.setdefault(name, kind) != kind:
                raise InputError(f"{axes.key_of(name)}: {owners[name]} has that name too")
        groups.append([Axis(name, _values(axes, name)) for name in axes.content])
    matrix = Matrix(variants, *groups)
    for key, item in table.items("exclude"):
        if not matrix.axes:
            raise InputError(f"{key}: there are no defines, spec or uniforms to exclude")
        names = [axis.name for axis in matrix.axes]
        matrix.exclusions.append(_exclusion(TomlTable(key, item, names), matrix.axes))
    return matrix


def _macros(owner: TomlTable) -> TomlTable:
    macros = owner.table("defines")
    for name in macros.content:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise InputError(f"{macros.key_of(name)}: this is no name for a macro")
    return macros


def _variants(table: TomlTable) -> dict[str, dict[str, Value]]:
    variants: dict[str, dict[str, Value]] = {}
    for key, item in table.items("variants"):
        variant = TomlTable(key, item, ["name", "defines"])
        name = variant.get("name", str)
        if not name or not name.isprintable():
            raise InputError(f"{variant.key_of('name')}: a variant needs a name, of printable text")
        if name in variants:
            raise InputError(f"{variant.key_of('name')}: {name} is listed twice")
        macros = _macros(variant)
        variants[name] = {macro: _single_value(macros, macro) for macro in macros.content}
    if "variants" in table.content and not variants:
        raise InputError(f"{table.key_of('variants')}: it needs at least one variant")
    return variants


def _single_value(table: TomlTable, name: str) -> Value:
    value, *others = _values(table, name)
    if others:
        raise InputError(f"{table.key_of(name)}: a variant gives each macro one value")
    return value


def _values(table: TomlTable, name: str) -> list[Value]:
    values: dict[str, Value] = {}
    for key, value in table.items(name):
        if isinstance(value, dict):
            raise InputError(f"{key}: expected values, not a table; quote a name that has dots")
        if not isinstance(value, Value):
            raise InputError(f"{key}: expected a number, a string, true or false")
        if isinstance(value, str) and not value.isprintable():
            raise InputError(f"{key}: a value is one line of printable text")
        if spell(value) in values:
            raise InputError(f"{key}: {spell(value)} is listed twice")
        # JSON has no such numbers.
        values[spell(value)] = spell(value) if spell(value) in ("inf", "-inf", "nan") else value
    if not values:
        raise InputError(f"{table.key_of(name)}: it needs at least one value")
    return list(values.values())


def _exclusion(table: TomlTable, axes: list[Axis]) -> Exclusion:
    if not table.content:
        raise InputError(f"{table.key}: it is empty, and would exclude everything")
    exclusion: Exclusion = {}
    for position, axis in enumerate(axes):
        if axis.name in table.content:
            indices = {spell(value): index for index, value in enumerate(axis.values)}
            named = [spell(value) for value in _values(table, axis.name)]
            for value in named:
                if value not in indices:
                    raise InputError(f"{table.key_of(axis.name)}: it never has the value {value}")
            exclusion[position] = {indices[value] for value in named}
    return exclusion
