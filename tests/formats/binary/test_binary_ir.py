import random
import struct
from pathlib import Path

import pytest
from support import example, judges
from support.command import shadir
from support.ir import parse

from shadir import InputError, Module, WriteError, load, optimize
from shadir.formats.binary import container
from shadir.ir.limits import MAX_NESTING

HERE = Path(__file__).parent
# Stored files must open for ever: change nothing in these, and add a pair for each new version.
TEXT = (HERE / "version-1.sir").read_text(encoding="utf-8")
STORED = (HERE / "version-1.sirb").read_bytes()
BODY = container.check_header(STORED)


def test_files_of_version_1_open():
    assert str(load(HERE / "version-1.sirb")) == TEXT
    assert str(load(HERE / "version-1.sir")) == TEXT


def test_the_present_version_is_written_as_it_was_stored():
    stored = (HERE / f"version-{container.VERSION}.sirb").read_bytes()
    assert load(stored).to_sirb() == stored


@pytest.mark.parametrize("passes", ["", None, "lower-vars-to-ssa,lower-io,lower-locals-to-regs"])
def test_any_stage_comes_back(passes):
    source = example.SOURCE.read_text(encoding="utf-8")
    module = load(judges.compile_glsl(source, "frag", flags=["-gVS"]))
    module.optimize(passes=passes)
    assert str(load(module.to_sirb())) == str(module)


def test_any_name_survives():
    module = Module(parse(r'func @"é\udc80😀"() {}'))
    assert load(module.to_sirb()).ir.functions[0].name == "é\udc80😀"


def test_the_deepest_nest_comes_back():
    nest = "if %c {\n" * MAX_NESTING + "}\n" * MAX_NESTING
    module = Module(parse(f"func @f(%c: bool) {{\n{nest}}}"))
    assert load(module.to_sirb()).to_sirb() == module.to_sirb()


def test_the_command_writes_it_by_name_and_knows_it_by_content(tmp_path):
    (tmp_path / "in").mkdir()
    assert shadir("opt", example.PATH, "-o", tmp_path / "a.sirb", "--check").returncode == 0
    (tmp_path / "a.sirb").rename(tmp_path / "in" / "a.dat")
    assert shadir("opt", tmp_path / "in", "-o", tmp_path / "out", "--passes", "").returncode == 0
    assert (tmp_path / "out" / "a.dat.spv").read_bytes() == optimize(example.MODULE)
    done = shadir("opt", tmp_path / "in" / "a.dat", "-o", tmp_path / "in" / "a.dat")
    assert "would replace its source" in done.stderr


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"func @f() {}", "does not start with the magic number"),
        (STORED[:10], "cut short within its header"),
        (STORED[:-3], "cut short by 3 bytes"),
        (STORED + b"\n\n", "followed by 2 stray bytes"),
        (STORED.replace(b"\r\n", b"\n"), "copied as text"),
        (STORED[:-1] + b"\x55", "checksum does not match"),
        (STORED[:8] + struct.pack("<I", 2) + STORED[12:], "version 2, .* a newer shadir"),
        (container.add_header(b""), "ends early"),
        (container.add_header(BODY + b"\0"), "more after the last function"),
        (container.add_header(b"\xff\xff\xff\xff\x0f"), "count is larger than what is left"),
        (container.add_header(b"\xff" * 99), "number is too long"),
        (container.add_header(BODY.replace(b"fmul", b"fmug")), "the op 'fmug'; a newer shadir"),
        (container.add_header(BODY.replace(b"fmul", b"imul")), "malformed: imul: "),
        (
            container.add_header(BODY.replace(b"DebugInfo", b"DebugInf_")),
            "no set of debug information",
        ),
        (container.add_header(BODY.replace(b"main", b"ma\0n")), "cannot hold a zero byte"),
        (container.add_header(BODY.replace(b"main", b"m\xed\xa0\x80")), "not UTF-8"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_bad_files(tmp_path, data, message):
    (tmp_path / "a.sirb").write_bytes(data)
    with pytest.raises(InputError, match=message):
        load(tmp_path / "a.sirb")


def test_a_good_checksum_on_a_changed_body_gives_an_error_or_a_sound_shader():
    dice, refused = random.Random(1), 0
    for _ in range(200):
        body = bytearray(BODY)
        body[dice.randrange(len(body))] = dice.choice([0, 1, 2, 5, 17, 21, 40, 128, 255])
        try:
            module = load(container.add_header(bytes(body)))
        except InputError:
            refused += 1
            continue
        assert str(load(module.to_sirb())) == str(module)
        try:
            module.to_spirv()
        except WriteError:
            continue
    assert 50 < refused < 200
