"""For each parser: its seeds, its mutations, and what must hold of whatever it is given."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

import mutations
import seeds

from shadir.errors import InputError, UnsupportedError, WriteError
from shadir.formats.binary import container
from shadir.formats.binary.reader import read_binary
from shadir.formats.binary.writer import write_binary
from shadir.formats.spirv.reader import read_spirv
from shadir.formats.spirv.writer import write_spirv
from shadir.formats.text.parser import parse_shader
from shadir.formats.text.printer import print_shader
from shadir.grammar import spv
from shadir.ir import ops
from shadir.ir.limits import compiling
from shadir.ir.op import PASS_THROUGH
from shadir.ir.shader import Shader
from shadir.ir.validate.shader import validate
from shadir.passes.pipelines import pipeline
from shadir.sources.arb import compile_arb

_TYPED_OPCODES = {op.opcode for op in ops.ALL} | {*range(spv.Op.ConstantTrue, spv.Op.ConstantNull)}


@dataclass
class Form:
    """`file` makes a whole file of what is fuzzed, and `read` takes that."""

    package: str
    suffix: str
    seeds: Callable[[], list[bytes]]
    mutate: Callable[[bytes, Random, bytes], bytes]
    read: Callable[[bytes], Shader]
    file: Callable[[bytes], bytes] = bytes

    def exercise(self, data: bytes) -> bool:
        """Say whether the input was accepted. Any exception is a finding."""
        with compiling():
            try:
                shader = self.read(self.file(data))
            except (InputError, UnsupportedError) as error:
                assert "\n" not in str(error), "a message of several lines"
                return False
            validate(shader)
            # The input chooses, so that a finding can be repeated.
            choice = sum(data) % 8
            if choice >= 2:
                try:
                    pipeline(choice % 2 == 0, False, choice == 2).run(shader)
                except WriteError:  # `legalize` refuses what could not be written.
                    return True
                validate(shader)
            if choice in (0, 3):
                print_shader(shader).encode()
                write_binary(shader)
            try:
                module = write_spirv(shader)
            except WriteError:
                return True
            if self.read is read_spirv or _is_checked_whole(shader):
                _read_back(module)
            return True


def _is_checked_whole(shader: Shader) -> bool:
    """IR may leave out the entry point, and pass through an op whose types the reader checks."""
    held = [*shader.declarations, *(x for each in shader.functions for x in each.instructions())]
    passed = {each.op.opcode for each in held if each.op.traits & PASS_THROUGH}
    is_whole = bool(shader.entry_points) or spv.Capability.Linkage in shader.capabilities
    return is_whole and passed.isdisjoint(_TYPED_OPCODES)


def _read_back(module: bytes) -> None:
    try:
        read_spirv(module)
    except UnsupportedError:
        return


def _read_arb(data: bytes) -> Shader:
    module = compile_arb(data)
    try:
        return read_spirv(module)
    except (InputError, UnsupportedError) as error:
        raise AssertionError("a program became SPIR-V that is refused") from error


FORMS = {
    "spirv": Form(
        "shadir.formats.spirv.reader",
        ".spv",
        seeds.spirv,
        lambda data, dice, other: mutations.instructions(data, dice),
        read_spirv,
    ),
    "text": Form(
        "shadir.formats.text",
        ".sir",
        seeds.text,
        mutations.tokens,
        lambda data: parse_shader(data.decode(errors="replace")),
    ),
    # The checksum would stop nearly every change, so the body is fuzzed and then sealed.
    "binary": Form(
        "shadir.formats.binary",
        ".sirb",
        lambda: [container.check_header(each) for each in seeds.binary()],
        lambda data, dice, other: mutations.numbers(data, dice),
        read_binary,
        container.add_header,
    ),
    "arb": Form("shadir.sources.arb", ".arb", seeds.arb, mutations.tokens, _read_arb),
}
