"""Modules of extreme shapes, at any size. `benchmarks/limits.py` times them at their largest.

A shape is a function of its size. It gives IR text, or assembly for what the text cannot say.
"""

from dataclasses import dataclass

from shadir.ir.limits import MAX_DECORATIONS, MAX_NESTING, MAX_TYPE_DEPTH

SHAPES = {}


@dataclass
class Shape:
    """`refusal` is part of the message that its largest size must get."""

    make: object
    largest: int
    refusal: str

    def source(self, size):
        text = self.make(size)
        return text, "spvasm" if text.startswith("OpCapability") else "sir"


def shape(largest, refusal=""):
    def register(make):
        SHAPES[make.__name__.replace("_", "-")] = Shape(make, largest, refusal)
        return make

    return register


def lines(count, line):
    """A line for each number up to `count`, with that as {i} and the next as {j}."""
    return "".join(line.format(i=i, j=i + 1) + "\n" for i in range(count))


def text(body, top=""):
    """`%n` is an input and `%c` a test of it. The body stores to `%out`."""
    return f"""spirv 1.3
        %in = var Input i32 [Flat, Location(0)]
        %out = var Output i32 [Location(0)]
        entry Fragment @main [OriginUpperLeft]
        {top}
        func @main() {{
          %n = load %in
          %c = slt %n, 2
          {body}
        }}"""


def assembly(body, top="", functions="", notes=""):
    return f"""OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint Fragment %main "main" %in %out
        OpExecutionMode %main OriginUpperLeft
        OpDecorate %in Flat
        OpDecorate %in Location 0
        OpDecorate %out Location 0
        {notes}
        %void = OpTypeVoid
        %bool = OpTypeBool
        %int = OpTypeInt 32 1
        %plain = OpTypeFunction %void
        %one = OpConstant %int 1
        %in_type = OpTypePointer Input %int
        %out_type = OpTypePointer Output %int
        %in = OpVariable %in_type Input
        %out = OpVariable %out_type Output
        {top}
        %main = OpFunction %void None %plain
        %entry = OpLabel
        %n = OpLoad %int %in
        %c = OpSLessThan %bool %n %one
        {body}
        OpReturn
        OpFunctionEnd
        {functions}"""


# Calls.


@shape(50_000, "may not recurse")
def recursion(size):
    call = "%f{i} = OpFunction %void None %plain %l{i} = OpLabel %r{i} = OpFunctionCall %void %f{j}"
    ring = lines(size, call + " OpReturn OpFunctionEnd").replace(f"%f{size} ", "%f0 ")
    return assembly("%r = OpFunctionCall %void %f0", functions=ring)


def _calls(size, body):
    functions = lines(size, "func @f{i}(%x: i32) -> i32 {{\n" + body + "\nreturn %y\n}}")
    last = f"func @f{size}(%x: i32) -> i32 {{ %y = imul %x, %x; return %y }}"
    return text("%r = call @f0(%n); store %out, %r", functions + last)


@shape(200)
def doubling_calls(size):
    return _calls(size, "%a = call @f{j}(%x); %b = ixor %a, {j}; %y = call @f{j}(%b)")


@shape(20_000)
def call_chain(size):
    return _calls(size, "%a = call @f{j}(%x); %y = imul %a, %x")


@shape(10_000)
def calls_in_ifs(size):
    arms = "{{ %a = call @f{j}(%x); yield %a }} else {{ yield %x }}"
    return _calls(size, "%c = slt %x, {j}; store %out, %x; %y: i32 = if %c " + arms)


@shape(5_000)
def entry_points(size):
    entry = 'entry Fragment @main "e{i}"'
    return _calls(size, "%a = call @f{j}(%x); %y = imul %a, %x") + "\n" + lines(size, entry)


# Arrays and structs.

_TOUCH = "%p = element %a, %n; store %p, %n; %q = element %a, 1; %v = load %q; store %out, %v"


@shape(1 << 30)
def local_array(size):
    return text(f"%a = var array<i32, {size}>; {_TOUCH}")


@shape(1 << 30)
def initialised_array(size):
    return text(_TOUCH, f"%a = var Private array<i32, {size}> = null")


