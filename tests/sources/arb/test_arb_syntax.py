import codecs

import pytest
from support import judges
from support.command import shadir as command

import shadir
from shadir.errors import InputError
from shadir.sources.arb import compile_arb

PROGRAM = "!!ARBvp1.0\n# Passes it on.\nMOV result.position, vertex.position;\nEND\n"

# Each fault is at the mark.
VERTEX_FAULTS = {
    "MOV result.position, vertex.position ^END": "expected ';', found 'END'",
    "^SIN result.position, 1.x;": "an instruction of vertex programs",
    "^MOV_SAT result.position, 1;": "an instruction of vertex programs",
    "TEMP r; MOV r, ^s;": "'s' is not declared",
    "TEMP r, ^r;": "already declared",
    "TEMP ^state;": "reserved word",
    "ALIAS a = ^a;": "not declared",
    "TEMP r; MOV r.^yx, r;": "write mask",
    "TEMP r; MOV r, r.^xy;": "one or four components",
    "TEMP r; MOV r, r.^r;": "one or four components",
    "TEMP r; RCP r, r^;": "this operand is a scalar",
    "TEMP r; RCP r, r.^xxxx;": "one component",
    "TEMP r; SWZ r, r, x, ^2, 0, 0;": "one of 0, 1, x",
    "TEMP r; MOV r, ^result.color;": "cannot be read",
    "MOV ^vertex.color, 1;": "only a temporary or a result",
    "TEMP r; MOV r, ^r[0];": "not an array",
    "TEMP r; MOV r, {1, 2, 3, 4^, 5};": "expected '}'",
    "TEMP r; MOV r, ^é;": "expected a name",
    "ADDRESS a; TEMP r; MOV r, ^a;": "can only index",
    "ADDRESS a; ARL a.^y, 1.x;": "expected 'x'",
    "TEMP r; ARL ^r.x, 1.x;": "not an address register",
    "ATTRIB a = ^state.fog.color;": "expected 'vertex'",
    "ATTRIB a = vertex.^tangent;": "one of position, normal",
    "ATTRIB a = vertex.attrib[^16];": "from 0 to 15",
    "ATTRIB a = vertex.color; ATTRIB b = ^vertex.attrib[3];": "cannot use both",
    "PARAM p = state.light^.ambient;": r"'\[' after state.light",
    "PARAM p = state.^depth.range;": "one of",
    "PARAM p = state.matrix.mvp^;": "only an array",
    "PARAM p = program.env[0^..1];": "expected ']'",
    "PARAM p = program.env[^1024];": "from 0 to 1023",
    f"PARAM p = program.env[^{'9' * 5000}];": "from 0 to 1023",
    "PARAM p[] = {program.env[3..^2]};": "from 3 to",
    "PARAM p[] = {state.light[0^..1].half};": "expected ']'",
    "PARAM p[^3] = {state.matrix.mvp};": "the size is 3, but the list has 4",
    "PARAM p[] = {1, 2}; MOV result.color, p[^2];": "from 0 to 1",
    "PARAM p[] = {1, 2}; MOV result.color, p^;": r"expected '\['",
    f"PARAM p[] = {{{'program.env[0..1023], ' * 4}^1}};": "at most 4096",
    "ADDRESS a; PARAM p[] = {program.env[1]}; PARAM q[] = {program.env[0..1]};"
    "ADD result.color, p[a.x], ^q[a.x - 1];": "entry 1 of 'q' is bound twice",
    "OPTION ^NV_vertex_program2;": "one of ARB_position_invariant",
    "TEMP r; ^OPTION ARB_position_invariant;": "options come ahead",
    "OPTION ARB_position_invariant; MOV ^result.position, 1;": "there is no result.position",
}
FRAGMENT_FAULTS = {
    "^ADDRESS a;": "an instruction of fragment programs",
    "^KIL_SAT 1;": "an instruction of fragment programs",
    "TEMP ^TEX_SAT;": "reserved word",
    "TEMP r; MOV r.^xg, r;": "write mask",
    "TEMP r; SWZ r, r, x, 0, ^b, 1;": "cannot mix",
    "MOV ^result.color[0], 1;": "needs OPTION ARB_draw_buffers",
    "TEMP r; TEX r, r, texture, ^SHADOW2D;": "needs OPTION ARB_fragment_program_shadow",
    "TEMP r; TEX r, r, texture[^32], 2D;": "from 0 to 31",
    "TEMP r; TEX r, r, texture, 2D; TEX r, r, texture[0], ^3D;": "already sampled as 2D",
    "OPTION ARB_fog_exp; OPTION ^ARB_fog_linear;": "exclude each other",
}


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [("vp", *each) for each in VERTEX_FAULTS.items()]
    + [("fp", *each) for each in FRAGMENT_FAULTS.items()],
    ids=lambda value: value[:40],
)
def test_a_fault_is_pointed_at(kind, text, message):
    source = f"!!ARB{kind}1.0\r\n# A comment.\r{text.replace('^', '')}\nEND"
    with pytest.raises(InputError, match=f"^line 3, column {text.index('^') + 1}: .*{message}"):
        compile_arb(source.encode())


