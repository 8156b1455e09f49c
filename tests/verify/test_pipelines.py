import pytest
from support.pipelines import compare, stage

from shadir.verify.check.options import FixedInputs

OUT = "@0 out vec2 a; @1 flat out int n; @2 out float spare;"
WRITES = "a = q.xy; n = int(q.z * 5); spare = q.w;"
IN, READS = "@0 in vec2 a; @1 flat in int n;", "color = vec4(a, n, 1);"


def pipeline(out=OUT, writes=WRITES, into=IN, reads=READS):
    return [stage("vert", out, writes), stage("frag", into, reads)]


def test_how_values_travel_does_not_matter():
    out = "@3 out float y; layout(location = 3, component = 2) out float x; @0 flat out int n;"
    into, writes = out.replace(" out ", " in "), "x = q.x; y = q.y; n = int(q.z * 5);"
    verdict = compare(pipeline(), pipeline(out, writes, into, "color = vec4(x, y, n, 1);"))
    assert (verdict.differences, verdict.doubts) == ([], [])


@pytest.mark.parametrize(
    ("change", "where"),
    [
        ({"writes": WRITES.replace("q.xy", "q.yx")}, "fragment"),
        ({"writes": WRITES.replace("a = q.xy", "a.x = q.x")}, "fragment"),
        ({"out": OUT.replace("@0", "@4")}, "fragment"),
        ({"into": IN.replace("in vec2", "flat in vec2")}, "fragment"),
        ({"into": IN.replace("in vec2", "noperspective in vec2")}, "fragment"),
        ({"writes": WRITES + "gl_Position.x += 1;"}, "vertex"),
    ],
)
def test_a_difference_shows_where_it_reaches_the_host(change, where):
    (difference,) = compare(pipeline(), pipeline(**change)).differences
    assert difference.startswith(f"in the {where} stage, output")


def test_a_mark_must_stay_wherever_the_varyings_go():
    def sampling(location, index):
        out, images = f"@{location} flat out int n;", "layout(binding = 0) uniform sampler2D t[4];"
        into, reads = out.replace("out ", "in ") + images, f"color = texture(t[{index}], vec2(0));"
        fragment = stage("frag", into, reads, "GL_EXT_nonuniform_qualifier")
        return [stage("vert", out, "n = int(q.z * 3);"), fragment]

    marked = sampling(1, "nonuniformEXT(n)")
    assert compare(marked, sampling(0, "nonuniformEXT(n)")).differences == []
    assert "B loses NonUniform" in compare(marked, sampling(0, "n")).differences[0]


@pytest.mark.parametrize(
    ("declaration", "fixed"),
    [
        ("layout(binding = 0) uniform U { int k; };", FixedInputs(uniforms=(("k", 70),))),
        ("layout(constant_id = 1) const int k = 2;", FixedInputs(spec=((1, 70),))),
    ],
)
def test_fixed_inputs_reach_the_stage_that_feeds(declaration, fixed):
    a, b = (pipeline(OUT + declaration, WRITES + f"n = int(k * 3 == {x});") for x in (210, 211))
    assert compare(a, b).differences == []
    assert "in the fragment stage" in compare(a, b, fixed=fixed).differences[0]


def test_what_a_leaves_undefined_may_be_anything():
    unwritten = pipeline(writes=WRITES.replace("a = q.xy", "a.x = q.x"))
    assert compare(unwritten, pipeline()).differences == []


def test_a_captured_output_counts_though_no_stage_reads_it():
    out = OUT.replace("@2", "layout(location = 2, xfb_buffer = 0, xfb_offset = 0)")
    changed = pipeline(out, WRITES.replace("q.w", "q.x"))
    assert "'spare'" in compare(pipeline(out), changed).differences[0]


@pytest.mark.parametrize("kinds", ["geom", "tesc tese"])
def test_a_fault_is_carried_through_the_stages_between(kinds):
    bodies = {
        "geom": "for (int i = 0; i < 3; i++) { b = a[i]; EmitVertex(); }",
        "tesc": "b[ID] = a[ID];",
        "tese": "b = a[2];",
    }
    rest = [
        stage(kind, f"@0 in vec2 a[]; @0 out vec2 b{'[]' * (kind == 'tesc')};", bodies[kind])
        for kind in kinds.split()
    ]
    rest.append(stage("frag", "@0 in vec2 b;", "color = b.xyxy;"))
    good, bad = (stage("vert", OUT, each) for each in (WRITES, WRITES.replace("q.xy", "q.xx")))
    assert "in the fragment stage" in compare([good, *rest], [bad, *rest]).differences[0]
    assert "A has the stages" in compare([good, *rest], [good, rest[-1]]).differences[0]
