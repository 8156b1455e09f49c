"""Bad text gets one line that names the place and the cause."""

import random
import re
from pathlib import Path

import pytest

from shadir import InputError, Module, WriteError
from shadir.formats.text.parser import parse_shader
from shadir.formats.text.printer import print_shader
from shadir.ir.limits import MAX_NESTING, MAX_TYPE_DEPTH


def refusal(text):
    with pytest.raises(InputError) as raised:
        parse_shader(text)
    return str(raised.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("func @f() {\r\n\t%x = fneg %y\r\n}", "line 2, column 12: '%y' is not defined"),
        ("func @f() {\n  %x = fadd 1.0, i32 2\n}", "line 2, column 3: fadd: operand 2 is of the"),
        ("func @f() {", "line 1, column 11: this '{' is not closed"),
        ("func @f() }", "this '}' closes nothing"),
        ("%v = var f32x17", "a vector has 2 to 16 components"),
        ("%v = var f32x2x5", "a matrix has 2 to 4 columns"),
        (f"func @f() {{ %x = fneg ({', '.join(['1.0'] * 17)}) }}", "does not have 17 elements"),
        ('extension "a', "string is not closed"),
        ('extension "\\q"', "bad escape"),
        ('extension "\\u0000"', "zero byte"),
        ("struct $S [CounterBuffer(%v)] { u32 }; %v = var $S", "goes round in a circle"),
        ("func @f() { call @f() }", "may not recurse"),
        ("func @f() -> f32 { return @f }", "operand 1 is a function, a type or void"),
        ("func @f() { %x: f32 = fneg type f32 }", "operand 1 is a function, a type or void"),
        ("%v = var i32 = @f; func @f() -> i32", "its initialiser is of another type"),
        ("%x: i32 = OpIAdd 1, 2", "OpIAdd cannot stand outside a function"),
        ('%x = ext "Other" 1', "cannot stand outside a function"),
        ('%x = ext "a\\nb" 1', "'a\\nb'#1 cannot stand outside a function"),
        ('func @f() { ext "Other" 1 #13 }', "are not those that SPIR-V has there"),
        ('func @f() { %x = call @g(); ext "Other" 1 %x }; func @g() {}', "a type or void"),
        ('debug_set "Other"', "no set of debug information"),
        ('debug %x = OpString "a"', "OpString is no debug information"),
        ('func @f() { OpName 1, "a" }', "OpName cannot pass through inside a function"),
        ("func @f() { OpKill }", "OpKill must end its block"),
        ("func @f() { %x: i32 = OpEmitVertex }", "OpEmitVertex has no result"),
        ('debug %x = OpModuleProcessed "a", #1', "not those that SPIR-V has there"),
        ("debug %x = OpSourceExtension #0x61616161", "not those that SPIR-V has there"),
        ('func @f() [LinkageAttributes("f", 0, u32 1)]', "not those that SPIR-V has there"),
        ("%k: u32 = OpSpecConstant #1; entry Vertex @f (%k); func @f() {}", "lists variables"),
        ("func @f() { ? }", "unexpected character '?'"),
        ("func @f() { frobnicate }", "expected an op, found 'frobnicate'"),
        ("func @f() { %x = f2u 1.0 }", "does not follow from its operands"),
        ("func @f() { %x = mov undef }", "needs a type before it"),
        ("func @f() { %x = mov u8 256 }", "'256' is not a value of type u8"),
        ("func @f() { %x = mov 1e39 }", "'1e39' is not a value of type f32"),
        ("func @f() { %x = mov f32x3 (1, 2) }", "f32x3 does not have 2 elements"),
        ("func @f() { %x = mov 1; %x = mov 2 }", "'%x' is defined twice"),
        ("func @f() { break }", "'break' has nowhere to go"),
        ("func @f() { loop { break ^a } }", "'break ^a' has nowhere to go"),
        ("func @f() { return; kill }", "nothing may follow the terminator"),
        ("func @f() { note debug.DebugValue 0 }", "a note takes a debug variable"),
        ("func @f(%x) {}", "'%x' needs a type"),
        ("func @f() {}\nfunc @f() {}", "line 2, column 6: '@f' is defined twice"),
        ("struct $S { $S }", "'$S' contains itself"),
        ("%k = const array<i32, 1> (%k)", "'%k' contains itself"),
        ("%n: u32 = OpSpecConstantOp #128, %n, %n", "goes round in a circle"),
        ("%n: f32 = OpSpecConstant #0; %a = var array<f32, %n>", "length of an array is an"),
        ("%n: u32 = OpSpecConstant", "takes at least 0 values and 1 literals"),
        ("%x = var Input f32 [Location]", "takes 0 values and 1 literals"),
        ("%x = var Inptu f32", "expected a name from StorageClass, found 'Inptu'"),
        ("%x = var array<f32, " + "9" * 9999 + ">", "expected a whole number"),
        ("// new\nsir 2\n~~~", "version 2 of the text format"),
    ],
    ids=lambda each: each[:40],
)
def test_the_message_names_the_cause(text, message):
    assert message in refusal(text)