def test_a_program_cut_short_anywhere_is_refused():
    for length in range(len(PROGRAM) - 1):
        with pytest.raises(InputError, match=r"^line \d+, column \d+: "):
            compile_arb(PROGRAM[:length].encode())


@pytest.mark.parametrize(
    "text",
    [
        "",
        "TEMP texture, fragment, TEX, color, x, $1; MOV color.x, x.x;",
        "MOV result . color . back . x , vertex . texcoord [ 01 ] . w ;",
        "PARAM big = 1e999; MOV result.position, big;",
        "ADDRESS a; PARAM p[] = {1, 1, state.matrix.texture}; ADD result.color, p[a.x], p[a.x+99];",
    ],
)
def test_oddities_that_are_allowed(text):
    judges.validate(compile_arb(f"!!ARBvp1.0 {text} END what follows \0".encode()), "vulkan1.0")


@pytest.mark.parametrize(
    "saved",
    [
        PROGRAM.replace("\n", "\r\n").encode(),
        PROGRAM.replace("\n", "\r").encode(),
        codecs.BOM_UTF8 + PROGRAM.rstrip().encode(),
        PROGRAM.replace("Passes", "Pässes").encode("latin-1"),
    ],
)
def test_the_header_tells_however_a_file_is_saved(tmp_path, saved):
    path = tmp_path / "program.frag"
    path.write_bytes(saved)
    assert shadir.load(path).to_spirv() == shadir.load(compile_arb(PROGRAM.encode())).to_spirv()


@pytest.mark.parametrize(
    ("saved", "stage", "message"),
    [
        (PROGRAM.encode("utf-16"), None, "UTF-16"),
        (b"\n" + PROGRAM.encode(), None, "line 1, column 1: expected !!ARBvp1.0 or !!ARBfp1.0"),
        (PROGRAM.replace("1.0", "2.0").encode(), None, "found '!!ARBvp2.0'"),
        (PROGRAM.encode(), "frag", "not a program for the stage frag"),
    ],
)
def test_files_that_will_not_do(tmp_path, saved, stage, message):
    (tmp_path / "a.vp").write_bytes(saved)
    with pytest.raises(InputError, match=f"a.vp: .*{message}"):
        shadir.load(tmp_path / "a.vp", stage=stage)


def test_the_command_takes_files_and_folders(tmp_path):
    source = tmp_path / "in" / "a.vp"
    source.parent.mkdir()
    source.write_text(PROGRAM)
    assert command("opt", source, "-o", tmp_path / "a.spv").returncode == 0
    judges.validate((tmp_path / "a.spv").read_bytes(), "vulkan1.0")
    assert command("opt", source.parent, "-o", tmp_path / "out").returncode == 0
    assert (tmp_path / "out" / "a.vp.spv").read_bytes() == (tmp_path / "a.spv").read_bytes()
    assert command("opt", source, "-o", source).returncode != 0
    assert source.read_text() == PROGRAM