@shape(1 << 30)
def constant_indices(size):
    touch = _TOUCH.replace("%a, %n", f"%a, {size - 1}")
    return text(f"%a = var array<i32, {size}> = null; {touch}")


@shape(1 << 30)
def copied_array(size):
    fill = "%r = element %b, %n; store %r, 7; %all = load %b; store %a, %all; copy %b, %a"
    return text(f"%a = var array<i32, {size}>; %b = var array<i32, {size}>; {fill}; {_TOUCH}")


@shape(1 << 30)
def array_as_value(size):
    values = f"%a = insert %n, array<i32, {size}> null, 1; %b = insert 3, %a, 0"
    choice = f"%r: array<i32, {size}> = if %c {{ yield %a }} else {{ yield %b }}"
    return text(f"{values}; {choice}; %v = extract %r, 0; store %out, %v")


@shape((1 << 30) - 1)
def array_in_block(size):
    top = f"""struct $B [Block] {{ all: array<i32, {size}, stride 4> [Offset(0)] }}
        %x = var StorageBuffer $B [DescriptorSet(0), Binding(0)]
        %y = var StorageBuffer $B [DescriptorSet(0), Binding(1)]"""
    return text(f"%all = load %x; store %y, %all; %a = member %y, all; {_TOUCH}", top)


@shape(1 << 30)
def array_without_layout(size):
    top = f"""struct $B [Block] {{ all: array<i32, {size - 1}, stride 4> [Offset(0)] }}
        %x = var StorageBuffer $B [DescriptorSet(0), Binding(0)]"""
    body = f"""%a = var array<i32, {size - 1}>; %from = member %x, all; %all = load %from
        %bare: array<i32, {size - 1}> = relayout %all; store %a, %bare; {_TOUCH}"""
    return text(body, top).replace("spirv 1.3", "spirv 1.4")


def _doubling(name, size):
    pair = f"struct ${name}{{j}} {{{{ a: ${name}{{i}}; b: ${name}{{i}} }}}}"
    return f"struct ${name}0 {{ a: i32 }}\n" + lines(size, pair)


def _first_leaf(size):
    path = ", 0" * (size + 1)
    return f"%w = load %a; %u = insert %n, %w{path}; store %a, %u; %z = load %a\n" + (
        f"%v = extract %z{path}; store %out, %v"
    )


@shape(200)
def doubling_structs(size):
    return text(f"%a = var $S{size} = null; {_first_leaf(size)}", _doubling("S", size))


@shape(200)
def doubling_constants(size):
    constants = lines(size, "%k{j} = const $S{j} (%k{i}, %k{i})")
    top = f"{_doubling('S', size)}%k0 = const $S0 (5)\n{constants}"
    return text(f"%a = var $S{size} = %k{size}; {_first_leaf(size)}", top)


@shape(200)
def doubling_twins(size):
    body = f"""%a = var $S{size}; %t = load %b; %s: $S{size} = relayout %t; store %a, %s
        {_first_leaf(size)}"""
    top = f"{_doubling('S', size)}{_doubling('T', size)}%b = var Private $T{size} = null"
    return text(body, top).replace("spirv 1.3", "spirv 1.4")


@shape(MAX_TYPE_DEPTH - 2)
def deepest_type(size):
    top = "type $A0 = array<i32, 2>\n" + lines(size, "type $A{j} = array<$A{i}, 2>")
    return text(f"%a = var $A{size} = null; {_first_leaf(size)}", top)


@shape(100_000, f"limit of {MAX_TYPE_DEPTH}")
def nested_types(size):
    return assembly("", "%t0 = OpTypeStruct %int\n" + lines(size, "%t{j} = OpTypeStruct %t{i}"))


@shape(16_383)
def wide_struct(size):
    stores = lines(size, "%p{i} = member %a, {i}; store %p{i}, %n")
    body = f"%a = var $S\n{stores}%w = load %a; %v = extract %w, 1; store %out, %v"
    return text(body, "struct $S {\n" + "i32\n" * size + "}")


# Control flow.


