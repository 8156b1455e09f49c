"""The native engine beside lavapipe and PoCL, on the same kernels and as many threads.

    python benchmarks/native.py [NAME ...] [--threads N] [--cpu]

It needs the extras `native` and `vulkan`, glslang and lavapipe; and for OpenCL C, pyopencl, PoCL,
clang and llvm-spirv. Each contender has a process of its own, and no cache of compiled code.
Lavapipe runs at 256 and at 512 bits, and its better time counts. The exit status is 1 if a result
is outside its tolerance.
"""

import argparse
import ctypes
import multiprocessing
import os
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from statistics import geometric_mean

import numpy as np
from workloads import OPENCL_TWINS, WORKLOADS, Outcome, Time, Workload, best, timed

import shadir
import shadir.passes
import shadir.run
from shadir.codegen.cpu.target import find_target
from shadir.run.native.jit import JitFunction
from shadir.run.native.workers import available_threads

# For each pair of bodies, counting an inverse square root as two.
NBODY_FLOPS = 20
SAXPY_BYTES = 12
Outcomes = dict[str, Outcome]


def measure(
    workload: Workload, repeats: int, start: Callable[[dict], Callable[[list[int]], None]]
) -> Outcome:
    """`start` compiles for some buffers, and gives what dispatches a number of groups on them."""
    inputs = workload.buffers()
    buffers = {binding: array.copy() for binding, array in inputs.items()}

    def refilled(groups: list[int]) -> Time:
        for binding, array in inputs.items():
            buffers[binding][:] = array
        return timed(lambda: dispatch(groups))[1]

    dispatch, creation = timed(lambda: start(buffers))
    first = refilled([1, 1, 1])
    fastest = best(refilled(workload.groups) for _ in range(repeats))
    return Outcome(creation + first, fastest, buffers[workload.result])


def on_native(arguments: argparse.Namespace, workload: Workload) -> Outcome:
    # Imports are no part of the time.
    import shadir.run.graphics_engine
    import shadir.run.native.engine

    shadir.passes.Pipeline([shadir.passes.GROUPS["lower-native"]])

    module, push = shadir.load(workload.spirv()), workload.push() or None

    def start(buffers):
        program = shadir.run.prepare(module, **native_options(arguments))
        return lambda groups: program.dispatch(groups, buffers, push=push)

    return measure(workload, arguments.repeats, start)


def on_native_opencl(arguments: argparse.Namespace, workload: Workload) -> Outcome:
    module = shadir.load(OPENCL_TWINS)

    def start(buffers):
        program = shadir.run.prepare(module, entry=workload.name, **native_options(arguments))
        given = dict(enumerate([*buffers.values(), *workload.values]))
        return lambda groups: program.dispatch(groups, given, local_size=workload.local_size)

    return measure(workload, arguments.repeats, start)


def native_options(arguments: argparse.Namespace) -> dict[str, object]:
    return {"engine": "native", "threads": arguments.threads, "vector_bits": arguments.vector_bits}


def on_lavapipe(bits: int, arguments: argparse.Namespace, workload: Workload) -> Outcome:
    os.environ["MESA_SHADER_CACHE_DISABLE"] = "true"
    os.environ["LP_NUM_THREADS"] = str(arguments.threads)
    os.environ["LP_NATIVE_VECTOR_WIDTH"] = str(bits)
    import on_vulkan

    with on_vulkan.Device() as device:
        if "llvmpipe" not in device.name:
            sys.exit(f"the first device is {device.name}; choose lavapipe by VK_ICD_FILENAMES")
        return on_vulkan.run(device, workload, arguments.repeats)


def on_pocl(arguments: argparse.Namespace, workload: Workload) -> Outcome:
    os.environ["POCL_MAX_PTHREAD_COUNT"] = str(arguments.threads)
    os.environ["POCL_KERNEL_CACHE"], os.environ["PYOPENCL_NO_CACHE"] = "0", "1"
    import pyopencl as cl

    platform = next(each for each in cl.get_platforms() if "Portable" in each.name)
    context = cl.Context(platform.get_devices()[:1])
    queue = cl.CommandQueue(context)

    def start(buffers):
        kernel = cl.Kernel(cl.Program(context, OPENCL_TWINS.read_text()).build(), workload.name)
        in_place = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
        held = [cl.Buffer(context, in_place, hostbuf=array) for array in buffers.values()]
        size = workload.local_size
        return lambda groups: kernel(
            queue, np.multiply(groups, size).tolist(), size, *held, *workload.values
        ).wait()

    return measure(workload, arguments.repeats, start)


def run_each(contender: Callable, arguments: argparse.Namespace, names: list[str]) -> Outcomes:
    return {name: contender(arguments, WORKLOADS[name]) for name in names}


def in_new_process(
    contender: Callable, arguments: argparse.Namespace, names: list[str]
) -> Outcomes:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(run_each, contender, arguments, names).result()