def nested_ifs(depth):
    return "func @f() {" + "if true {" * depth + "}" * depth + "}"


def nested_arrays(depth):
    return "%x = var " + "array<" * depth + "f32" + ", 1>" * depth


def nested_structs(depth):
    return "".join(f"struct $s{n} {{ $s{n + 1} }};" for n in range(1, depth)) + (
        f"struct $s{depth} {{ f32 }}; %x = var $s1"
    )


@pytest.mark.parametrize(
    ("nested", "limit"),
    [(nested_ifs, MAX_NESTING), (nested_arrays, MAX_TYPE_DEPTH), (nested_structs, MAX_TYPE_DEPTH)],
)
def test_nesting_is_taken_up_to_its_limit(nested, limit):
    text = print_shader(parse_shader(nested(limit)))
    assert print_shader(parse_shader(text)) == text
    for depth in (limit + 1, 20 * limit):
        assert f"at most {limit} deep" in refusal(nested(depth))


def test_deep_constants_and_long_chains_of_globals_are_refused():
    assert "deep" in refusal("%x = var f32 = " + "(" * 9999 + ")" * 9999)
    chain = "".join(f"%v{n} = var f32 [CounterBuffer(%v{n + 1})];" for n in range(2000))
    assert "deep" in refusal(chain + "%v2000 = var f32")


def test_damaged_text_is_refused_or_prints_back():
    whole = (Path(__file__).parent / "everything.sir").read_text(encoding="utf-8")
    words = re.findall(r'"(?:\\.|[^"])*"|[%@$^]?[\w.]+|\s+|.', whole)
    solid = [index for index, word in enumerate(words) if word.strip(" ")]
    rng = random.Random(1)
    for _ in range(250):
        damaged = words.copy()
        damaged[rng.choice(solid)] = rng.choice(["", words[rng.choice(solid)]])
        try:
            shader = parse_shader("".join(damaged))
        except InputError as error:
            assert re.fullmatch(r"(line \d+, column \d+:|this is version) .+", str(error))
        else:
            text = print_shader(shader)
            assert print_shader(parse_shader(text)) == text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("debug %a = OpSource #2, #450, 1", "must be an OpString"),
        ("struct $S [AlignmentId(ptr<Private, $S> null)] { u32 }; %v = var $S", "in a circle"),
        ('weak %a: u32 = ext "Other" 1; func @f() -> u32 { return %a }', "does not list it"),
        ("%a = OpSource #2, #450", "OpSource stands where a value must"),
        ("%a: u32 = OpSpecConstant #1; func @f() [debug(%a)] {}", "no `debug_set`"),
    ],
)
def test_what_would_be_malformed_spirv_is_not_written(text, message):
    with pytest.raises(WriteError, match=message):
        Module(parse_shader(text)).to_spirv()


def test_what_passes_would_overlook_is_pinned():
    shader = parse_shader("""%a = var u32; %b = var u32 [CounterBuffer(%a)]
        func @g() {}
        func @f() { ext "Other" 1 @g }""")
    assert [each.name for each in shader.variables + shader.functions if each.flags] == ["a", "g"]
