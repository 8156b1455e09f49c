"""A reflection as `shadir reflect` shows it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Final

from shadir.files import shown
from shadir.report.blocks import MemberReport
from shadir.report.columns import columns

if TYPE_CHECKING:
    from shadir.report.reflection import (
        EntryPointReport,
        PreshaderReport,
        Reflection,
        ResourceReport,
        StageVariable,
    )

_INDENT: Final = "  "
# Where it is, its name, its type, and remarks.
Row = tuple[str, str, str, str]


def reflection_text(reflection: Reflection) -> str:
    sections = [(_title(entry), _stage_rows(entry)) for entry in reflection.entry_points]
    several = len(reflection.entry_points) > 1
    for title, resources in (
        ("bindings", reflection.bindings),
        ("push constants", reflection.push_constants),
        ("shader records", reflection.shader_records),
    ):
        if resources:
            rows = [row for each in resources for row in _resource_rows(each, several)]
            sections.append((title, rows))
    for block in reflection.references:
        title = f"referenced block {_name(block.name)}, {block.size} bytes"
        sections.append((title, list(_member_rows(block.members, "", True))))
    if reflection.spec_constants:
        rows = []
        for each in reflection.spec_constants:
            remarks = _joined(f"default {each.default}".lower(), _users(each.used_by, several))
            rows.append((f"id {each.id}", _name(each.name), each.type, remarks))
        sections.append(("specialisation constants", rows))
    if reflection.preshader is not None:
        sections.append(_preshader_section(reflection.preshader))
    return "\n\n".join(
        "\n".join([title, *(_INDENT + line for line in columns(rows))]) for title, rows in sections
    )


def _preshader_section(preshader: PreshaderReport) -> tuple[str, list[Row]]:
    where = f"set {preshader.set} binding {preshader.binding}"
    title = f"preshader, fills {preshader.size} bytes at {where}"
    rows = []
    for each in preshader.inputs:
        place = "push constants" if each.set is None else f"set {each.set} binding {each.binding}"
        rows.append((f"reads {place}", _name(each.name), "", ""))
    return title, rows


def _title(entry: EntryPointReport) -> str:
    size = entry.workgroup_size and f"workgroup {' x '.join(map(str, entry.workgroup_size))}"
    return _joined(f"entry point {_name(entry.name)}", entry.stage, size or "")


def _stage_rows(entry: EntryPointReport) -> list[Row]:
    return [*_variable_rows(entry.inputs, "in ", ""), *_variable_rows(entry.outputs, "out", "")]


def _variable_rows(variables: Sequence[StageVariable], side: str, indent: str) -> Iterator[Row]:
    for each in variables:
        place = each.built_in or ("" if each.location is None else f"location {each.location}")
        place += f" component {each.component}" * bool(each.component)
        place += f" index {each.index}" * bool(each.index)
        remarks = _joined(*each.qualifiers, "unused" * (not each.used), _only_listed(each))
        yield f"{side} {indent}{place}", indent + _name(each.name), _type(each), remarks
        yield from _variable_rows(each.members, " " * len(side), indent + _INDENT)


def _resource_rows(resource: ResourceReport, several: bool) -> Iterator[Row]:
    numbers = (("set", resource.set), ("binding", resource.binding))
    place = " ".join(f"{word} {number}" for word, number in numbers if number is not None)
    remarks = _joined(
        resource.kind,
        "" if resource.input_attachment is None else f"index {resource.input_attachment}",
        "" if resource.block is None else f"{resource.block.size} bytes",
        "read only" * resource.read_only,
        "write only" * resource.write_only,
        _users(resource.used_by, several)
        if resource.used or not resource.referenced
        else "only for the preshader",
        _only_listed(resource),
    )
    yield place, _name(resource.name), _type(resource), remarks
    if resource.block is not None:
        yield from _member_rows(resource.block.members, _INDENT, resource.referenced)


def _member_rows(members: Sequence[MemberReport], indent: str, tell_unused: bool) -> Iterator[Row]:
    for each in members:
        remarks = _joined(
            *(f"stride {stride}" for stride in each.array_strides),
            "" if each.matrix_stride is None else f"matrix stride {each.matrix_stride}",
            "row major" * each.row_major,
            "unused" * (tell_unused and not each.used),
        )
        yield f"{indent}offset {each.offset}", indent + _name(each.name), _type(each), remarks
        yield from _member_rows(each.members, indent + _INDENT, False)


def _users(names: Sequence[str], several: bool) -> str:
    if not names:
        return "unused"
    return f"used by {' and '.join(map(_name, names))}" if several else ""


def _only_listed(variable: ResourceReport | StageVariable) -> str:
    return "only listed" * (variable.used and not variable.referenced)


def _type(thing: MemberReport | ResourceReport | StageVariable) -> str:
    return thing.type + "".join(f"[{length or ''}]" for length in thing.shape)


def _name(name: str) -> str:
    return shown(name) if name else "-"


def _joined(*items: str) -> str:
    return ", ".join(filter(None, items))
