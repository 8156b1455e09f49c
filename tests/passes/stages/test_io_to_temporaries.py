import pytest
from support.ir import check
from support.lowering import code, compiled, is_left_alone, lower_alike

from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.derefs import pointer_type, variable_of
from shadir.passes import PASSES

PASS = "lower-io-to-temporaries"
INPUT, OUTPUT = spv.StorageClass.Input, spv.StorageClass.Output

VERTEX = """
layout(location = 0) in vec4 a[2];
layout(location = 2) in int n;
layout(location = 0) out Block { vec2 uv; float fade[2]; } o;
void shade() { o.fade[n & 1] = a[n & 1].y; o.uv = a[0].zw; }
void main() {
    gl_Position = a[1];
    shade();
    if (n > 3) return;
    gl_Position.x += o.uv.y;
}"""


def accesses(module, mode):
    touching = [each for each in code(module) if each.op in (ops.LOAD, ops.STORE)]
    return [each for each in touching if pointer_type(each.operands[0]).mode == mode]


def test_a_whole_shader():
    check(
        PASSES["lower-io-to-temporaries"],
        """
        %in = var Input f32 [Location(0)]
        %out = var Output f32 [Location(0)]
        entry Vertex @main (%in, %out)
        func @main() {
        +   %in.1 = var f32
        +   %out.1 = var f32
          %x = load %in
        -   store %out, %x
        +   store %in.1, %x
        +   %y = load %in.1
        +   store %out.1, %y
        +   %z = load %out.1
        +   store %out, %z
        }""",
    )


def test_inputs_are_read_first_and_outputs_written_last():
    module = lower_alike(compiled("vert", VERTEX), PASS)
    main = module.ir.entry_points[0].function
    assert [load.block for load in accesses(module, INPUT)] == [main.body] * 2
    # Three parts at two returns: the built-ins that were never written still are not.
    assert [each.op for each in accesses(module, OUTPUT)] == [ops.STORE] * 6
    assert all(each.block.terminator.op is ops.RETURN for each in accesses(module, OUTPUT))


def test_modes_choose_a_side():
    module = lower_alike(compiled("vert", VERTEX), f"{PASS}(modes=input)")
    assert len(accesses(module, INPUT)) == 2
    assert ops.LOAD in [each.op for each in accesses(module, OUTPUT)]


def test_each_emitted_vertex_gets_its_outputs():
    source = """
    layout(lines) in; layout(line_strip, max_vertices = 2) out;
    layout(location = 0) out float o;
    void emit(int i) { gl_Position = gl_in[i].gl_Position; o = gl_Position.x; EmitVertex(); }
    void main() { emit(1); emit(0); }"""
    module = lower_alike(compiled("geom", source), PASS)
    assert [each.op for each in accesses(module, OUTPUT)] == [ops.STORE] * 2


def test_interpolation_still_reads_the_input():
    source = """
    layout(location = 0) in Block { vec2 v[2]; } i;
    layout(location = 0) out vec2 o;
    void main() { o = i.v[0] + interpolateAtOffset(i.v[1], vec2(0.25)); }"""
    module = lower_alike(compiled("frag", source), PASS)
    [interpolation] = [each for each in code(module) if each.op is ops.INTERP_OFFSET]
    assert variable_of(interpolation.operands[0]).name == "i"


@pytest.mark.parametrize(
    ("stage", "source", "modes"),
    [
        (
            "tesc",
            """layout(vertices = 3) out; layout(location = 0) out float o[];
            void main() { o[gl_InvocationID] = 1; }""",
            "output",
        ),
        (
            "frag",
            "layout(location = 0) out int o; void main() { o = int(gl_HelperInvocation); }",
            "input",
        ),
    ],
)
def test_what_a_temporary_cannot_stand_for(stage, source, modes):
    assert is_left_alone(compiled(stage, source), f"{PASS}(modes={modes})")


def test_a_type_that_can_only_be_stored_stays():
    check(
        PASSES["lower-io-to-temporaries"],
        """
        capability Shader, StorageInputOutput16
        %in = var Input f16 [Location(0)]
        %out = var Output f16 [Location(0)]
        entry Vertex @main (%in, %out)
        func @main() {
          copy %out, %in
        }""",
    )
