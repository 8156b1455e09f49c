from support.ir import parse
from support.lowering import compiled, is_left_alone, lower, lower_alike, numbered

import shadir
from shadir.grammar import spv
from shadir.ir import decorations

PASS = "split-per-member-structs"


def marked(module, kind):
    return [v.name for v in module.ir.variables if decorations.has(v.decorations, kind)]


def test_members_keep_their_locations_and_decorations():
    source = """
    layout(location = 0) in vec4 v;
    layout(location = 2) out Block {
        mat3 m; dvec4 wide; flat int n; layout(location = 12, component = 2) vec2 far; float last;
    } o;
    invariant gl_Position;
    void main() { o.m = mat3(v.x); o.wide = v; o.n = 3; o.far = v.zw; gl_Position = v; }"""
    module = lower_alike(compiled("vert", source), PASS)
    locations = {"v": 0, "o.m": 2, "o.wide": 5, "o.n": 7, "o.far": 12, "o.last": 13}
    assert numbered(module, spv.Decoration.Location) == locations
    assert numbered(module, spv.Decoration.Component) == {"o.far": 2}
    assert numbered(module, spv.Decoration.BuiltIn) == {"gl_Position": spv.BuiltIn.Position}
    assert marked(module, spv.Decoration.Flat) == ["o.n"]
    assert marked(module, spv.Decoration.Invariant) == ["gl_Position"]
    assert not module.optimize(passes=PASS)


def test_arrays_of_vertices_become_an_array_for_each_member():
    source = """
    layout(vertices = 3) out;
    layout(location = 0) in In { vec2 a; float b[2]; } i[];
    layout(location = 0) patch out Patch { float p; vec2 q; } o;
    void main() {
        gl_out[gl_InvocationID].gl_Position = gl_in[gl_InvocationID].gl_Position + i[1].b[1];
        if (gl_InvocationID == 0) o.q = i[2].a;
    }"""
    module = lower_alike(compiled("tesc", source), PASS)
    assert numbered(module, spv.Decoration.Location) == {"i.a": 0, "i.b": 1, "o.p": 0, "o.q": 1}
    assert marked(module, spv.Decoration.Patch) == ["o.p", "o.q"]
    assert "struct $" not in str(module)


def test_whole_blocks_may_be_copied_and_initialised():
    text = """
    struct $Pair [Block] {
      a: f32 [Location(0)]
      b: f32x2 [Location(3)]
    }
    %in = var Input $Pair
    %out = var Output $Pair
    struct $More [Block] {
      c: f32 [Location(5)]
      d: f32 [Location(6)]
    }
    %more = var Output $More = (1.0, 2.0)
    entry Fragment @main (%in, %out, %more) [OriginUpperLeft]
    func @main() {
      copy %out, %in
    }"""
    module = lower_alike(shadir.Module(parse(text)).to_spirv(), PASS)
    assert len(module.ir.variables) == 6


def test_modes_choose_a_side():
    source = """
    layout(points) in; layout(points, max_vertices = 1) out;
    void main() { gl_Position = gl_in[0].gl_Position; EmitVertex(); }"""
    module = lower(compiled("geom", source), f"{PASS}(modes=input)")
    assert list(numbered(module, spv.Decoration.BuiltIn)) == ["gl_in.gl_Position"]


def test_an_array_of_blocks_whose_members_take_turns_stays():
    source = "layout(location = 0) out B { float a, b; } o[2]; void main() { o[1].a = 1; }"
    assert is_left_alone(compiled("vert", source), PASS)
