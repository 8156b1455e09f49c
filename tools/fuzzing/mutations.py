"""Changes that know enough of a form to get past its first checks."""

import re
import struct
from random import Random

from shadir.formats.spirv.encodings import HEADER_WORDS
from shadir.grammar import names, spv
from shadir.ir import ops

OPCODES = sorted(names(spv.Op))
COMMON_OPCODES = [opcode for opcode in OPCODES if opcode <= spv.Op.PtrDiff]
EDGES = [0, 1, 2, 3, 4, 5, 8, 16, 17, 32, 64, 255, 65535, 1 << 30, (1 << 31) - 1, 1 << 31]
EDGES += [(1 << 32) - 1]
OP_NAMES = [op.name.encode() for op in ops.ALL]
TOKEN = re.compile(rb'"[^"\n]*"|[%@$^#-]?[\w.]+|\s+|.', re.DOTALL)


def damage(data: bytes, dice: Random) -> bytes:
    """As a disk, a transfer or a careless tool would."""
    at, length = dice.randrange(len(data)), dice.choice([1, 4, 4, 8, 16, 64])
    if length > 1:
        at -= at % 4
    match dice.randrange(8):
        case 0:
            return data[:at]
        case 1:
            return data[:at] + data[at + length :]
        case 2:
            return data[:at] + data[at : at + length] + data[at:]
        case 3:
            return data[:at] + bytes(length) + data[at + length :]
        case 4:
            return data[:at] + dice.randbytes(length) + data[at + length :]
    return data[:at] + bytes([data[at] ^ 1 << dice.randrange(8)]) + data[at + 1 :]


def instructions(data: bytes, dice: Random) -> bytes:
    """Change one instruction of SPIR-V, and keep the word counts right."""
    words = struct.unpack_from(f"<{len(data) // 4}I", data)
    code, at = [], HEADER_WORDS
    while at < len(words):
        count = max(words[at] >> 16, 1)
        code.append([words[at] & 0xFFFF, *words[at + 1 : at + count]])
        at += count
    if not code:
        return data
    # Names are many, and change little.
    places = [index for index, each in enumerate(code) if each[0] != spv.Op.Name] or [0]
    _change_instruction(code, dice.choice(places), min(words[3], 1 << 16), dice)
    changed = [*words[:HEADER_WORDS]]
    for opcode, *operands in code:
        changed += [(len(operands) + 1 & 0xFFFF) << 16 | opcode, *operands]
    return struct.pack(f"<{len(changed)}I", *changed)


def _change_instruction(code: list[list[int]], at: int, bound: int, dice: Random) -> None:
    instruction = code[at]
    index = dice.randrange(1, len(instruction)) if len(instruction) > 1 else 1
    old = instruction[index] if index < len(instruction) else 0
    match dice.randrange(14):
        case 0:
            del code[at]
        case 1:
            code.insert(dice.randrange(len(code)), list(instruction))
        case 2:
            code.insert(max(at + dice.randint(-6, 6), 0), code.pop(at))
        case 3:
            instruction[0] = dice.choice(dice.choice([OPCODES, COMMON_OPCODES, COMMON_OPCODES]))
        case 4:
            instruction[0] = instruction[0] + dice.randint(-4, 4) & 0xFFFF
        case 5:
            del instruction[index:]
        case 6:
            instruction.append(dice.randint(0, bound))
        case 7:
            instruction[index : index + 1] = [dice.choice(EDGES)]
        case 8 | 9:
            instruction[index : index + 1] = [old + dice.randint(-4, 4) & 0xFFFFFFFF]
        case 10:
            instruction[index : index + 1] = [dice.randint(0, bound)]
        case _:
            like = [each for each in code if each[0] == instruction[0]]
            instruction[index : index + 1] = dice.choice(like)[index : index + 1]


def tokens(data: bytes, dice: Random, other: bytes) -> bytes:
    """Change a token or a line of a text, drawing on itself and on another."""
    pieces = data.splitlines(True) if dice.randrange(4) == 0 else TOKEN.findall(data)
    places = [index for index, each in enumerate(pieces) if each.strip()]
    if not places:
        return other
    at = dice.choice(places)
    piece, source = pieces[at], dice.choice([data, data, other])
    supply = source.splitlines(True) if piece.endswith(b"\n") else TOKEN.findall(source)
    match dice.randrange(8):
        case 0:
            del pieces[at]
        case 1:
            pieces.insert(at, dice.choice(supply))
        case 2:
            pieces.insert(dice.choice(places), pieces.pop(at))
        case 3 if piece.lstrip(b"#-").isdigit():
            pieces[at] = piece.rstrip(b"0123456789") + b"%d" % dice.choice(EDGES)
        case 3 | 4 if piece in OP_NAMES:
            pieces[at] = dice.choice(OP_NAMES)
        case _:
            pieces[at] = dice.choice([x for x in supply if _kind(x) == _kind(piece)] or supply)
    return b"".join(pieces)


def _kind(token: bytes) -> bytes:
    first = token[:1]
    return (
        b"0" if first.isdigit() else b"a" if first.islower() else b"A" if first.isupper() else first
    )


def numbers(body: bytes, dice: Random) -> bytes:
    """Change one small number in the body of binary IR, and keep the others in their places."""
    if not body:
        return body
    at = dice.randrange(len(body))
    new = dice.choice([body[at] + dice.randint(-3, 3), dice.randrange(24), dice.choice(body)])
    return body[:at] + bytes([new & 0x7F | body[at] & 0x80]) + body[at + 1 :]
