"""Put random programs through random passes, and report each fault with a reduced case.

    python tools/random_programs.py --count 100000

A seed decides the program, its input and its passes. The exit status is 1 if any shows a fault.
"""

import argparse
import subprocess
import sys
import time
from contextlib import closing
from functools import partial

from shadir.batch.parallel import run_all
from shadir.formats.text.printer import print_shader
from shadir.ir.limits import compiling
from shadir.run.engines import VECTOR_BITS
from shadir.verify.programs.fuzzing import FuzzCase, Transformation, random_transformation
from shadir.verify.programs.program import random_shader
from shadir.verify.programs.random_source import RandomSource

# A program takes about as long as optimising this many bytes of SPIR-V.
WEIGHT = 20_000


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Test the passes on random programs.")
    add = parser.add_argument
    add("--count", type=int, default=1000, help="how many programs (default: 1000)")
    add("--first", type=int, default=0, metavar="SEED", help="the first seed (default: 0)")
    add("--size", type=int, default=12, help="statements to a program (default: 12)")
    add("--passes", help="always these, or -O or -Os, as in --passes=-Os")
    add("--native", action="store_true", help="test the native engine, at each width in turn")
    add("--gpu-host", action="store_true", help="test the code for GPUs, in the host runtime")
    add("--spirv-val", type=int, metavar="N", help="have spirv-val judge every Nth result")
    add("--debug", action="store_true", help="audit each pass as `shadir opt --debug` does")
    add("--reduce", type=int, default=3, metavar="N", help="faults to reduce (default: 3)")
    add("-j", "--jobs", type=int, help="processes (default: one a core)")
    return parser.parse_args()


def set_up(arguments: argparse.Namespace, seed: int) -> tuple[FuzzCase, Transformation]:
    rng = RandomSource.seeded(seed)
    case = FuzzCase(random_shader(rng, arguments.size), seed)
    if arguments.gpu_host:
        return case, Transformation(arguments.passes or "", per_thread=True)
    if arguments.native:
        bits = VECTOR_BITS[seed % len(VECTOR_BITS)]
        return case, Transformation(arguments.passes or "", native_bits=bits)
    return case, random_transformation(rng) if arguments.passes is None else Transformation(
        arguments.passes
    )


def find_fault(arguments: argparse.Namespace, seed: int) -> str:
    with compiling():
        case, transformation = set_up(arguments, seed)
        if case.reference.faults:
            return f"the program itself is at fault: {case.reference.faults[0]}"
        fault = case.fault(transformation, arguments.debug)
        if fault is None and arguments.spirv_val and seed % arguments.spirv_val == 0:
            module = transformation.write(transformation.apply(case.shader))
            fault = spirv_val(module) if module else None
        return f"{transformation}: {fault}" if fault else ""


def spirv_val(module: bytes) -> str | None:
    command = ["spirv-val", "--target-env", "vulkan1.2", "-"]
    done = subprocess.run(command, input=module, capture_output=True, check=False)
    return f"spirv-val: {done.stderr.decode()}" if done.returncode else None


def show_reduced(arguments: argparse.Namespace, seed: int) -> None:
    with compiling():
        case, transformation = set_up(arguments, seed)
        if case.fault(transformation) is not None:
            case, transformation = case.reduced(transformation)
            print(f"// seed {seed}, reduced: {transformation}: {case.fault(transformation)}")
            print(print_shader(case.shader), flush=True)


def main() -> int:
    arguments, start = parse_arguments(), time.perf_counter()
    seeds = range(arguments.first, arguments.first + arguments.count)
    work, faults = partial(find_fault, arguments), 0
    with closing(run_all(work, seeds, [WEIGHT] * len(seeds), arguments.jobs)) as results:
        for index, fault in results:
            if fault != "":
                faults += 1
                print(f"seed {seeds[index]}: {fault}", flush=True)
                if isinstance(fault, str) and faults <= arguments.reduce:
                    show_reduced(arguments, seeds[index])
    print(f"{len(seeds):,} programs in {time.perf_counter() - start:.0f} s: {faults:,} at fault")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
