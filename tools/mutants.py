"""Make one-instruction mutants of the modules in a folder, to measure what a checker notices.

    python tools/mutants.py MODULES OUT --count 300
    shadir check OUT/original OUT/mutant -v

Each pair has the same name in the two folders, and OUT/mutants.tsv says what was changed. A mutant
that `-O` makes the same as its original changes no live code, and is drawn again. Others may still
be equivalent. The seed decides everything.
"""

import argparse
import random
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import shadir
from shadir.formats.spirv.reader import read_spirv
from shadir.formats.spirv.writer import write_spirv
from shadir.ir import ops, types
from shadir.ir.instructions import Instr
from shadir.ir.limits import compiling
from shadir.ir.op import COMMUTES, COMPONENTWISE
from shadir.ir.shader import Shader
from shadir.ir.values import Constant

ATTEMPTS = 20
# Each op may become the other of its pair.
PAIRS = """
    iadd:isub imul:iadd udiv:umod sdiv:smod umin:umax smin:smax iand:ior ixor:ior shl:ushr sshr:shl
    fadd:fsub fmul:fadd fdiv:fmul fmin:fmax nmin:nmax floor:ceil sin:cos exp:exp2 log:log2
    sqrt:rsqrt fabs:fneg and:or ieq:ine ult:uge ule:ugt slt:sge sle:sgt feq:fune flt:fge fle:fgt
"""
SWAPS: dict[str, list[str]] = {}
for pair in PAIRS.split():
    for old, new in (pair.split(":"), pair.split(":")[::-1]):
        SWAPS.setdefault(old, []).append(new)

Mutation = tuple[str, Callable[[], object]]


def mutations(shader: Shader, instr: Instr) -> Iterator[Mutation]:
    """The ways to change an instruction that keep the module valid."""
    op, operands = instr.op, instr.operands
    has_one_type = all(each.type is instr.type for each in operands)
    for name in SWAPS.get(op.name, []):
        if name not in ("udiv", "umod") or has_one_type:
            yield f"becomes {name}", partial(setattr, instr, "op", ops.BY_NAME[name])
    if op is ops.SELECT:
        yield "swaps its arms", partial(instr.set_operands, [operands[0], operands[2], operands[1]])
    if not op.traits & COMPONENTWISE and op not in (ops.DOT, ops.SCALE):
        return
    if len(operands) == 2 and has_one_type and not op.traits & COMMUTES:
        yield "swaps its operands", partial(instr.set_operands, operands[::-1])
    for index, operand in enumerate(operands):
        if operand.type.scalar_kind == types.FLOAT_KIND:
            yield f"negates operand {index}", partial(negate, instr, index)
        elif isinstance(operand, Constant) and operand.type.kind == types.INT_KIND:
            next_one = shader.constants.integer(operand.type, operand.bits + 1)
            yield f"adds 1 to constant operand {index}", partial(instr.set_operand, index, next_one)


def negate(instr: Instr, index: int) -> None:
    operand = instr.operands[index]
    negated = Instr(ops.FNEG, operand.type, [operand])
    instr.block.insert(negated, instr)
    instr.set_operand(index, negated)


def mutate(module: bytes, rng: random.Random) -> tuple[bytes, str] | None:
    """A mutant and what was done to it, if the module has an instruction to change."""
    with compiling():
        shader = read_spirv(module)
        sites = [
            (number, instr, found)
            for number, instr in enumerate(shader.instructions())
            if (found := list(mutations(shader, instr)))
        ]
        if not sites:
            return None
        number, instr, found = rng.choice(sites)
        what, apply = rng.choice(found)
        text = f"{instr.block.function.name}: instruction {number}, {instr.op.name}, {what}"
        apply()
        return write_spirv(shader), text


def live_mutant(module: bytes, rng: random.Random) -> tuple[bytes, str] | None:
    # Writing a module may move its blocks, which is no change of live code.
    with compiling():
        rewritten = write_spirv(read_spirv(module))
    optimised = shadir.optimize(rewritten, strip=True)
    for _ in range(ATTEMPTS):
        mutant = mutate(module, rng)
        if mutant is None or shadir.optimize(mutant[0], strip=True) != optimised:
            return mutant
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description="Make one-instruction mutants of modules.")
    parser.add_argument("modules", type=Path, help="a folder of .spv files")
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--count", type=int, default=300, help="how many (default: 300)")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    paths, rng = sorted(arguments.modules.rglob("*.spv")), random.Random(arguments.seed)
    if arguments.out.exists():
        parser.error(f"{arguments.out} exists already")
    for side in ("original", "mutant"):
        (arguments.out / side).mkdir(parents=True)
    rows: list[str] = []
    while paths and len(rows) < arguments.count:
        path = rng.choice(paths)
        module = path.read_bytes()
        try:
            mutant = live_mutant(module, rng)
        except shadir.Error:
            mutant = None
        if mutant is None:
            paths.remove(path)
            continue
        name = f"{len(rows):04}-{path.name}"
        (arguments.out / "original" / name).write_bytes(module)
        (arguments.out / "mutant" / name).write_bytes(mutant[0])
        rows.append(f"{name}\t{mutant[1]}\n")
    (arguments.out / "mutants.tsv").write_text("".join(rows), encoding="utf-8")
    print(f"{len(rows):,} mutants in {arguments.out}")


if __name__ == "__main__":
    main()
