"""Put random programs through random passes, and report each fault with a reduced case.

    python tools/random_programs.py --count 100000

A seed decides the program, its input and its passes. The exit status is 1 if any shows a fault.

`--prove` tests the prover instead: it asks for a proof that the passes kept the program's meaning,
and `--wrong` first adds a pass that is wrong. A proof is at fault if testing finds a difference.

`--wgsl` runs the programs as WGSL through wgpu, every other one after `-O`.
"""

import argparse
import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing
from functools import partial

from wgsl_case import WgslCase
from wrong_passes import apply_wrong_pass

from shadir.batch.parallel import TIMEOUT, run_all
from shadir.formats.text.printer import print_shader
from shadir.formats.wgsl.refusal import NotExpressible
from shadir.ir.limits import compiling
from shadir.run.engines import VECTOR_BITS
from shadir.verify.check.modules import check
from shadir.verify.check.options import CheckOptions, FixedInputs
from shadir.verify.equivalence.proof import prove_stages
from shadir.verify.programs.fuzzing import FuzzCase, Transformation, random_transformation
from shadir.verify.programs.program import random_shader
from shadir.verify.programs.random_source import RandomSource

# A program takes about as long as optimising this many bytes of SPIR-V.
WEIGHT = 20_000
# For --prove: the effort for each proof, and the inputs that test it besides those of `check`.
STEPS, INPUTS = 300_000, 4
OUTCOMES = PROVED, DIFFERS, NOT_PROVED = "proved", "not proved and different", "not proved"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Test the passes on random programs.")
    add = parser.add_argument
    add("--count", type=int, default=1000, help="how many programs (default: 1000)")
    add("--first", type=int, default=0, metavar="SEED", help="the first seed (default: 0)")
    add("--size", type=int, default=12, help="statements to a program (default: 12)")
    add("--passes", help="always these, or -O or -Os, as in --passes=-Os")
    add("--native", action="store_true", help="test the native engine, at each width in turn")
    add("--gpu-host", action="store_true", help="test the code for GPUs, in the host runtime")
    add("--wgsl", action="store_true", help="test the WGSL writer, through wgpu on lavapipe")
    add("--prove", action="store_true", help="test the prover, and count what it proves")
    add("--wrong", action="store_true", help="with --prove, apply a wrong pass as well")
    add("--spirv-val", type=int, metavar="N", help="have spirv-val judge every Nth result")
    add("--debug", action="store_true", help="audit each pass as `shadir opt --debug` does")
    add("--reduce", type=int, default=3, metavar="N", help="faults to reduce (default: 3)")
    add("-j", "--jobs", type=int, help="processes (default: one a core)")
    arguments = parser.parse_args()
    if arguments.wrong and not arguments.prove:
        parser.error("--wrong is for --prove")
    return arguments


def set_up(arguments: argparse.Namespace, seed: int) -> tuple[FuzzCase, Transformation]:
    rng = RandomSource.seeded(seed)
    case = (WgslCase if arguments.wgsl else FuzzCase)(random_shader(rng, arguments.size), seed)
    if arguments.wgsl:
        passes = ("", "-O")[seed % 2] if arguments.passes is None else arguments.passes
        return case, Transformation(passes)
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
        if isinstance(case, WgslCase) and fault is None:
            return case.verdict
        if fault is None and arguments.spirv_val and seed % arguments.spirv_val == 0:
            module = transformation.write(transformation.apply(case.shader))
            fault = spirv_val(module) if module else None
        return f"{transformation}: {fault}" if fault else ""


def try_proof(arguments: argparse.Namespace, seed: int) -> str:
    """One of `OUTCOMES`, or else a fault."""
    with compiling():
        case, transformation = set_up(arguments, seed)
        a, what = case.shader, str(transformation)
        try:
            b = transformation.apply(a)
        except NotExpressible:
            return NOT_PROVED
        if arguments.wrong and (wrong := apply_wrong_pass(b, random.Random(seed))):
            b, what = wrong[0], f"{what}, then {wrong[1]}"
        exact = a.exact_floats
        if prove_stages(a.entry_points, b.entry_points, steps=STEPS, exact=exact).obstacle:
            return DIFFERS if case.difference(b) else NOT_PROVED
        others = [FuzzCase(a, seed + more) for more in range(1, INPUTS)]
        found = [each.difference(b) for each in (case, *others) if not each.reference.faults]
        # With more than one workgroup, these programs would race.
        fixed = FixedInputs(groups=(1,), lenient=True)
        found += check(a, b, CheckOptions(exact, fixed=fixed)).differences
        return next((f"FALSE PROOF of {what}: {each}" for each in found if each), PROVED)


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
    work = partial(try_proof if arguments.prove else find_fault, arguments)
    faults, outcomes = 0, Counter[str]()
    # A panic in wgpu ends its process, and with a timeout that is always a worker.
    timeout = TIMEOUT if arguments.wgsl else None
    with closing(run_all(work, seeds, [WEIGHT] * len(seeds), arguments.jobs, timeout)) as results:
        for index, fault in results:
            if fault in OUTCOMES or str(fault).startswith(WgslCase.HARMLESS):
                outcomes[str(fault)] += 1
            elif fault != "":
                faults += 1
                print(f"seed {seeds[index]}: {fault}", flush=True)
                if isinstance(fault, str) and faults <= arguments.reduce and not arguments.prove:
                    show_reduced(arguments, seeds[index])
    print(f"{len(seeds):,} programs in {time.perf_counter() - start:.0f} s: {faults:,} at fault")
    for outcome, count in outcomes.most_common():
        print(f"  {count:,} {outcome}")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