@shape(100_000, f"limit of {MAX_NESTING}")
def nested_ifs(size):
    down = lines(
        size, "OpSelectionMerge %m{i} None OpBranchConditional %c %t{i} %m{i} %t{i} = OpLabel"
    )
    up = "".join(f"OpBranch %m{i} %m{i} = OpLabel\n" for i in reversed(range(size)))
    return assembly(f"{down}OpStore %out %n\n{up}")


@shape(100_000, f"{MAX_NESTING}")
def nested_ifs_as_text(size):
    return text("if %c {\n" * size + "}\n" * size)


def _product(size):
    steps = lines(size, "%x{i} = load %v{i}; %s{j} = imul %s{i}, %x{i}").replace("%s0,", "%n,")
    return f"{steps}store %out, %s{size}"


@shape(MAX_NESTING)
def deepest_ifs(size):
    down = lines(size, "%v{i} = var i32; %c{i} = slt %n, {i}; if %c{i} {{ store %out, {i}")
    stores = lines(size, "store %v{i}, %n")
    return text(down + stores + "}\n" * size + _product(size))


def _loops(size, control, trips):
    head = f"loop (%i{{i}}: i32 = 0) {control} {{{{ %m{{i}} = slt %i{{i}}, {trips}"
    step = "%o = load %out; %s = imul %o, %n; %t = iadd %s, %i0; store %out, %t\n"
    tail = "}} continuing {{ %j{i} = iadd %i{i}, 1; repeat %j{i} }}\n"
    up = "".join(tail.format(i=i) for i in reversed(range(size)))
    return lines(size, head + "; break unless %m{i}") + step + up


@shape(MAX_NESTING)
def deepest_loops(size):
    return text(_loops(size, "", "%n"))


@shape(1_000)
def nested_unrolling(size):
    return text(_loops(size, "[control(Unroll)]", 4))


@shape(5_000)
def unrolling_in_many_functions(size):
    body = _loops(2, "[control(Unroll)]", 48).replace("{", "{{").replace("}", "}}")
    function = "func @f{i}(%n: i32) [control(DontInline)] {{ store %out, {i}\n" + body + "}}"
    return text(lines(size, "%a{i} = iadd %n, {i}; call @f{i}(%a{i})"), lines(size, function))


@shape(16_382)
def fall_through(size):
    case = "case {i} {{ %o{i} = load %out; %s{i} = imul %o{i}, %n; store %out, %s{i}"
    end = "; fallthrough }}"
    return text(f"store %out, 1; switch %n {{\n{lines(size, case + end)}default {{}}\n}}")


@shape(16_000)
def cases_and_variables(size):
    variables = lines(size, "%v{i} = var i32 = 1")
    cases = lines(size, "case {i} {{ store %v{i}, %n }}")
    return text(f"{variables}switch %n {{\n{cases}}}\n{_product(size)}")


@shape(10_000)
def breaks_and_variables(size):
    variables = lines(size, "%v{i} = var i32 = 1")
    exits = lines(size, "store %v{i}, %n; %c{i} = ieq %n, {i}; break if %c{i}")
    return text(f"{variables}loop {{\n{exits}break\n}}\n{_product(size)}")


@shape(10_000)
def continues_and_temporaries(size):
    trip = "%v{i} = var i32; store %v{i}, %n; %x{i} = load %v{i}; %c{i} = ieq %x{i}, {i}"
    exits = lines(size, trip + "; continue if %c{i}; store %out, {i}")
    return text(f"loop {{\n{exits}}} continuing {{ break if %c; repeat }}")


@shape(20_000)
def early_returns(size):
    returns = lines(size, "%c{i} = ieq %x, {i}; if %c{i} {{ return {j} }}")
    function = f"func @f(%x: i32) -> i32 {{\n{returns}return %x\n}}"
    return text("%r = call @f(%n); store %out, %r", function)


@shape(30_000)
def breaks(size):
    exits = lines(size, "%c{i} = ieq %n, {i}; store %out, {i}; break if %c{i}")
    return text(f"loop {{\n{exits}}}")


@shape(100_000)
def block_chain(size):
    return assembly(lines(size, "OpBranch %b{i} %b{i} = OpLabel") + "OpStore %out %n")


