"""Converts between types that differ only in layout, by a function for each pair of them."""

from __future__ import annotations

from shadir.formats.wgsl.context import Context
from shadir.formats.wgsl.names import Namespace
from shadir.formats.wgsl.syntax import Snippet, call, element, member
from shadir.ir.types import STRUCT_KIND, Type


def relaid(context: Context, value: Snippet, own: Type, wanted: Type) -> Snippet:
    """Arrays have no stride in WGSL, so only structs, and arrays of them, differ there."""
    source, target = context.types.name(own), context.types.name(wanted)
    if source == target:
        return value
    if (source, target) not in context.helpers:
        name = context.names.claim(f"to_{target}")
        scope = Namespace(context.names)
        given = Snippet(scope.claim("source"))
        body = (_struct if own.kind == STRUCT_KIND else _array)(context, scope, given, own, wanted)
        text = f"fn {name}({given.text}: {source}) -> {target} {{\n{body}}}"
        context.helpers[source, target] = name, text
    return call(context.helpers[source, target][0], [value])


def _struct(context: Context, scope: Namespace, given: Snippet, own: Type, wanted: Type) -> str:
    parts = []
    for index in range(own.length):
        part = member(given, context.types.member(own, index))
        parts.append(relaid(context, part, own.element_type(index), wanted.element_type(index)))
    return f"  return {call(context.types.name(wanted), parts).text};\n"


def _array(context: Context, scope: Namespace, given: Snippet, own: Type, wanted: Type) -> str:
    result, i = scope.claim("result"), scope.claim("i")
    part = relaid(context, element(given, Snippet(i)), own.element_type(0), wanted.element_type(0))
    return (
        f"  var {result}: {context.types.name(wanted)};\n"
        f"  for (var {i} = 0; {i} < {own.length}; {i}++) {{\n"
        f"    {result}[{i}] = {part.text};\n"
        f"  }}\n"
        f"  return {result};\n"
    )
