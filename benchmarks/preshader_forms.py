"""Compares the three forms of each preshader in a folder that `shadir opt --preshader` wrote.

    python benchmarks/preshader_forms.py FOLDER [--every N]

The C must compile without a warning, as C and as C++, under each of gcc and clang that is there.
It and the compute shader, on the Vulkan driver, are then compared with the Python call on seeded
inputs. As in `shadir check`, a difference past the tolerance is excused only if the result is
undefined, or if rounding each step a little otherwise moves it about as far.
"""

import argparse
import ctypes
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import shadir
from shadir.analysis.preshaders import find_preshader
from shadir.batch.c_header import CHeader
from shadir.report.blocks import BlockReport
from shadir.run.inputs import Inputs
from shadir.run.interpreter.engine import Interpreter
from shadir.run.interpreter.options import Options
from shadir.verify.check.mismatches import TOLERANCES, WIDENING
from shadir.verify.check.perturbation import MAX_ULPS

WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
HOST = """#include "all.h"
int fill(const char *name, void *block, const shadir_buffer *buffers, size_t count)
{
    return all_find_preshader(name)->fill(block, buffers, count);
}
"""
ROUNDS, RERUNS = 4, 16


class Buffer(ctypes.Structure):
    _fields_ = (
        *[(name, ctypes.c_int) for name in ("set", "binding")],
        ("data", ctypes.c_char_p),
        ("size", ctypes.c_size_t),
    )


def build_library(modules: dict[str, bytes], folder: Path) -> ctypes.CDLL:
    CHeader(str(folder / "all.h")).write_preshaders(modules.items())
    (folder / "host.c").write_text(HOST)
    for compiler in filter(shutil.which, ["gcc", "clang", "clang-15"]):
        for language in (["-xc", "-std=c99"], ["-xc++", "-std=c++11"]):
            command = [compiler, *language, *WARNINGS, "-fsyntax-only", "host.c"]
            subprocess.run(command, cwd=folder, check=True)
        print(f"{compiler} has no warning")
    command = ["cc", "-O1", *WARNINGS, "-shared", "-fPIC", "host.c", "-lm", "-o", "host.so"]
    subprocess.run(command, cwd=folder, check=True)
    return ctypes.CDLL(str(folder / "host.so"))


def random_bytes(block: BlockReport, dice: np.random.Generator) -> bytes:
    """Floats from 0.1 to 2, and small integers."""
    size = block.dtype.itemsize
    data = np.zeros(size, np.uint8)
    data[: size // 4 * 4].view(np.float32)[:] = dice.uniform(0.1, 2, size // 4)

    def fill(view: np.ndarray) -> None:
        for field in view.dtype.names or ():
            fill(view[field])
        if view.dtype.kind in "iu":
            view[...] = dice.integers(0, 4, view.shape)

    fill(data.view(block.dtype))
    return data.tobytes()


def spread(compute: shadir.Module, buffers: dict, place: tuple, wanted: np.ndarray) -> np.ndarray:
    """How far other roundings move each word. One that is undefined may be anything."""
    interpreter, dice = (
        Interpreter(compute.ir, compute.ir.entry_points[0]),
        np.random.default_rng(1),
    )

    def perturb(instr: object, values: np.ndarray) -> np.ndarray:
        units = dice.integers(-MAX_ULPS, MAX_ULPS + 1, values.shape)
        return (values * (1 + units * 2.0**-23)).astype(values.dtype)

    farthest = np.zeros(len(wanted))
    for _ in range(RERUNS):
        inputs = Inputs(buffers={(*k, 0): np.frombuffer(v, np.uint8) for k, v in buffers.items()})
        inputs.buffers[*place, 0] = np.zeros(wanted.nbytes, np.uint8)
        seen = interpreter.run(inputs, Options(lenient=True, perturb=perturb))
        block = seen.buffers[*place, 0]
        moved = np.where(block.undefined[::4], np.inf, block.values.view(np.float32))
        farthest = np.fmax(farthest, np.abs(moved - wanted.astype(float)))
    return farthest


def compare(name: str, module: shadir.Module, library: ctypes.CDLL, counts: Counter) -> None:
    preshader, reflection = module.preshader(), module.reflect()
    place, compute = (preshader.set, preshader.binding), shadir.load(preshader.to_spirv())
    program = shadir.run.prepare(compute, engine="vulkan")
    blocks = {(each.set, each.binding): each.block for each in reflection.bindings if each.block}
    for each in reflection.push_constants:
        blocks[-1, 0] = each.block
    keys = [(-1, 0) if x.set is None else (x.set, x.binding) for x in reflection.preshader.inputs]
    for seed in range(ROUNDS):
        dice = np.random.default_rng(seed)
        buffers = {key: random_bytes(blocks[key], dice) for key in keys}
        bound, push = {key: buffers[key] for key in keys if key[0] >= 0}, buffers.get((-1, 0))
        wanted = np.frombuffer(preshader(bound, push=push), np.float32)
        found = {form: np.zeros_like(wanted) for form in ("C", "compute")}
        listed = (Buffer * len(buffers))(*[(*k, data, len(data)) for k, data in buffers.items()])
        target = found["C"].ctypes.data_as(ctypes.c_void_p)
        assert library.fill(name.encode(), target, listed, ctypes.c_size_t(len(listed)))
        program.dispatch(1, bound | {place: found["compute"].view(np.uint32)}, push=push)
        for form, block in found.items():
            verdict = judge(wanted, block, lambda: spread(compute, buffers, place, wanted))  # noqa: B023
            counts[form, verdict] += 1
            if verdict == "DIFFERENT":
                print(f"{name}: the {form} form differs with seed {seed}")


def judge(wanted: np.ndarray, found: np.ndarray, find_spread) -> str:
    """A result that is not finite is undefined in the source. An integer looks like a denormal."""
    differs = (wanted.view(np.uint32) != found.view(np.uint32)) & np.isfinite(wanted)
    if not differs.any():
        return "bit for bit"
    absolute, relative = TOLERANCES[4]
    distance = np.abs(found - wanted.astype(float))
    is_integer = (distance > 0) & (distance < 2.0**-126)
    differs &= is_integer | ~(distance <= absolute + relative * np.abs(wanted))
    if not differs.any():
        return "within the tolerance"
    reach = WIDENING * find_spread()
    is_excused = ((distance <= reach) | np.isinf(reach))[differs].all()
    return "undefined, or within other roundings" if is_excused else "DIFFERENT"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth module")
    args = parser.parse_args()
    paths = {path.relative_to(args.folder).as_posix(): path for path in args.folder.rglob("*.spv")}
    found = {name: shadir.load(paths[name]) for name in sorted(paths)[:: args.every]}
    modules = {name: each for name, each in found.items() if find_preshader(each.ir)}
    print(f"{len(modules)} of {len(found)} modules have a preshader")
    counts = Counter()
    with tempfile.TemporaryDirectory() as scratch, np.errstate(all="ignore"):
        library = build_library({name: paths[name].read_bytes() for name in modules}, Path(scratch))
        for name, module in modules.items():
            compare(name, module, library, counts)
    for (form, verdict), count in sorted(counts.items()):
        print(f"{form}: {count} blocks {verdict}")
    sys.exit(any(verdict == "DIFFERENT" for _, verdict in counts))


if __name__ == "__main__":
    main()