# Long chains of values.


@shape(100_000)
def spec_constant_chain(size):
    chain = "%k0 = OpSpecConstant %int 1\n" + lines(
        size, "%k{j} = OpSpecConstantOp %int IAdd %k{i} %one"
    )
    return assembly(f"OpStore %out %k{size}", chain)


@shape(100_000)
def pointer_chain(size):
    copies = lines(size, "%p{j} = OpCopyObject %out_type %p{i}").replace("%p0\n", "%out\n")
    return assembly(f"{copies}OpStore %p{size} %n")


@shape(50_000)
def insert_chain(size):
    chain = lines(size, "%a{j} = insert %n, %a{i}, {i}").replace("%a0,", "%all,")
    end = f"store %a, %a{size}; {_TOUCH}"
    return text(f"%a = var array<i32, {size + 1}>; %all = load %a\n{chain}{end}")


@shape(50_000, f"limit is {MAX_DECORATIONS}")
def decorations(size):
    return assembly("", notes=lines(size, 'OpDecorateString %out UserSemantic "s{i}"'))


# Long chains of definitions.


@shape(50_000, "nests more than")
def decoration_chain(size):
    variables = lines(size + 1, "%v{i} = OpVariable %out_type Output")
    return assembly("", variables, notes=lines(size, "OpDecorateId %v{i} CounterBuffer %v{j}"))


@shape(50_000, "nests more than")
def array_length_chain(size):
    link = """%t{i} = OpTypeArray %int %k{i} %z{i} = OpConstantNull %t{i}
        %k{j} = OpSpecConstantOp %int CompositeExtract %z{i} 0"""
    return assembly(f"OpStore %out %k{size}", "%k0 = OpSpecConstant %int 1\n" + lines(size, link))


def kernel(top, body, parameter="%int"):
    return f"""OpCapability Addresses
        OpCapability Kernel
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %main "main"
        %void = OpTypeVoid
        %bool = OpTypeBool
        %int = OpTypeInt 32 0
        %one = OpConstant %int 1
        %pointer = OpTypePointer CrossWorkgroup %int
        {top}
        %type = OpTypeFunction %void %pointer {parameter}
        %main = OpFunction %void None %type
        %p0 = OpFunctionParameter %pointer
        %n = OpFunctionParameter {parameter}
        %entry = OpLabel
        {body}
        OpReturn
        OpFunctionEnd"""


@shape(50_000)
def linked_structs(size):
    ahead = lines(size + 1, "OpTypeForwardPointer %to{i} CrossWorkgroup")
    structs = lines(size, "%s{i} = OpTypeStruct %to{j}") + f"%s{size} = OpTypeStruct %int\n"
    pointers = lines(size + 1, "%to{i} = OpTypePointer CrossWorkgroup %s{i}")
    return kernel(ahead + structs + pointers, "OpStore %p0 %one", "%to0")


# Kernels, whose control flow has no structure.


@shape(50_000)
def pointer_steps(size):
    step = "%p{j} = OpPtrAccessChain %pointer %p{i} %n OpStore %p{j} %n"
    return kernel("", lines(size, step))


def _jumps(size, target):
    block = "%b{i} = OpLabel %x{i} = OpLoad %int %p0 %c{i} = OpIEqual %bool %x{i} %n"
    block += " %y{i} = OpIAdd %int %x{i} %one OpStore %p0 %y{i} OpBranchConditional %c{i} %b{j} %b"
    blocks = [block.format(i=i, j=i + 1) + str(target(i)) for i in range(size)]
    return kernel("", "\n".join(["OpBranch %b0", *blocks, f"%b{size} = OpLabel"]))


@shape(10_000)
def forward_jumps(size):
    return _jumps(size, lambda i: min(i + 2 + i * 7 % 50, size))


@shape(10_000)
def nested_back_jumps(size):
    return _jumps(size, lambda i: size if i < size // 2 else size - 1 - i)


@shape(500)
def irreducible_jumps(size):
    return _jumps(size, lambda i: (i * i * 31 + 7) % size)
