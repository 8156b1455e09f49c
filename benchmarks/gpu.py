"""Checks and times the cuda engine on an NVIDIA GPU, beside the same GPU's Vulkan driver.

    python benchmarks/gpu.py [NAME ...] [--random N]

It needs the extras `cuda` and `vulkan`, and glslang. Each kernel's result is compared with the
Vulkan driver's, with and without bounds checks, and random programs with the interpreter. Both
sides are timed on device memory, as one submission of many dispatches, so no copy or launch from
Python is in the time. The exit status is 1 if any result is wrong.
"""

import argparse
import sys
from functools import partial
from statistics import geometric_mean

import numpy as np
import on_vulkan
from workloads import WORKLOADS, Workload, best, timed

import shadir
import shadir.run
from shadir.ir.limits import compiling
from shadir.run.cuda.device import LoadedKernel, call, current_device, driver
from shadir.run.cuda.engine import target_for
from shadir.verify.programs.fuzzing import FuzzCase, Transformation
from shadir.verify.programs.program import random_shader
from shadir.verify.programs.random_source import RandomSource


def through_the_engine(workload: Workload) -> np.ndarray:
    """The result as a user gets it."""
    buffers = workload.buffers()
    program = shadir.run.prepare(shadir.load(workload.spirv()), engine="cuda")
    program.dispatch(workload.groups, buffers, push=workload.push() or None)
    return buffers[workload.result]


def on_cuda(
    workload: Workload, checked: bool, batch: int, repeats: int
) -> tuple[float, np.ndarray]:
    """Milliseconds for a dispatch, and the first one's result, by the ABI as the manual has it."""
    device, buffers = current_device(), workload.buffers()
    compiled = shadir.load(workload.spirv()).compile(target_for(device), bounds_checks=checked)
    kernel = LoadedKernel(device, compiled.code, compiled.abi)
    with device.session() as session:
        addresses = {key: session.upload(each.view(np.uint8)) for key, each in buffers.items()}
        packed = bytearray(compiled.abi.size)
        for argument in compiled.abi.arguments:
            if argument.kind == "push":
                value = workload.push()
            elif argument.kind == "groups":
                value = np.array(workload.groups, np.uint32).tobytes()
            else:
                binding = argument.binding
                number = {"address": addresses[binding], "size": buffers[binding].nbytes}
                value = number[argument.kind].to_bytes(8, "little")
            packed[argument.offset : argument.offset + len(value)] = value
        launch = partial(session.launch, kernel, workload.groups, bytes(packed))
        launch()
        session.wait()
        result = buffers[workload.result]
        session.download(addresses[workload.result], result.view(np.uint8))

        # A graph is CUDA's counterpart of a command buffer.
        stream = call(driver.cuStreamCreate, 0)
        mode = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL
        call(driver.cuStreamBeginCapture, stream, mode)
        for _ in range(batch):
            launch(int(stream))
        graph = call(driver.cuGraphInstantiate, call(driver.cuStreamEndCapture, stream), 0)

        def execute() -> None:
            call(driver.cuGraphLaunch, graph, stream)
            session.wait()

        return best(timed(execute)[1] for _ in range(repeats)).wall / batch, result


def compare(names: list[str], batch: int, repeats: int) -> bool:
    """Print a table, and say whether every result agrees with the Vulkan driver's."""
    gpu, ratios, agreed = current_device(), [], True
    print(f"{gpu.name}, {target_for(gpu)}; ms for a dispatch")
    print(f"{'':16}{'checked':>10}{'unchecked':>11}{'Vulkan':>10}{'ratio':>8}  result")
    with on_vulkan.Device(gpu.name) as device:
        for name in names:
            workload = WORKLOADS[name]
            peer, wanted = on_vulkan.run_in_device_memory(device, workload, batch, repeats)
            checked, first = on_cuda(workload, True, batch, repeats)
            unchecked, second = on_cuda(workload, False, batch, repeats)
            results = first, second, through_the_engine(workload)
            agrees = all(workload.accepts(each, wanted) for each in results)
            agreed &= agrees
            # The Vulkan device has no robust buffer access, so it checks nothing either.
            ratios.append(unchecked / peer)
            print(f"{name:16}{checked:10.4f}{unchecked:11.4f}{peer:10.4f}{ratios[-1]:8.2f}", end="")
            print("  ok" if agrees else "  WRONG", flush=True)
    print(f"{'geometric mean':47}{geometric_mean(ratios):8.2f}")
    return agreed


def check_random_programs(count: int) -> bool:
    faults = 0
    for seed in range(count):
        with compiling():
            case = FuzzCase(random_shader(RandomSource.seeded(seed), 12), seed)
            if fault := case.fault(Transformation(per_thread=True, gpu_engine="cuda")):
                faults += 1
                print(f"seed {seed}: {fault}", flush=True)
    print(f"{count:,} random programs: {faults:,} at fault")
    return not faults


def main() -> int:
    parser = argparse.ArgumentParser(description="Check and time the cuda engine on a GPU.")
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=f"of {', '.join(WORKLOADS)} (default: all)")
    add("--batch", type=int, default=50, help="dispatches to a submission (default: 50)")
    add("--repeats", type=int, default=5, help="submissions, of which the best counts (default: 5)")
    add("--random", type=int, default=200, metavar="N", help="random programs (default: 200)")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(WORKLOADS):
        parser.error(f"there is no kernel {min(unknown)}")
    try:
        current_device()
        # First, as these need no Vulkan driver.
        agreed = check_random_programs(arguments.random)
        agreed &= compare(arguments.names or list(WORKLOADS), arguments.batch, arguments.repeats)
    except shadir.Error as error:
        parser.exit(2, f"{error}\n")
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
