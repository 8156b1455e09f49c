"""Counts the variables that a debugger can still show after `-O`, for shadir and for spirv-opt.

python benchmarks/debug_values.py FOLDER

The folder holds modules from `glslang -gVS`. A local variable counts if it has a `DebugDeclare`, or
a `DebugValue` that is not undefined. A module that either tool refuses is left out for both.
"""

import argparse
import subprocess
from array import array
from collections import Counter
from pathlib import Path

import shadir
from shadir.grammar import spv

_HEADER_WORDS = 5
# A variable's name and line.
Local = tuple[bytes, int]


def locals_of(data: bytes) -> tuple[set[Local], set[Local]]:
    """All local variables, and those with a value. It reads the words, so as to trust no reader."""
    words, at = array("I", data), _HEADER_WORDS
    strings: dict[int, bytes] = {}
    numbers: dict[int, int] = {}
    variables: dict[int, Local] = {}
    debug_sets, undefined, described = set(), set(), set()
    while at < len(words):
        opcode, end = words[at] & 0xFFFF, at + (words[at] >> 16)
        operands, at = words[at + 1 : end], end
        if opcode == spv.Op.String:
            strings[operands[0]] = operands[1:].tobytes()
        elif opcode == spv.Op.ExtInstImport and b".Shader.DebugInfo." in operands.tobytes():
            debug_sets.add(operands[0])
        elif opcode == spv.Op.Constant:
            numbers[operands[1]] = operands[2]
        elif opcode == spv.Op.Undef:
            undefined.add(operands[1])
        elif opcode == spv.Op.ExtInst and operands[2] in debug_sets:
            number, ids = operands[3], operands[4:]
            is_note = number in (spv.DebugInfo.DebugDeclare, spv.DebugInfo.DebugValue)
            if number == spv.DebugInfo.DebugLocalVariable:
                variables[operands[1]] = strings[ids[0]], numbers[ids[3]]
            elif is_note and ids[1] not in undefined:
                described.add(ids[0])
    return set(variables.values()), {variables[id] for id in described if id in variables}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    totals: Counter[str] = Counter()
    for path in sorted(parser.parse_args().folder.rglob("*.spv")):
        source = path.read_bytes()
        peer = subprocess.run(
            ["spirv-opt", "-O", path, "-o", "-"], capture_output=True, check=False
        )
        try:
            ours = shadir.optimize(source)
        except shadir.Error:
            ours = b""
        if peer.returncode or not ours:
            totals["modules left out"] += 1
            continue
        variables, _ = locals_of(source)
        totals["modules"] += 1
        totals["variables"] += len(variables)
        totals["with a value after spirv-opt"] += len(variables & locals_of(peer.stdout)[1])
        totals["with a value after shadir"] += len(variables & locals_of(ours)[1])
    for name, count in totals.items():
        print(f"{count:7,}  {name}")


if __name__ == "__main__":
    main()
