"""Random nested types, and what clang and glslang make of their layout."""

import random
import re
import shutil
import subprocess

from shadir.formats.spirv.reader import read_spirv
from shadir.grammar import spv
from shadir.ir import decorations, layouts, types
from shadir.ir.decorations import Decoration
from support import judges

_C_SCALARS = {
    "char": types.integer(8, True),
    "short": types.integer(16, True),
    "int": types.I32,
    "long": types.integer(64, True),
    "half": types.floating(16),
    "float": types.F32,
    "double": types.floating(64),
}
_GLSL_SCALARS = {
    "i8": "int8_t",
    "u16": "uint16_t",
    "f16": "float16_t",
    "i": "int",
    "b": "bool",
    "": "float",
    "i64": "int64_t",
    "d": "double",
}


class _Declarations:
    def __init__(self, seed):
        self.random, self.lines = random.Random(seed), []

    def lengths(self):
        return [self.random.randint(1, 5) for _ in range(self.random.choice([0, 0, 0, 1, 1, 2]))]

    def nests(self, depth):
        return depth > 0 and self.random.random() < 0.3


def _brackets(lengths):
    return "".join(f"[{length}]" for length in lengths)


class _CStructs(_Declarations):
    def __init__(self, seed):
        super().__init__(seed)
        self.structs = []

    def leaf(self):
        name, count = self.random.choice([*_C_SCALARS]), self.random.choice([1, 1, 2, 3, 4, 8, 16])
        if self.random.random() < 0.1:
            pointer = types.pointer(types.I32, spv.StorageClass.CrossWorkgroup)
            return self.random.choice([("bool", types.BOOL), ("global int *", pointer)])
        return name + (str(count) if count > 1 else ""), types.vector(_C_SCALARS[name], count)

    def struct(self, depth):
        members, fields = [], []
        for index in range(self.random.randint(1, 5)):
            name, type = self.struct(depth - 1) if self.nests(depth) else self.leaf()
            lengths = self.lengths()
            for length in reversed(lengths):
                type = types.array(type, length)
            members.append(types.Member(type))
            fields.append(f"{name} m{index}{_brackets(lengths)};")
        struct, attribute = types.StructType(f"S{len(self.structs)}").define(members), ""
        if self.random.random() < 0.2:
            struct.decorations = (Decoration(spv.Decoration.CPacked),)
            attribute = "__attribute__((packed))"
        self.structs.append(struct)
        self.lines.append(f"struct {attribute} {struct.name} {{ {' '.join(fields)} }};")
        return f"struct {struct.name}", struct


def find_clang():
    names = ["clang", *(f"clang-{version}" for version in range(25, 11, -1))]
    return next(filter(None, map(shutil.which, names)), None)


def against_clang(clang, layout, seed, count):
    """For each struct in `count` nested types: size, alignment and offsets, ours and clang's."""
    made = _CStructs(seed)
    for _ in range(count):
        made.struct(3)
    for struct in made.structs:
        name = f"struct {struct.name}"
        facts = [f"sizeof({name})", f"__alignof__({name})"]
        facts += [f"__builtin_offsetof({name}, m{index})" for index in range(struct.length)]
        made.lines.append(f"constant long facts_{struct.name}[] = {{ {', '.join(facts)} }};")
    pragmas = [f"#pragma OPENCL EXTENSION cl_khr_fp{bits} : enable" for bits in (16, 64)]
    target = "spir64" if layout.pointer_size == 8 else "spir"
    flags = ["-x", "cl", "-cl-std=CL2.0", "-target", target, "-S", "-emit-llvm", "-o", "-", "-"]
    source = "\n".join(pragmas + made.lines)
    done = subprocess.run([clang, *flags], input=source, capture_output=True, text=True, check=True)
    said = dict(re.findall(r"@facts_(\w+) = .*\] \[(.*)\]", done.stdout))
    ours = [[layout.size(s), layout.alignment(s), *layout.offsets(s)] for s in made.structs]
    theirs = [list(map(int, re.findall(r"i64 (\d+)", said[s.name]))) for s in made.structs]
    return ours, theirs


class _GlslStructs(_Declarations):
    def leaf(self):
        choose = self.random.choice
        if self.random.random() < 0.25:
            return f"{choose(['', 'd', 'f16'])}mat{choose('234')}x{choose('234')}"
        prefix, count = choose([*_GLSL_SCALARS]), choose("11234")
        return _GLSL_SCALARS[prefix] if count == "1" else f"{prefix}vec{count}"

    def fields(self, depth, qualifiers=("",)):
        names = [
            f"{self.random.choice(qualifiers)} "
            + (self.struct(depth - 1) if self.nests(depth) else self.leaf())
            for _ in range(self.random.randint(1, 5))
        ]
        return " ".join(f"{name} m{n}{_brackets(self.lengths())};" for n, name in enumerate(names))

    def struct(self, depth):
        fields = self.fields(depth)
        self.lines.append(f"struct S{len(self.lines)} {{ {fields} }};")
        return f"S{len(self.lines) - 1}"


def against_glslang(name, seed, count):
    """For each of `count` blocks: all its offsets and strides, ours and glslang's."""
    made = _GlslStructs(seed)
    for binding in range(count):
        fields = made.fields(3, ("", "layout(row_major)"))
        # The offset of the last member shows the size of the one before.
        block = f"buffer B{binding} {{ {fields} int8_t end; }} b{binding};"
        made.lines.append(f"layout({name}, binding = {binding}) {block}")
    extensions = ["scalar_block_layout", "shader_explicit_arithmetic_types"]
    head = ["#version 460", *(f"#extension GL_EXT_{each} : require" for each in extensions)]
    shader = read_spirv(judges.compile_glsl("\n".join([*head, *made.lines, "void main() {}"])))
    blocks = [variable.data_type for variable in shader.variables]
    assert len(blocks) == count
    ours = [placing(layouts.named(name).decorate(_bare(block))) for block in blocks]
    return ours, [placing(block) for block in blocks]


def _bare(type):
    """Without anything that glslang worked out."""
    if isinstance(type, types.ArrayType):
        return types.array(_bare(type.element), type.length)
    if not isinstance(type, types.StructType):
        return type
    row_major = (Decoration(spv.Decoration.RowMajor),)
    return types.StructType().define(
        [types.Member(_bare(m.type), "", row_major * layouts.is_row_major(m)) for m in type.members]
    )


def placing(type):
    """The offsets and strides that a type states, as nested lists."""
    if isinstance(type, types.ArrayType):
        return [type.stride, placing(type.element)]
    if not isinstance(type, types.StructType):
        return None
    kinds = (spv.Decoration.Offset, spv.Decoration.MatrixStride)
    return [
        [*(decorations.number(member.decorations, kind) for kind in kinds), placing(member.type)]
        for member in type.members
    ]