def compare(
    title: str, ours: Outcomes, peers: list[Outcomes], names: list[str], clock: str
) -> bool:
    """Print a table, and say whether every result agrees with the first peer's."""
    print(f"\n{title:24}{'dispatch ms':>12}{'peer':>8}{'speed':>7}", end="")
    print(f"{'compile ms':>13}{'peer':>8}{'ratio':>7}  result")
    speeds, agreed = [], True
    for name in names:
        mine, theirs = ours[name], [peer[name] for peer in peers]
        run, peer_run = (
            getattr(t, clock) for t in (mine.dispatch, best(t.dispatch for t in theirs))
        )
        built, peer_built = (
            getattr(t, clock) for t in (mine.compile, best(t.compile for t in theirs))
        )
        agrees = WORKLOADS[name].accepts(mine.result, theirs[0].result)
        speeds.append(peer_run / run)
        agreed &= agrees
        print(f"{name:24}{run:12.2f}{peer_run:8.1f}{speeds[-1]:7.2f}", end="")
        print(
            f"{built:13.1f}{peer_built:8.1f}{built / peer_built:7.2f}",
            " ok" if agrees else " WRONG",
        )
    print(f"{'geometric mean':44}{geometric_mean(speeds):7.2f}")
    return agreed


def on_threads(jobs: list[Callable[[], object]], clock: str) -> float:
    """The best time in seconds of running the jobs side by side."""
    with ThreadPoolExecutor(len(jobs)) as pool:
        times = [timed(lambda: list(pool.map(lambda job: job(), jobs)))[1] for _ in range(7)]
    return getattr(best(times), clock) / 1e3


def memory_rate(threads: int, clock: str) -> float:
    """Bytes a second that NumPy moves in adding one large array to another."""
    x, y = (np.array_split(np.ones(1 << 24, np.float32), threads) for _ in range(2))
    jobs = [partial(np.add, a, b, out=b) for a, b in zip(x, y, strict=True)]
    return SAXPY_BYTES * (1 << 24) / on_threads(jobs, clock)


def arithmetic_rate(threads: int, clock: str) -> float:
    """Operations a second in a loop of nothing but independent fused multiply-adds."""
    target, chains, trips = find_target(), range(12), 4_000_000
    lanes = target.vector_bits // 32
    kind = f"<{lanes} x float>"
    lines = ["define void @peak(ptr %p) {", "entry:", f"%k = load {kind}, ptr %p, align 4"]
    lines += [f"%s{n} = load volatile {kind}, ptr %p, align 4" for n in chains]
    lines += ["br label %loop", "loop:", "%i = phi i32 [0, %entry], [%next, %loop]"]
    lines += [f"%a{n} = phi {kind} [%s{n}, %entry], [%b{n}, %loop]" for n in chains]
    lines += [
        f"%b{n} = call {kind} @llvm.fmuladd({kind} %a{n}, {kind} %k, {kind} %k)" for n in chains
    ]
    lines += ["%next = add i32 %i, 1", f"%more = icmp ne i32 %next, {trips}"]
    lines += ["br i1 %more, label %loop, label %done", "done:"]
    lines += [f"store volatile {kind} %b{n}, ptr %p, align 4" for n in chains]
    linked = JitFunction("\n".join([*lines, "ret void", "}"]), target, "peak")
    peak, data = (
        ctypes.CFUNCTYPE(None, ctypes.c_void_p)(linked.address),
        np.zeros(lanes, np.float32),
    )
    seconds = on_threads([partial(peak, data.ctypes.data)] * threads, clock)
    return 2 * lanes * len(chains) * trips * threads / seconds


def show_limits(ours: Outcomes, threads: int, clock: str) -> None:
    print()
    for name, unit, work, limit in (
        ("saxpy", "GB/s", lambda n: SAXPY_BYTES * n, memory_rate),
        ("nbody", "GFLOP/s", lambda n: NBODY_FLOPS * n * n, arithmetic_rate),
    ):
        if name in ours:
            rate = work(int(WORKLOADS[name].values[0])) / getattr(ours[name].dispatch, clock) * 1e3
            most = limit(threads, clock)
            print(f"{name}: {rate / 1e9:.1f} {unit}, {rate / most:.0%} of {most / 1e9:.1f}")


def main() -> int:
    parser = argparse.ArgumentParser(description="Measure the native engine beside its peers.")
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=f"of {', '.join(WORKLOADS)} (default: all)")
    add("--threads", type=int, default=available_threads(), help="default: one a core")
    add("--repeats", type=int, default=7, help="dispatches, of which the best counts (default: 7)")
    add("--vector-bits", type=int, help="the native engine's (default: the widest)")
    add("--cpu", action="store_true", help="compare CPU time, as on a busy machine")
    add("--no-opencl", action="store_true", help="leave out PoCL")
    arguments = parser.parse_args()
    names, clock = arguments.names or list(WORKLOADS), "cpu" if arguments.cpu else "wall"
    if unknown := set(names) - set(WORKLOADS):
        parser.error(f"there is no kernel {min(unknown)}")
    twinned = [name for name in names if WORKLOADS[name].local_size]
    others = [name for name in names if name not in twinned]
    ours = in_new_process(on_native, arguments, names)
    lavapipe = [in_new_process(partial(on_lavapipe, bits), arguments, names) for bits in (256, 512)]
    print(f"{arguments.threads} threads, {clock} time")
    tables = [
        ("against lavapipe", ours, lavapipe, twinned),
        ("other kernels", ours, lavapipe, others),
    ]
    if twinned and not arguments.no_opencl:
        twins, pocl = (
            in_new_process(each, arguments, twinned) for each in (on_native_opencl, on_pocl)
        )
        tables.append(("OpenCL C, against PoCL", twins, [pocl], twinned))
    agreed = [compare(*table, clock) for table in tables if table[-1]]
    show_limits(ours, arguments.threads, clock)
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
